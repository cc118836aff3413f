// Signing in and out.

import { askIdentity, hasToken, isRefusal, pathOf, setToken } from "./api.js";
import { html, show } from "./dom.js";

/** @typedef {{name: string, home: string}} User */

const HOME_EXTRA = "authentication.kcp.io/cluster-name";
const ENDED = "insula.ended";
const NOT_ACCEPTED = "The server does not accept this token (401). It may have expired, or be for another server.";

export const logo = () => html("img", { src: new URL("icon.svg", import.meta.url).href, alt: "", class: "logo" });

/** A new page keeps nothing of what this user saw. */
export function signOut(reason = "") {
  sessionStorage.clear();
  sessionStorage.setItem(ENDED, reason);
  location.reload();
}

/** @param {unknown} error */
export function signOutIfRefused(error) {
  const isOver = isRefusal(error, 401);
  if (isOver) signOut("Your token has expired or was revoked (401). Sign in with a new one.");
  return isOver;
}

/** @returns {Promise<User>} */
async function identify() {
  try {
    const { username, extra } = (await askIdentity("root")).userInfo;
    const home = extra?.[HOME_EXTRA]?.[0];
    return { name: username, home: home ? await pathOf(home) : "root" };
  } catch (error) {
    // The token is good, but root is closed to it.
    if (isRefusal(error, 403)) return { name: "", home: "root" };
    throw error;
  }
}

/** @param {unknown} error */
const describe = (error) => (isRefusal(error, 401) ? NOT_ACCEPTED : `The server did not answer: ${error}`);

/** Asks for a token, unless one is kept or the browser has a certificate or an embedder's cookie. */
export async function signIn() {
  const reason = sessionStorage.getItem(ENDED) ?? "";
  sessionStorage.removeItem(ENDED);
  return identify().catch((error) => askForToken(hasToken() ? describe(error) : reason));
}

/** @type {(reason: string) => Promise<User>} */
function askForToken(reason) {
  const input = html("input", { id: "token", type: "password", autocomplete: "off", required: "" });
  const problem = html("p", { class: "problem", role: "alert" }, reason);
  /** @type {(whose: string, command: string) => HTMLElement[]} */
  const source = (whose, command) => [html("dt", {}, whose), html("dd", {}, html("code", {}, command))];
  const form = html(
    "form",
    { class: "card sign-in" },
    html("h1", { class: "brand" }, logo(), "insula"),
    html("p", {}, "The console only reads, and only with your rights. Your token stays in this tab."),
    html("label", { for: "token" }, "Bearer token"),
    input,
    problem,
    html("button", { type: "submit", class: "primary" }, "Sign in"),
    html(
      "dl",
      {},
      ...source("The one in your kubeconfig", "kubectl config view --raw --minify -o jsonpath='{..token}'"),
      ...source("A service account's", "kubectl create token NAME"),
    ),
  );
  sessionStorage.clear();
  show(document.body, html("main", { class: "centred" }, form));
  input.focus();
  return new Promise((resolve) => {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const token = input.value.trim().replace(/^Bearer\s+/i, "");
      if (!/^[ -~]+$/.test(token)) return show(problem, "That is not a token. Copy it again, with nothing around it.");
      setToken(token);
      identify().then(resolve, (error) => {
        sessionStorage.clear();
        show(problem, describe(error));
      });
    });
  });
}
