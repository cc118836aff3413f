// Headless Chromium, and what a person does in the console.

import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

export function launch() {
  const executablePath = process.env.CHROMIUM;
  if (!executablePath) throw new Error("chromium is not on PATH; install it, or name a browser with CHROMIUM");
  // Chromium does not start as root with its sandbox. Playwright turns off its background networking.
  const chromiumSandbox = process.getuid?.() !== 0;
  return chromium.launch({ executablePath, chromiumSandbox, args: ["--disable-gpu", "--disable-quic"] });
}

/** A tab of a new profile, which accepts the throwaway server's certificate. @param {import("playwright-core").Browser} browser */
export function newTab(browser) {
  return browser.newPage({ ignoreHTTPSErrors: true, viewport: { width: 1280, height: 720 } });
}

/** @param {Page} page @param {string} token */
export async function signIn(page, token) {
  await page.getByLabel("Bearer token").fill(token);
  await page.keyboard.press("Enter");
}

/** @param {Page} page @param {string} text */
export const search = (page, text) => page.getByRole("searchbox").fill(text);

/** Waits until an element has this text. @param {Page} page @param {string} selector @param {string | RegExp} hasText */
export const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
