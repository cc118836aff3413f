// Folds a graph into a forest that is small enough to read. Trouble comes first, so it is not what is left out.

/** @typedef {import("./api.js").GraphNode} GraphNode */
/** @typedef {keyof typeof STATES} State */
/**
 * A node with the children that are shown. `leftOut` counts the other objects below it.
 * @typedef {{key: string, index: number, children: Branch[], leftOut: number}} Branch
 */

/** From the least to the most worth seeing. */
export const STATES = {
  hidden: "Not yours to read",
  plain: "No status",
  ready: "Ready",
  unknown: "Ready unknown",
  deleting: "Being deleted",
  missing: "Missing",
  unready: "Not ready",
  held: "Deletion held",
};
const RANKS = Object.keys(STATES);
const MOST_TOPS = 30;
const MOST_CHILDREN = 6;
const MOST_SHOWN = 250;

/** @type {(node: GraphNode) => State} */
export function stateOf({ hidden, problem, deletionTimestamp, heldBy, ready }) {
  if (hidden) return "hidden";
  if (problem) return "missing";
  if (deletionTimestamp) return heldBy ? "held" : "deleting";
  if (!ready) return "plain";
  return ready === "True" ? "ready" : ready === "False" ? "unready" : "unknown";
}

/** @param {GraphNode} node */
export const rankOf = (node) => RANKS.indexOf(stateOf(node));

/** Stays the same from one answer to the next. @type {(node: GraphNode, index: number) => string} */
export const keyOf = (node, index) =>
  node.hidden
    ? `${index}`
    : [node.workspace, node.apiVersion, node.kind, node.namespace, node.name, node.uid].join("/");

/** Gives each node one parent. The position after the last node stands for the parent of the tops. @param {import("./api.js").Graph} graph */
function span({ nodes, edges }) {
  const top = nodes.length;
  /** @type {() => number[][]} */
  const lists = () => Array.from({ length: top + 1 }, () => []);
  const [targets, children] = [lists(), lists()];
  const owned = new Set(edges.filter((edge) => edge.type === "Owns").map((edge) => edge.to));
  for (const { from, to, type } of edges) if (type === "Owns" || !owned.has(to)) targets[from].push(to);
  const reached = new Set(targets.flat());
  const all = [...nodes.keys()];
  /** In the order of their discovery. @type {Map<number, number>} */
  const parents = new Map();
  // What no top leads to hangs from a cycle.
  for (const start of [...all.filter((index) => !reached.has(index)), ...all]) {
    const unexplored = [[top, start]];
    for (const [parent, index] of unexplored) {
      if (parents.has(index)) continue;
      parents.set(index, parent);
      children[parent].push(index);
      for (const target of targets[index]) unexplored.push([index, target]);
    }
  }
  return { children, parents };
}

/**
 * @param {import("./api.js").Graph} graph
 * @param {Map<string, number>} wishes How many children the user wants of a branch, by its key.
 * @returns {Branch} The parent of the tops, which is no node.
 */
export function fold(graph, wishes) {
  const { nodes } = graph;
  const { children, parents } = span(graph);
  const worst = [...nodes.map(rankOf), 0];
  const sizes = worst.map(() => 1);
  for (const [index, parent] of [...parents].reverse()) {
    worst[parent] = Math.max(worst[parent], worst[index]);
    sizes[parent] += sizes[index];
  }
  /** @type {(index: number) => Branch} */
  const branchOf = (index) => ({
    key: nodes[index] ? keyOf(nodes[index], index) : "",
    index,
    children: [],
    leftOut: 0,
  });
  const branches = [branchOf(nodes.length)];
  const room = MOST_SHOWN + [...wishes.values()].reduce((sum, wish) => sum + wish, 0);
  for (const branch of branches) {
    const usual = Math.min(branch.key ? MOST_CHILDREN : MOST_TOPS, Math.max(0, room - branches.length));
    const sorted = children[branch.index].sort((a, b) => worst[b] - worst[a]);
    const count = wishes.get(branch.key) ?? usual;
    branch.children = sorted.slice(0, count).map(branchOf);
    branch.leftOut = sorted.slice(count).reduce((sum, index) => sum + sizes[index], 0);
    branches.push(...branch.children);
  }
  return branches[0];
}
