// The console in a real browser. Besides its own point, every story checks all that the page sent and received.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, newTab, search, sees, signIn } from "./browser.js";
import { placeOf, start } from "./server.js";
import { addMarkup, MARKUP, namespaced, PASSWORD, populate, ready, SHOP, workspace } from "./world.js";

/** @typedef {import("./browser.js").Page} Page */

const [server, browser] = await Promise.all([start(), launch()]);
const { admin, ann } = server.tokens;
after(() => Promise.all([browser.close(), server.stop()]));
await populate(server);

/** @type {(title: string, steps: (page: Page) => Promise<void>) => void} */
function story(title, steps) {
  test(title, async (context) => {
    const page = await newTab(browser);
    context.after(() => page.close());
    /** @type {string[]} */
    const faults = [];
    /** @type {Promise<string>[]} */
    const bodies = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /status of 40[134]/.test(line.text()) || faults.push(line.text()));
    page.on("request", (request) => {
      const url = request.url();
      const isReading = request.method() === "GET" || url.endsWith("reviews");
      const isProper = url.startsWith(`${server.url}/`) && !new RegExp(`${admin}|${ann}|/secrets`).test(url);
      if (!isReading || !isProper) faults.push(`${request.method()} ${url}`);
    });
    page.on("requestfinished", (request) =>
      bodies.push(
        request
          .response()
          .then((it) => it?.text() ?? "")
          .catch(() => ""),
      ),
    );
    await steps(page).finally(() => faults.length > 0 && context.diagnostic(faults.join("\n")));
    const received = (await Promise.all(bodies)).join("\n");
    assert.match(received, /SelfSubjectReview/);
    assert.doesNotMatch(received, new RegExp(`${PASSWORD}|${btoa(PASSWORD)}`));
    assert.deepEqual(faults, []);
  });
}

/** @type {(page: Page, token: string, fragment?: string) => Promise<void>} */
async function open(page, token, fragment = "") {
  await page.goto(`${server.url}/ui${fragment}`);
  await signIn(page, token);
}

/** @type {(page: Page, name: string) => Promise<unknown>} */
const photograph = async (page, name) =>
  process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });

/** @type {(page: Page, name: string) => import("playwright-core").Locator} */
const button = (page, name) => page.getByRole("button", { name });
/** @type {(page: Page, name: string) => Promise<void>} */
const follow = (page, name) => page.getByRole("link", { name, exact: true }).click();

story("a wrong token is explained, and a right one lasts until signing out", async (page) => {
  await page.goto(`${server.url}/ui/`);
  await signIn(page, "wrong");
  await sees(page, "[role=alert]", "does not accept this token (401)");
  await photograph(page, "sign-in");
  await signIn(page, ` Bearer ${admin} `);
  await sees(page, "header", "operator");
  await page.reload();
  await sees(page, ".notice", "Nothing here owns, is owned or binds.");
  await photograph(page, "empty");
  await button(page, "Sign out").click();
  await page.getByLabel("Bearer token").waitFor();
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage])), new RegExp(admin));
});

story("the tree loads a page at a time, and search reaches the rest", async (page) => {
  await open(page, admin);
  await button(page, "Children of root:initech").click();
  await sees(page, ".more", "130 left");
  assert.equal(await page.locator(".tree a", { hasText: "team-" }).count(), 100);
  await page.locator(".more").click();
  await sees(page, ".more", "30 left");
  await search(page, "team");
  await sees(page, ".results", "There are more");
  await search(page, "team-329");
  await page.keyboard.press("Enter");
  await sees(page, "h1", "root:initech:team-329");
  await sees(page, ".tree [aria-current]", "team-329");

  await page.locator("main").press("/");
  await page.keyboard.type("acme:sh");
  await sees(page, ".results", "root:acme:shop:staging");
  await photograph(page, "search");
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await sees(page, "h1", "root:acme:shop:preview");
  await server.create(SHOP, workspace("canary"));
  await sees(page, ".tree a", "canary");
});

story("the graph shows ownership and bindings, and follows changes", async (page) => {
  await open(page, admin, `#/${SHOP}/graph`);
  await button(page, "Secret archive-key: Deletion held").waitFor();
  await button(page, "SinkBinding web-events: Ready").waitFor();
  assert.equal(await page.locator(".canvas .edge:is(.Binds, .SendsTo)").count(), 2);
  await button(page, "Certificate shop-tls: Not ready").press("Enter");
  await sees(page, ".details", "No DNS record");
  await sees(page, ".limits", "full");
  await sees(page, ".tree a", "staging");
  await page.locator("main").focus();
  await photograph(page, "console");
  await page.emulateMedia({ colorScheme: "dark" });
  await photograph(page, "dark");

  await follow(page, "Show only what it is tied to");
  await sees(page, ".filter", "Certificate.example.com/shop-tls");
  assert.equal(await page.locator(".node").count(), 2);
  await server.send("PATCH", SHOP, placeOf(namespaced("example.com/v1", "Certificate", "shop-tls")), ready("True"));
  await button(page, "Certificate shop-tls: Ready").waitFor();
});

