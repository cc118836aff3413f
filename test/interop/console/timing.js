// Times the console against a running server, and prints each figure as a title, a tab and milliseconds.
//
//   TOKEN=... run time URL WORKSPACE NAME    NAME is that of one workspace below WORKSPACE

import { launch, newTab, search, sees, signIn } from "./browser.js";

const [url, workspace, name] = process.argv.slice(2);
const browser = await launch();
const page = await newTab(browser);

/** The page's own clock leaves out the time that it takes to drive the browser. @param {string} selector */
const whenShown = (selector) =>
  page.waitForFunction((it) => document.querySelector(it) && performance.now(), selector).then((it) => it.jsonValue());

/** @type {(title: string, text: string, selector: string) => Promise<void>} */
async function timeSearch(title, text, selector) {
  await search(page, "");
  await page.getByRole("searchbox").evaluate((box) => box.addEventListener("input", () => performance.mark("typed")));
  const [shown] = await Promise.all([whenShown(selector), search(page, text)]);
  const typed = await page.evaluate(() => performance.getEntriesByName("typed").at(-1)?.startTime);
  console.log(`${title}\t${Number(shown) - Number(typed)}`);
}

await page.goto(`${url}/ui/#/${workspace}/quota`);
await signIn(page, process.env.TOKEN ?? "");
await sees(page, "h1", workspace);
await page.reload({ waitUntil: "commit" });
console.log(`from loading the page to its tree\t${await whenShown(".row:has([aria-current]) + ul a")}`);
await timeSearch("from typing a name to its workspace", name, `.results a[title$=":${name}"]`);
await timeSearch("from typing to finding nothing", "no-such-name", ".results .hint:not(:empty)");
await browser.close();
