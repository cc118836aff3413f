// Places a forest from left to right: a column for each level, and a row for each leaf.

/** @typedef {import("./fold.js").Branch} Branch */
/** @typedef {{x: number, y: number, branch: Branch}} Spot */

export const BOX = { width: 196, height: 46 };
export const GAP = 44;
const COLUMN = BOX.width + GAP;
const ROW = BOX.height + 10;
const MARGIN = 16;

/** `boxes` are the nodes, by their index. `stubs` stand for what their branch leaves out. @param {Branch} forest */
export function layOut(forest) {
  /** @type {Map<number, Spot>} */
  const boxes = new Map();
  /** @type {Spot[]} */
  const stubs = [];
  let [width, next] = [0, MARGIN];

  /** @param {Branch} branch @param {number} x */
  function place(branch, x) {
    const y = next;
    if (branch !== forest) boxes.set(branch.index, { x, y, branch });
    for (const child of branch.children) place(child, x + COLUMN);
    if (branch.leftOut) stubs.push({ x: x + COLUMN, y: next, branch });
    if (branch.leftOut || branch.children.length === 0) next += ROW;
    width = Math.max(width, x + (branch.leftOut ? COLUMN : 0) + BOX.width + MARGIN);
  }
  place(forest, MARGIN - COLUMN);
  return { boxes, stubs, width, height: next - ROW + BOX.height + MARGIN };
}
