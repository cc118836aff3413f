// Puts the page together, and follows its address.

import { html, show } from "./dom.js";
import { currentRoute } from "./route.js";
import { searchable } from "./search.js";
import { logo, signIn, signOut } from "./session.js";
import { Tree } from "./tree.js";
import { showWorkspace } from "./workspace.js";

const user = await signIn();
const tree = new Tree(user.home);
const main = html("main", { tabindex: -1 });
show(
  document.body,
  html("button", { class: "skip", click: () => main.focus() }, "Skip to the workspace"),
  html(
    "header",
    {},
    html("a", { class: "brand", href: "#/" }, logo(), "insula"),
    html("span", { class: "badge" }, "read-only"),
    html("span", { class: "user" }, user.name),
    html("button", { click: () => signOut() }, "Sign out"),
  ),
  html("nav", { class: "sidebar", "aria-label": "Workspaces" }, ...searchable(tree)),
  main,
);

let visit = new AbortController();
function follow() {
  visit.abort();
  visit = new AbortController();
  const route = currentRoute(user.home);
  showWorkspace(main, route, visit.signal);
  tree.reveal(route.path, visit.signal);
}
addEventListener("hashchange", follow);
follow();