story("a large graph is folded, with its trouble in view", async (page) => {
  const path = "root:acme:ci";
  const owner = await server.create(path, namespaced("v1", "ConfigMap", "pipeline"));
  const runs = Array.from({ length: 300 }, (_, number) => namespaced("v1", "ConfigMap", `run-${number}`, { owner }));
  runs[299].metadata.finalizers = ["example.com/hold"];
  for (const run of runs) await server.create(path, run);
  await server.send("DELETE", path, placeOf(runs[299]));
  await open(page, admin, `#/${path}/graph`);
  await sees(page, ".summary", "Showing 7 of 301 objects");
  await button(page, "ConfigMap run-299: Deletion held").waitFor();
  await photograph(page, "folded");
  await button(page, "294 more objects").click();
  await sees(page, ".summary", "Showing 32 of 301 objects");
});

story("quota bars include what an ancestor imposes", async (page) => {
  await open(page, admin, `#/${SHOP}/quota`);
  await sees(page, "section", /team-plan.*root:acme and below.*set in root.*requests.cpu6 of 785%/);
  await sees(page, "section", /compute.*namespace default.*count\/secrets2 of 2full.*1 GiB of 4 GiB25%/);
  await photograph(page, "quota");
});

story("a stuck deletion is followed to its finalizer", async (page) => {
  await open(page, admin, `#/${SHOP}/stuck`);
  await sees(page, ".verdict", "Finalizer example.com/backup holds 1 object.");
  await sees(page, ".details", /archive-key.*held by finalizer example.com\/backup/s);
  await photograph(page, "stuck");
  await page.setViewportSize({ width: 420, height: 900 });
  await photograph(page, "narrow");
  await follow(page, "preview");
  await sees(page, ".notice", "Nothing here is being deleted.");
});

story("slices are listed by target", async (page) => {
  await open(page, admin, "#/root/slices");
  await sees(page, "section", /east.*cpu3 of 8.*root:acme:shopdefault21 cpu, 1 GiB memory/);
  await photograph(page, "slices");
  await page.locator(".tree").getByText("globex").click();
  await sees(page, "section", /Waiting for slices.*default(NoRoom|NoTarget)/);
});

story("a tenant opens her workspace by its path, and sees what her rights allow", async (page) => {
  await open(page, ann);
  await sees(page, ".tree", "You may not list the workspaces here");
  await search(page, "root:globex");
  await page.keyboard.press("Enter");
  await sees(page, "[role=alert]", "You may not enter this workspace (403)");
  await photograph(page, "forbidden");
  await search(page, SHOP);
  await page.keyboard.press("Enter");
  await button(page, "Deployment web").waitFor();
  await button(page, "Not yours to read").first().waitFor();
  await sees(page, ".tree [aria-current]", SHOP);
  await photograph(page, "tenant");
  assert.doesNotMatch(await page.content(), /orders|storefront|globex|initech/);
  await follow(page, "Slices");
  await sees(page, "section", /east.*serves this workspace/);
  await page.goto(`${server.url}/ui#/${SHOP}/graph?kind=Secret&name=orders-login`);
  await sees(page, "[role=alert]", "You may not see this (403)");
});

story("a service account lands in its own workspace, until its token is revoked", async (page) => {
  const account = await server.create(SHOP, namespaced("v1", "ServiceAccount", "robot"));
  const { status } = await server.send("POST", SHOP, `${placeOf(account)}/token`, { spec: {} });
  await open(page, status.token);
  await sees(page, "header", "system:serviceaccount:default:robot");
  await sees(page, ".limits", "root:acme and below");
  await server.send("DELETE", SHOP, placeOf(account));
  await sees(page, ".problem", "expired or was revoked (401)");
});

story("markup from users stays text", async (page) => {
  const path = "root:umbrella";
  await addMarkup(server, path);
  // Labels and finalizers cannot hold markup at all.
  for (const metadata of [{ labels: { note: MARKUP } }, { finalizers: [`example.com/${MARKUP}`] }]) {
    await assert.rejects(server.create(path, namespaced("example.com/v1", "Site", "refused", { metadata })), /422/);
  }
  await open(page, admin, `#/${path}/graph`);
  await button(page, `ClusterRole ${MARKUP}`).click();
  await sees(page, ".details h2", MARKUP);
  await button(page, `${MARKUP} ${MARKUP}: Missing`).click();
  await button(page, "Site odd").click();
  await sees(page, ".details", `Ready=False (${MARKUP})${MARKUP}!`);
  await photograph(page, "markup");
  assert.equal(await page.locator("main img").count(), 0);
  await follow(page, "Stuck");
  await sees(page, ".details", `(set by ${MARKUP})`);
  assert.equal(await page.locator("main img").count(), 0);
  await page.goto(`${server.url}/ui#/${path}/graph?kind=cm&name=${MARKUP}`);
  await sees(page, "[role=alert] pre", MARKUP);
  await page.goto(`${server.url}/ui#/../quota`);
  await sees(page, "[role=alert]", "This link is not valid");
});

story("it works below an embedder's prefix", async (page) => {
  // Stands in for the host's router, which strips the prefix and serves nothing outside it.
  await page.route("**/*", (route) => {
    const url = route.request().url();
    return url.startsWith(`${server.url}/kube/`) ? route.continue({ url: url.replace("/kube/", "/") }) : route.abort();
  });
  await page.goto(`${server.url}/kube/ui#/${SHOP}/quota`);
  await signIn(page, admin);
  await sees(page, "section", "team-plan");
  await page.goto(`${server.url}/kube/ui/#/${SHOP}/stuck`);
  await sees(page, ".verdict", "example.com/backup");
});
