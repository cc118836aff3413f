// What stands in place of content: an empty state, or a failure with what to do about it.

import { Refusal } from "./api.js";
import { html } from "./dom.js";

/** @type {(title: string, ...advice: import("./dom.js").Child[]) => HTMLElement} */
export function notice(title, ...advice) {
  return html("div", { class: "notice" }, html("h2", {}, title), html("p", {}, ...advice));
}

/** @type {(error: unknown) => [string, string]} */
function explain(error) {
  if (!(error instanceof Refusal)) return ["The server does not answer", "The console keeps trying."];
  if (error.code === 400) return ["This link is not valid", "Check the address, or pick a workspace."];
  if (error.code === 404) return ["Not found", "It may have been deleted. Check the name, or pick another workspace."];
  if (error.code === 429) return ["The server is busy with this tenant", "The console keeps trying."];
  if (error.code !== 403) return [`The server failed (${error.code})`, "The console keeps trying."];
  if (error.message.endsWith("access denied")) {
    return [
      "You may not enter this workspace (403)",
      "Or it does not exist: the server does not say which. Check the path, or ask one of its " +
        "administrators to bind you to the ClusterRole system:kcp:workspace:access there.",
    ];
  }
  return [
    "You may not see this (403)",
    "The console has your rights and no more. Show this to one of the workspace's administrators, " +
      "or sign in with another token.",
  ];
}

/** @param {unknown} error */
export function failure(error) {
  const element = notice(...explain(error));
  element.setAttribute("role", "alert");
  if (error instanceof Refusal) element.append(html("pre", {}, error.message));
  return element;
}
