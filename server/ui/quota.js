// Limits, as bars of used against hard.

import { html } from "./dom.js";
import { notice } from "./notice.js";
import { percent, readable } from "./quantity.js";
import { linkTo } from "./route.js";

/** @typedef {import("./api.js").Quota} Quota */
/** @typedef {import("./api.js").Amounts} Amounts */

const NEARLY_FULL = 80;
const MOST_TILES = 4;
const MOST_CARDS = 200;

/** @type {(resource: string, used: string, hard: string) => HTMLElement} */
function bar(resource, used, hard) {
  const share = percent(used, hard);
  const amounts = `${readable(resource, used)} of ${readable(resource, hard)}`;
  const fill = html("div");
  fill.style.width = `${Math.min(share, 100)}%`;
  const meter = { role: "meter", "aria-label": resource, "aria-valuenow": Math.min(share, 100) };
  return html(
    "div",
    { class: `bar ${share >= 100 ? "bad" : share >= NEARLY_FULL ? "warn" : ""}` },
    html("span", { class: "name", title: resource }, resource),
    html("div", { class: "track", ...meter, "aria-valuetext": amounts }, fill),
    html("span", { class: "amounts", title: `${used} of ${hard}` }, amounts),
    html("span", { class: "share" }, share === 100 ? "full" : `${share}%`),
  );
}

/** @type {(hard: Amounts, used?: Amounts) => HTMLElement[]} */
export const bars = (hard, used) => Object.entries(hard).map(([key, most]) => bar(key, used?.[key] ?? "0", most));

/** @param {Quota} quota */
function coverage({ kind, workspace, namespace }) {
  if (namespace) return `namespace ${namespace}`;
  return kind === "WorkspaceQuota" || kind === "Server" ? `${workspace} and below` : workspace;
}

/** @param {Quota} quota */
function origin({ kind, workspace }) {
  if (kind === "WorkspaceQuota") return `set in ${workspace.slice(0, workspace.lastIndexOf(":"))}`;
  return kind === "ResourceQuota" ? "set here" : "set by the server's operator";
}

/** A limit of zero is a ban, and would crowd out the ones that are running out. @param {string} path @param {Quota[]} quotas */
export function fullestLimits(path, quotas) {
  const limits = quotas.flatMap((quota) =>
    Object.entries(quota.hard).map(([key, hard]) => ({ quota, key, hard, used: quota.used?.[key] ?? "0" })),
  );
  return limits
    .filter(({ hard }) => hard !== "0")
    .sort((a, b) => percent(b.used, b.hard) - percent(a.used, a.hard))
    .slice(0, MOST_TILES)
    .map(({ quota, key, used, hard }, place) =>
      html(
        "a",
        { class: "card", href: linkTo(path, "quota"), "data-key": `limit ${place}` },
        bar(key, used, hard),
        html("span", { class: "name muted" }, coverage(quota)),
      ),
    );
}

/** @param {string} path @param {Quota[]} quotas */
export function quotaCards(path, quotas) {
  if (quotas.length === 0) {
    return [notice(`No quota binds ${path}`, "Create a ResourceQuota in it, or a WorkspaceQuota in its parent.")];
  }
  const isTooMany = quotas.length > MOST_CARDS;
  // What ancestors impose comes last, and must not be what is cut.
  const cards = quotas.slice(-MOST_CARDS).map((quota) => {
    const about = html("span", { class: "muted" }, `${quota.kind} over ${coverage(quota)}`);
    const title = html(
      "div",
      { class: "title" },
      html("h2", {}, quota.name),
      about,
      html("span", { class: "badge" }, origin(quota)),
    );
    return html("section", { class: "card" }, title, ...bars(quota.hard, quota.used));
  });
  const remark = `These are ${MOST_CARDS} of ${quotas.length} quotas. The command insula usage lists all.`;
  return [isTooMany && html("p", { class: "hint" }, remark), ...cards];
}
