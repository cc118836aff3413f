// Keeps an answer current by asking again. A watch would have to carry whole objects, of every kind.

import { signOutIfRefused } from "./session.js";

/** A slow answer is asked for less often, so that an open tab is no burden. */
const REST_PER_WORK = 9;

/**
 * Calls `draw` whenever the answer has changed, until `signal` ends it. A hidden tab asks nothing.
 * @template T
 * @param {{ask: () => Promise<T>, draw: (answer: T) => void, fail?: (error: unknown) => void,
 *   signal?: AbortSignal, seconds?: number}} options
 */
export async function keepLive({ ask, draw, fail, signal, seconds = 2 }) {
  let last;
  while (!signal?.aborted) {
    const began = performance.now();
    const outcome = await ask().then(
      (answer) => ({ print: JSON.stringify(answer), act: () => draw(answer) }),
      (error) => ({ print: `${error}`, act: () => signOutIfRefused(error) || fail?.(error) }),
    );
    if (signal?.aborted) return;
    if (outcome.print !== last) outcome.act();
    last = outcome.print;
    const rest = Math.min(30_000, Math.max(seconds * 1000, (performance.now() - began) * REST_PER_WORK));
    await new Promise((resume) => setTimeout(resume, rest));
    if (document.hidden) await new Promise((resume) => addEventListener("visibilitychange", resume, { once: true }));
  }
}
