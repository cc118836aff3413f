// The tree of workspaces. It loads only the branches that are open, a page at a time.

import { askIdentity, askTree, isPath, isRefusal } from "./api.js";
import { html, show } from "./dom.js";
import { keepLive } from "./live.js";
import { below, isWithin, linkTo } from "./route.js";

/** @typedef {import("./api.js").Workspace} Workspace */
/** @typedef {import("./api.js").Tree & {stray?: Workspace}} Branch `stray` is a child beyond its pages. */

const PAGE = 100;
const MOST_REFRESHED = 500;
const TOPS = "insula.tops";

/** Sorts after every name that comes before this one. @param {string} name */
const justBefore = (name) => `${name.slice(0, -1)}${String.fromCharCode(name.charCodeAt(name.length - 1) - 1)}~`;

/** @param {string | undefined} phase */
export const phaseBadge = (phase) => phase && phase !== "Ready" && html("span", { class: "badge warn" }, phase);

export class Tree {
  element = html("div", { class: "tree", keydown: (event) => this.#fold(event) });
  /** The open branches. @type {Map<string, Branch>} */
  #branches = new Map();
  /** Where the user may not list workspaces. @type {Set<string>} */
  #barred = new Set();
  #current = "";

  /** @param {string} home */
  constructor(home) {
    /** The home, and each workspace that was opened by its path since no listing leads there. @type {string[]} */
    this.tops = JSON.parse(sessionStorage.getItem(TOPS) ?? "null") ?? [home];
    for (const top of this.tops) this.#open(top).then(() => this.#draw());
    keepLive({ ask: () => this.#refresh(), draw: () => this.#draw(), seconds: 5 });
  }

  /** Opens the way to a workspace, and marks it. @param {string} path @param {AbortSignal} signal */
  async reveal(path, signal) {
    this.#current = path;
    this.#draw();
    if (!isPath(path)) return;
    const top = this.tops.filter((it) => isWithin(path, it)).sort((a, b) => b.length - a.length)[0];
    const isListed = top && (await this.#openWay(top, path).catch(() => false));
    if (!isListed && (await askIdentity(path).catch(() => false)) && !this.tops.includes(path)) {
      this.tops.push(path);
      sessionStorage.setItem(TOPS, JSON.stringify(this.tops));
    }
    if (signal.aborted) return;
    await this.#open(path);
    this.#draw();
    this.element.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {string} top @param {string} path */
  async #openWay(top, path) {
    let parent = top;
    for (const name of path.slice(top.length).split(":").slice(1)) {
      const branch = await this.#open(parent);
      if (!branch) return false;
      if (!branch.workspaces.some((it) => it.path === name)) {
        const [next] = (await askTree(parent, { after: justBefore(name), limit: 1 })).workspaces;
        if (next?.path !== name) return false;
        branch.stray = next;
      }
      parent = below(parent, name);
    }
    return true;
  }

  /** @param {string} path */
  async #open(path) {
    if (!this.#branches.has(path)) {
      try {
        const page = await askTree(path, { limit: PAGE });
        if (!this.#branches.has(path)) this.#branches.set(path, page);
        this.#barred.delete(path);
      } catch (error) {
        if (isRefusal(error, 403)) this.#barred.add(path);
      }
    }
    return this.#branches.get(path);
  }

  async #refresh() {
    for (const [path, branch] of [...this.#branches]) {
      const { length } = branch.workspaces;
      if (length > MOST_REFRESHED || (branch.children === 0 && path !== this.#current)) continue;
      try {
        const page = await askTree(path, { limit: Math.max(PAGE, length) });
        if (branch.workspaces.length !== length) continue;
        Object.assign(branch, page, { stray: page.truncated ? branch.stray : undefined });
      } catch (error) {
        if (!isRefusal(error, 403, 404)) throw error;
        this.#branches.delete(path);
      }
    }
    return [...this.#branches];
  }

  /** @param {string} path @param {Branch} branch */
  async #showMore(path, branch) {
    const known = branch.workspaces;
    const page = await askTree(path, { after: known.at(-1)?.path, limit: PAGE });
    Object.assign(branch, page, { workspaces: [...known, ...page.workspaces] });
    this.#draw();
  }

  /** @param {string} path */
  async #toggle(path) {
    if (!this.#branches.has(path)) await this.#open(path);
    else for (const open of this.#branches.keys()) if (isWithin(open, path)) this.#branches.delete(open);
    this.#draw();
  }

  /** @param {KeyboardEvent & {target: HTMLElement}} event */
  #fold({ key, target }) {
    const expanded = { ArrowRight: "false", ArrowLeft: "true" }[key];
    const toggle = target.closest(".row")?.querySelector("button");
    if (expanded && toggle?.getAttribute("aria-expanded") === expanded) toggle.click();
  }

  #draw() {
    const isLost = this.tops.every((top) => this.#barred.has(top));
    const advice =
      "You may not list the workspaces here. To open one of yours, type its path above, such as root:shop.";
    const tops = this.tops.map((top) =>
      this.#item(top, { path: top, children: this.#barred.has(top) ? 0 : undefined }),
    );
    show(this.element, html("ul", {}, ...tops), isLost && html("p", { class: "hint" }, advice));
  }

  /** @type {(path: string, workspace: Partial<Workspace>) => HTMLElement} */
  #item = (path, workspace) => {
    const branch = this.#branches.get(path);
    const count = branch?.children ?? workspace.children;
    const toggle = html("button", {
      class: "toggle",
      tabindex: -1,
      "aria-label": `Children of ${path}`,
      "aria-expanded": `${Boolean(branch)}`,
      click: () => this.#toggle(path),
    });
    const link = html(
      "a",
      { href: linkTo(path), title: path, "data-key": path, "aria-current": path === this.#current && "page" },
      html("span", { class: "name" }, workspace.path),
      phaseBadge(workspace.phase),
      Boolean(count) && html("span", { class: "count" }, count?.toLocaleString("en")),
    );
    const mayHaveChildren = count === undefined ? this.tops.includes(path) : count > 0;
    const row = html("div", { class: "row" }, mayHaveChildren && toggle, link);
    return html("li", {}, row, branch && this.#children(path, branch));
  };

  /** @param {string} path @param {Branch} branch */
  #children(path, branch) {
    const { workspaces, stray, truncated, children } = branch;
    const shown = stray && !workspaces.some((it) => it.path === stray.path) ? [...workspaces, stray] : workspaces;
    const more = html(
      "button",
      { class: "more", "data-key": `${path} more`, click: () => this.#showMore(path, branch) },
      `Show more (${(children - shown.length).toLocaleString("en")} left)`,
    );
    const items = shown.map((it) => this.#item(below(path, it.path), it));
    return html("ul", {}, ...items, truncated && html("li", {}, more));
  }
}
