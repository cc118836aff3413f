// The views Graph and Stuck: a picture of the server's answer, and its words about one object.

import { counted, html, show } from "./dom.js";
import { fold, rankOf, STATES, stateOf } from "./fold.js";
import { layOut } from "./layout.js";
import { notice } from "./notice.js";
import { legend, MOST_EDGES, picture } from "./picture.js";
import { below, linkTo } from "./route.js";

const MORE_AT_A_TIME = 25;
const WHEN_EMPTY = {
  graph: "Objects appear here when they have ownerReferences or a SinkBinding ties them, if you may read them.",
  stuck: "A deletion that waits appears here, followed down to the finalizers at fault, if you may read the object.",
};

export class GraphView {
  #summary = html("div", { class: "summary", role: "status" });
  #legend = html("div");
  #canvas = html("div", { class: "canvas" });
  #details = html("aside", { class: "details", "aria-label": "The selected object" });
  #frame = html("div", { class: "card graph" }, this.#canvas, this.#details);
  /** @type {Map<string, number>} */
  #wishes = new Map();
  #selected = "";
  #route;

  /** @param {import("./route.js").Route} route */
  constructor(route) {
    this.#route = route;
    const toolbar = html("div", { class: "toolbar" }, this.#legend, this.#filter());
    this.element = html("div", { class: "graph-view" }, toolbar, this.#summary, this.#frame);
  }

  #filter() {
    const { path, view, subject } = this.#route;
    if (subject.name) {
      const all = html("a", { href: linkTo(path, view) }, "Show all");
      return html("p", { class: "filter" }, html("span", { class: "badge" }, `${subject.kind}/${subject.name}`), all);
    }
    const input = html("input", { placeholder: "All namespaces", "aria-label": "Namespace", "data-key": "namespace" });
    input.value = subject.namespace ?? "";
    input.addEventListener("change", () => {
      location.hash = linkTo(path, view, { namespace: input.value.trim() });
    });
    return html("p", { class: "filter" }, input);
  }

  /** @param {import("./api.js").Graph} graph */
  update(graph) {
    const { nodes, summary = [] } = graph;
    const isStuck = this.#route.view === "stuck";
    this.#frame.hidden = nodes.length === 0;
    show(this.#legend, legend(graph));
    if (nodes.length === 0)
      return show(this.#summary, notice(summary.join(" "), WHEN_EMPTY[isStuck ? "stuck" : "graph"]));

    const layout = layOut(fold(graph, this.#wishes));
    const { boxes } = layout;
    const edges = graph.edges.filter(({ from, to }) => boxes.has(from) && boxes.has(to));
    const branches = [...boxes.values()].map((spot) => spot.branch);
    const selected =
      branches.find((it) => it.key === this.#selected) ??
      (this.#route.subject.name && !isStuck ? boxes.get(0)?.branch : undefined) ??
      branches.reduce((a, b) => (rankOf(nodes[b.index]) > rankOf(nodes[a.index]) ? b : a));
    /** @param {import("./fold.js").Branch} branch */
    const select = (branch) => {
      this.#selected = branch.key;
      this.update(graph);
    };
    /** @param {import("./fold.js").Branch} branch */
    const unfold = (branch) => {
      this.#wishes.set(branch.key, branch.children.length + MORE_AT_A_TIME);
      this.update(graph);
    };
    const omissions = [
      boxes.size < nodes.length &&
        `Showing ${boxes.size} of ${counted(nodes.length, "object")}, those in trouble first.`,
      edges.length > MOST_EDGES && `${counted(edges.length - MOST_EDGES, "line")} between them are left out.`,
      graph.truncated && "There is more than one answer can hold: choose a namespace or an object.",
    ].filter(Boolean);
    show(
      this.#summary,
      summary.length > 0 && html("ul", { class: "verdict" }, ...summary.map((it) => html("li", {}, it))),
      omissions.length > 0 && html("p", { class: "hint" }, omissions.join(" ")),
    );
    show(this.#canvas, picture(nodes, edges, layout, { selected, select, unfold }));
    show(this.#details, ...this.#describe(nodes[selected.index]));
  }

  /** @param {import("./api.js").GraphNode} node */
  #describe(node) {
    if (node.hidden)
      return [html("h2", {}, STATES.hidden), html("p", {}, "One or more objects that you may not get or list.")];
    const { apiVersion = "", kind, name, namespace, workspace, message, remarks = [] } = node;
    const path = below(this.#route.path, workspace);
    const subject = { namespace, kind: [kind, ...apiVersion.split("/").slice(0, -1)].join("."), name };
    const place = [apiVersion, namespace && `namespace ${namespace}`, workspace && `workspace ${path}`];
    /** @type {(view: string, text: string) => HTMLElement} */
    const link = (view, text) => html("a", { href: linkTo(path, view, subject), "data-key": `to ${view}` }, text);
    return [
      html("p", { class: "muted" }, kind),
      html("h2", {}, name),
      html("p", { class: "muted place" }, place.filter(Boolean).join("\n")),
      html("p", {}, html("span", { class: `badge ${stateOf(node)}` }, STATES[stateOf(node)])),
      html("ul", {}, ...[...remarks, message].map((it) => it && html("li", {}, it))),
      !node.problem && link("graph", "Show only what it is tied to"),
      node.deletionTimestamp && link("stuck", "Why is it still here?"),
    ];
  }
}
