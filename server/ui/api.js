// Every request that the console makes. None reads an object that could hold a Secret's data: even a
// Secret's metadata can, in kubectl's last-applied annotation. The reviews answer with names and states.

/** @typedef {{path: string, phase: string, type: string, children?: number}} Workspace */
/** @typedef {{workspaces: Workspace[], children: number, truncated: boolean}} Tree */
/** @typedef {Record<string, string>} Amounts */
/** @typedef {{kind: string, name: string, workspace: string, namespace?: string, hard: Amounts, used?: Amounts}} Quota */
/**
 * @typedef {{hidden?: boolean, workspace?: string, apiVersion?: string, kind?: string, namespace?: string,
 *   name?: string, uid?: string, problem?: string, ready?: string, message?: string,
 *   deletionTimestamp?: string, heldBy?: object[], remarks?: string[]}} GraphNode
 */
/** @typedef {{from: number, to: number, type: string}} Edge */
/** @typedef {{nodes: GraphNode[], edges: Edge[], truncated?: boolean, summary?: string[]}} Graph */
/** @typedef {{workspace?: string, namespace: string, slices: number, slice: Amounts}} Holder */
/** @typedef {{name: string, problem?: string, capacity?: Amounts, taken?: Amounts, holders: Holder[], truncated: boolean}} Target */
/** @typedef {{targets: Target[], waiting: {namespace: string, reason: string, message: string}[], truncated: boolean}} Slices */

/** Includes the prefix that an embedder mounts the server under. */
const SERVER = new URL("../", import.meta.url);
const TOKEN = "insula.token";

export class Refusal extends Error {
  /** @param {number} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @type {(error: unknown, ...codes: number[]) => boolean} */
export const isRefusal = (error, ...codes) => error instanceof Refusal && codes.includes(error.code);

/** @type {(text: string) => boolean} */
export const isPath = (text) => /^[a-z0-9][a-z0-9-]*(:[a-z0-9][a-z0-9-]*)*$/.test(text);

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

/** Keeps it until this tab is closed. @param {string} token */
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

/** @type {(workspace: string, place: string, body?: object, signal?: AbortSignal) => Promise<any>} */
async function call(workspace, place, body, signal) {
  if (!isPath(workspace)) throw new Refusal(400, "A workspace's path is names joined by colons, such as root:shop.");
  const token = sessionStorage.getItem(TOKEN);
  const response = await fetch(new URL(`clusters/${workspace}/apis/${place}`, SERVER), {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify(body),
    cache: "no-store",
    redirect: "error",
    signal,
  });
  if (response.ok) return response.json();
  const status = await response.json().catch(() => ({}));
  throw new Refusal(response.status, status.message ?? response.statusText);
}

/** @type {(kind: string, apiVersion?: string) => (workspace: string, spec?: object, signal?: AbortSignal) => Promise<any>} */
function review(kind, apiVersion = "insula.dev/v1alpha1") {
  return async (workspace, spec, signal) =>
    (await call(workspace, `${apiVersion}/${kind.toLowerCase()}s`, { apiVersion, kind, spec }, signal)).status;
}

/** @template T @typedef {(workspace: string, spec?: object, signal?: AbortSignal) => Promise<T>} Ask */

/** @type {Ask<Tree>} */
export const askTree = review("TreeReview");
/** @type {Ask<{quotas: Quota[]}>} */
export const askUsage = review("UsageReview");
/** @type {Ask<Graph>} */
export const askGraph = review("GraphReview");
/** @type {Ask<Slices>} */
export const askSlices = review("SliceReview");
/** @type {Ask<{userInfo: {username: string, extra?: Record<string, string[]>}}>} */
export const askIdentity = review("SelfSubjectReview", "authentication.k8s.io/v1");

/** A workspace's path, or its id if the user may not read the path. @type {(id: string) => Promise<string>} */
export async function pathOf(id) {
  const cluster = await call(id, "core.kcp.io/v1alpha1/logicalclusters/cluster").catch(() => undefined);
  return cluster?.metadata.annotations?.["kcp.io/path"] ?? id;
}
