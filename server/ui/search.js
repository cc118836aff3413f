// The search box above the tree. The server searches; a whole path opens with no right to list.

import { askTree, isPath, isRefusal } from "./api.js";
import { html, show } from "./dom.js";
import { failure } from "./notice.js";
import { below, linkTo } from "./route.js";
import { signOutIfRefused } from "./session.js";
import { phaseBadge } from "./tree.js";

const PAUSE_MS = 120;

/** @type {(tops: string[], text: string, signal: AbortSignal) => Promise<HTMLElement[]>} */
async function find(tops, text, signal) {
  /** @type {Map<string, string>} */
  const phases = new Map(tops.filter((top) => top.includes(text)).map((top) => [top, ""]));
  let isCutShort = false;
  for (const top of tops) {
    const search = text.startsWith(`${top}:`) ? text.slice(top.length + 1) : text;
    try {
      const { workspaces, truncated } = await askTree(top, { search }, signal);
      for (const { path, phase } of workspaces) phases.set(below(top, path), phase);
      isCutShort ||= truncated;
    } catch (error) {
      if (!isRefusal(error, 403, 404)) throw error;
    }
  }
  const rows = [...phases].map(([path, phase]) => row(path, phaseBadge(phase)));
  const typed = /^root(:|$)|^[a-z0-9]{16}(:|$)/.test(text) ? text : `root:${text}`;
  if (phases.has(typed)) rows.unshift(...rows.splice([...phases.keys()].indexOf(typed), 1));
  else if (isPath(typed) && (typed === text || rows.length === 0)) {
    rows.unshift(row(typed, html("span", { class: "badge" }, "open by path")));
  }
  const remark = isCutShort
    ? "There are more. Type more of the name, or part of the path."
    : phases.size === 0 && "No workspace that you may list matches.";
  return [html("ul", {}, ...rows), html("p", { class: "hint", role: "status" }, remark)];
}

/** @type {(path: string, badge: import("./dom.js").Child) => HTMLElement} */
function row(path, badge) {
  const cut = path.lastIndexOf(":") + 1;
  const name = html("span", { class: "name" }, html("span", { class: "muted" }, path.slice(0, cut)), path.slice(cut));
  return html("li", { class: "row" }, html("a", { href: linkTo(path), title: path }, name, badge));
}

/** The box, and below it the tree or what was found. @param {import("./tree.js").Tree} tree */
export function searchable(tree) {
  const label = "Search, or type a path";
  const input = html("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false" });
  const results = html("div", { class: "results" });
  const list = html("div", { class: "list" }, tree.element);
  let attempt = new AbortController();
  let searching = Promise.resolve();

  async function search() {
    attempt.abort();
    attempt = new AbortController();
    const [{ signal }, text] = [attempt, input.value.trim().toLowerCase().replace(/^:/, "")];
    if (!text) return show(list, tree.element);
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    const found = await find(tree.tops, text, signal).catch((error) =>
      signOutIfRefused(error) ? [] : [failure(error)],
    );
    if (signal.aborted) return;
    show(results, ...found);
    show(list, results);
  }
  function clear() {
    input.value = "";
    search();
  }
  /** @param {KeyboardEvent} event */
  function move(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const stops = [input, ...list.querySelectorAll("a, .more")];
    const next = stops[stops.indexOf(document.activeElement ?? input) + step];
    if (next instanceof HTMLElement) next.focus();
  }

  input.addEventListener("input", () => {
    searching = search();
  });
  input.addEventListener("keydown", async ({ key }) => {
    if (key === "Enter" && input.value) await searching.then(() => list.querySelector("a")?.click());
  });
  results.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("a")) setTimeout(clear);
  });
  for (const element of [input, list]) element.onkeydown = move;
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    input.focus();
  });
  return [html("div", { class: "search" }, input, html("kbd", { "aria-hidden": "true" }, "/")), list];
}
