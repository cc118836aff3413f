// Draws a placed graph as SVG. Each state has a sign as well as a colour.

import { counted, html, svg } from "./dom.js";
import { STATES, stateOf } from "./fold.js";
import { BOX, GAP } from "./layout.js";

/** @typedef {import("./fold.js").State} State */
/** @typedef {import("./fold.js").Branch} Branch */
/** @typedef {import("./layout.js").Spot} Spot */

export const MOST_EDGES = 1500;
const MOST_LETTERS = 18;
/** Strokes in a square of 16. @type {Record<State, string>} */
const SIGNS = {
  hidden: "M4.5 8h.01M8 8h.01M11.5 8h.01",
  plain: "M8 8h.01",
  ready: "M4.5 8.5 7 11l4.5-5.5",
  unknown: "M6 6a2 2 0 1 1 2 2v1M8 12h.01",
  deleting: "M8 4v4l2.5 2",
  missing: "M5 8h6",
  unready: "M5.5 5.5l5 5m0-5-5 5",
  held: "M6.2 5v6M9.8 5v6",
};
const RELATIONS = { Owns: "owns", Contains: "contains", Binds: "binds", SendsTo: "sends to" };

/** @param {State} state */
function sign(state, x = 0, y = 0) {
  const frame = { class: `sign ${state}`, x, y, width: 16, height: 16, "aria-hidden": "true" };
  return svg("svg", frame, svg("circle", { cx: 8, cy: 8, r: 8 }), svg("path", { d: SIGNS[state] }));
}

/** Names differ most at their ends. @param {string} text */
function shorten(text) {
  const letters = [...text];
  return letters.length > MOST_LETTERS ? `${letters.slice(0, 10).join("")}…${letters.slice(-7).join("")}` : text;
}

/** @type {(from: Spot, to: Spot, relation: string) => SVGElement} */
function line(from, to, relation) {
  const [x1, y1, x2, y2] = [from.x + BOX.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
  // An edge that leads back runs in the gaps between the boxes.
  const way =
    x2 > x1 ? `H${x2 - GAP}C${x2 - 18} ${y1} ${x2 - 30} ${y2} ${x2 - 7} ${y2}` : `h12V${to.y - 5}H${x2 - 14}V${y2}h7`;
  const path = svg("path", { class: `edge ${relation}`, d: `M${x1} ${y1}${way}` });
  return svg("g", {}, path, svg("path", { class: `tip ${relation}`, d: `M${x2} ${y2}l-7-3.5v7z` }));
}

/** @type {(spot: Spot, attributes: import("./dom.js").Attributes, press: () => void, ...content: SVGElement[]) => SVGElement} */
function button({ x, y }, attributes, press, ...content) {
  /** @param {KeyboardEvent} event */
  function keydown(event) {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    press();
  }
  const frame = {
    ...attributes,
    role: "button",
    tabindex: 0,
    transform: `translate(${x} ${y})`,
    click: press,
    keydown,
  };
  return svg("g", frame, svg("rect", { ...BOX, rx: 8 }), ...content);
}

/**
 * @param {import("./api.js").GraphNode[]} nodes
 * @param {import("./api.js").Edge[]} edges Those between boxes.
 * @param {ReturnType<typeof import("./layout.js").layOut>} layout
 * @param {{selected?: Branch, select: (branch: Branch) => void, unfold: (branch: Branch) => void}} controls
 */
export function picture(nodes, edges, { boxes, stubs, width, height }, { selected, select, unfold }) {
  /** @param {Spot} spot */
  function box(spot) {
    const { branch } = spot;
    const node = nodes[branch.index];
    const [state, kind, name] = [stateOf(node), node.kind ?? "Something", node.name ?? "not shown"];
    const label = `${kind} ${name}: ${STATES[state]}`;
    return button(
      spot,
      { class: `node ${state}`, "data-key": branch.key, "aria-label": label, "aria-pressed": `${branch === selected}` },
      () => select(branch),
      svg("title", {}, label),
      sign(state, 10, 15),
      // An inner svg clips wide letters.
      svg(
        "svg",
        { x: 34, width: BOX.width - 38, height: BOX.height },
        svg("text", { class: "kind", y: 18 }, kind),
        svg("text", { y: 35 }, shorten(name)),
      ),
    );
  }
  /** @param {Spot} spot */
  function stub(spot) {
    const { branch } = spot;
    const [parent, text] = [boxes.get(branch.index), counted(branch.leftOut, "more object")];
    const label = svg("text", { x: BOX.width / 2, y: 28 }, text);
    const more = button(spot, { class: "node stub", "data-key": `more ${branch.key}` }, () => unfold(branch), label);
    return svg("g", {}, parent && line(parent, spot, "Owns"), more);
  }
  const lines = edges.slice(0, MOST_EDGES).map(({ from, to, type }) => {
    const [start, end] = [boxes.get(from), boxes.get(to)];
    return start && end && line(start, end, type);
  });
  const frame = { width, height, role: "group", "aria-label": "Objects and their relations" };
  return svg("svg", frame, ...lines, ...[...boxes.values()].map(box), ...stubs.map(stub));
}

/** Counts the objects in each state, and names the kinds of line. @param {import("./api.js").Graph} graph */
export function legend({ nodes, edges }) {
  const states = nodes.map(stateOf);
  const signs = /** @type {State[]} */ (Object.keys(STATES)).reverse().map((state) => {
    const count = states.filter((it) => it === state).length;
    return (
      count > 0 &&
      html("li", {}, sign(state), STATES[state], state !== "hidden" && html("b", {}, count.toLocaleString("en")))
    );
  });
  const lines = Object.entries(RELATIONS).map(([type, name]) => {
    const sample = svg("svg", { width: 22, height: 4 }, svg("path", { class: `edge ${type}`, d: "M0 2h22" }));
    return edges.some((edge) => edge.type === type) && html("li", {}, sample, name);
  });
  return html("ul", { class: "legend" }, ...signs, ...lines);
}
