// A throwaway insula on loopback, and its administrator's client.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { request } from "playwright-core";

/** @typedef {Awaited<ReturnType<typeof start>>} Server */

/** @param {any} object */
function collectionOf({ apiVersion, kind, metadata }) {
  const within = metadata.namespace ? `namespaces/${metadata.namespace}/` : "";
  return `${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/${within}${kind.toLowerCase()}s`;
}

/** @param {any} object */
export const placeOf = (object) => `${collectionOf(object)}/${encodeURIComponent(object.metadata.name)}`;

export async function start() {
  const folder = mkdtempSync(`${tmpdir()}/console-`);
  const tokens = { admin: randomUUID(), ann: randomUUID() };
  writeFileSync(`${folder}/tokens`, `${tokens.admin},operator,1,system:kcp:admin\n${tokens.ann},ann,2\n`);
  const flags = ["--in-memory", "--data-dir", `${folder}/data`, "--token-auth-file", `${folder}/tokens`];
  const child = spawn(process.env.INSULA ?? "insula", ["start", "--listen", "127.0.0.1:0", ...flags], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  process.on("exit", () => {
    child.kill("SIGKILL");
    rmSync(folder, { recursive: true, force: true });
  });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
  const { value: ready } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  if (!ready) throw new Error("insula did not become ready");
  const url = new URL(ready.split(" ")[1]).origin;
  const client = await request.newContext({ ignoreHTTPSErrors: true });

  /** @type {(method: string, workspace: string, place: string, data?: object) => Promise<any>} */
  async function send(method, workspace, place, data) {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const headers = { Authorization: `Bearer ${tokens.admin}`, "Content-Type": type };
    const options = { method, headers, data: data && Buffer.from(JSON.stringify(data)), failOnStatusCode: true };
    return (await client.fetch(`${url}/clusters/${workspace}/${place}`, options)).json();
  }
  return {
    url,
    tokens,
    send,
    /** @type {(workspace: string, object: object) => Promise<any>} */
    create: (workspace, object) => send("POST", workspace, collectionOf(object), object),
    async stop() {
      await client.dispose();
      child.kill("SIGKILL");
    },
  };
}
