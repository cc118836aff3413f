// One workspace's page: its path, its fullest limits, and one view that is kept live.

import { askGraph, askSlices, askUsage } from "./api.js";
import { html, show } from "./dom.js";
import { GraphView } from "./graph.js";
import { keepLive } from "./live.js";
import { failure, notice } from "./notice.js";
import { fullestLimits, quotaCards } from "./quota.js";
import { linkTo } from "./route.js";
import { sliceCards } from "./slices.js";

/** @typedef {import("./route.js").Route} Route */

const TITLES = new Map([
  ["graph", "Graph"],
  ["stuck", "Stuck"],
  ["quota", "Quota"],
  ["slices", "Slices"],
]);

/** Outlasts a change of view, so that the tabs do not jump. */
const limits = html("div", { class: "limits" });

/** @param {string} path */
function breadcrumbs(path) {
  const names = path.split(":");
  const crumb = (/** @type {string} */ name, /** @type {number} */ index) =>
    html("span", { class: "muted" }, html("a", { href: linkTo(names.slice(0, index + 1).join(":")) }, name), ":");
  return html("h1", {}, ...names.slice(0, -1).map(crumb), names.at(-1));
}

/** @param {Route} route */
function tabs({ path, view }) {
  const links = [...TITLES].map(([name, title]) =>
    html("a", { href: linkTo(path, name), "data-key": `tab ${name}`, "aria-current": name === view && "page" }, title),
  );
  return html("nav", { class: "tabs", "aria-label": "Views" }, ...links);
}

/** @type {(main: HTMLElement, route: Route, signal: AbortSignal) => void} */
export function showWorkspace(main, route, signal) {
  const { path, view, subject } = route;
  const content = html("div", { class: "view" }, html("p", { class: "hint" }, "Loading…"));
  const liveness = html("span", { class: "live", hidden: "" }, "Live");
  if (limits.dataset.path !== path) show(limits);
  limits.dataset.path = path;
  document.title = `${path} · insula`;
  show(main, html("div", { class: "heading" }, breadcrumbs(path), liveness), limits, tabs(route), content);

  /** @type {<T>(ask: import("./api.js").Ask<T>, spec: object | undefined, draw: (answer: T) => void) => void} */
  const follow = (ask, spec, draw) =>
    keepLive({
      signal,
      ask: () => ask(path, spec, signal),
      draw(answer) {
        liveness.hidden = false;
        draw(answer);
      },
      fail(error) {
        liveness.hidden = true;
        show(limits);
        show(content, failure(error));
      },
    });
  /** @param {{quotas: import("./api.js").Quota[]}} usage */
  const showLimits = ({ quotas }) => show(limits, ...fullestLimits(path, quotas));

  if (view === "quota") {
    return follow(askUsage, undefined, (usage) => {
      showLimits(usage);
      show(content, ...quotaCards(path, usage.quotas));
    });
  }
  keepLive({ signal, ask: () => askUsage(path, undefined, signal), draw: showLimits, fail: () => show(limits) });
  if (view === "slices") return follow(askSlices, undefined, (slices) => show(content, ...sliceCards(path, slices)));
  if (!TITLES.has(view)) return show(content, notice("There is no such view", "Pick one of the tabs above."));
  const graph = new GraphView(route);
  follow(askGraph, { ...subject, question: view === "stuck" ? "Why" : "Owners" }, (answer) => {
    if (!graph.element.isConnected) show(content, graph.element);
    graph.update(answer);
  });
}
