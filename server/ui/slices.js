// Slices by target.

import { html, table } from "./dom.js";
import { notice } from "./notice.js";
import { readable } from "./quantity.js";
import { bars } from "./quota.js";
import { below, linkTo } from "./route.js";

/** @type {(path: string, target: import("./api.js").Target) => HTMLElement} */
function card(path, { name, problem, capacity, taken, holders, truncated }) {
  const rows = holders.map(({ workspace, namespace, slices, slice }) => {
    const place = below(path, workspace);
    const size = Object.entries(slice).map(([resource, amount]) => `${readable(resource, amount)} ${resource}`);
    const link = html("a", { href: linkTo(place, "slices"), "data-key": `${name} ${place} ${namespace}` }, place);
    return [link, namespace, slices.toLocaleString("en"), size.join(", ")];
  });
  return html(
    "section",
    { class: "card" },
    html(
      "div",
      { class: "title" },
      html("h2", {}, name),
      html(
        "span",
        { class: "muted" },
        capacity ? "SyncTarget of this workspace" : "SyncTarget that serves this workspace",
      ),
      html("span", { class: `badge ${problem ? "warn" : "good"}` }, problem ?? "Ready"),
    ),
    ...bars(capacity ?? {}, taken),
    rows.length > 0
      ? table(["Workspace", "Namespace", "Slices", "Each"], rows)
      : html("p", { class: "hint" }, "No Placement that you may read has slices on it."),
    truncated && html("p", { class: "hint" }, `These are the first ${rows.length}. Open a workspace to see its own.`),
  );
}

/** @param {string} path @param {import("./api.js").Slices} slices */
export function sliceCards(path, { targets, waiting, truncated }) {
  if (targets.length + waiting.length === 0) {
    const advice = "A SyncTarget offers a real cluster, and a Placement cuts a namespace's quota into slices of it.";
    return [notice("No slices here", advice, " This workspace has neither, or none that you may read.")];
  }
  const rows = waiting.map(({ namespace, reason, message }) => [
    namespace,
    html("span", { class: "badge bad" }, reason || "Pending"),
    message,
  ]);
  const title = html("div", { class: "title" }, html("h2", {}, "Waiting for slices"));
  return [
    rows.length > 0 && html("section", { class: "card" }, title, table(["Namespace", "Reason", "Message"], rows)),
    ...targets.map((target) => card(path, target)),
    truncated && html("p", { class: "hint" }, "There are more. List them with kubectl get synctargets,placements -A."),
  ];
}
