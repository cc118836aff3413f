// What the stories look at: a small platform, with something of every kind that the console shows.

import { placeOf } from "./server.js";

export const SHOP = "root:acme:shop";
export const PASSWORD = "correct-horse-battery";
export const MARKUP = "<img src=x onerror=alert(1)>";
const INSULA = "insula.dev/v1alpha1";
const RBAC = "rbac.authorization.k8s.io/v1";

/** @typedef {import("./server.js").Server} Server */

/** @type {(apiVersion: string, kind: string, name: string, rest?: any) => any} */
export function object(apiVersion, kind, name, { owner, metadata, ...rest } = {}) {
  const { name: ownerName, uid } = owner?.metadata ?? {};
  const ownerReferences = owner && [
    { apiVersion: owner.apiVersion, kind: owner.kind, name: ownerName, uid, blockOwnerDeletion: true },
  ];
  return { apiVersion, kind, metadata: { name, ownerReferences, ...metadata }, ...rest };
}

/** @type {typeof object} */
export const namespaced = (apiVersion, kind, name, rest = {}) =>
  object(apiVersion, kind, name, { ...rest, metadata: { namespace: "default", ...rest.metadata } });

/** @param {string} name */
export const workspace = (name) => object("tenancy.kcp.io/v1alpha1", "Workspace", name);

/** @type {(status: string, reason?: string, message?: string) => object} */
export const ready = (status, reason, message) => ({
  status: { conditions: [{ type: "Ready", status, reason, message }] },
});

/** @type {(server: Server, path: string, kind: string) => Promise<void>} */
async function define(server, path, kind) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1", served: true, storage: true, schema }];
  const spec = { group: "example.com", scope: "Namespaced", names: { kind, plural }, versions };
  await server.create(
    path,
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.example.com`, { spec }),
  );
}

/** @param {Server} server */
async function storefront(server) {
  for (const kind of ["Site", "Database", "Certificate", "Broker"]) await define(server, SHOP, kind);
  /** @type {typeof object} */
  const add = (...parts) => server.create(SHOP, namespaced(...parts));
  const containers = [{ name: "web", image: "web", resources: { requests: { cpu: "500m", memory: "512Mi" } } }];
  const labels = { app: "web" };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };

  const site = await add("example.com/v1", "Site", "storefront", ready("True"));
  const web = await add("apps/v1", "Deployment", "web", { owner: site, spec });
  for (const name of ["web-7d4b9-k2x8p", "web-7d4b9-q5m1z"]) {
    const pod = await add("v1", "Pod", name, { owner: web, spec: { containers } });
    await server.send("PATCH", SHOP, `${placeOf(pod)}/status`, ready("True"));
  }
  const failed = ready("False", "ChallengeFailed", "No DNS record for shop.example.com points at this site.");
  await add("example.com/v1", "Certificate", "shop-tls", { owner: site, ...failed });
  const orders = await add("example.com/v1", "Database", "orders", { owner: site, ...ready("True") });
  const retired = await add("example.com/v1", "Database", "orders-2019", { owner: site, ...ready("True") });
  const stringData = { password: PASSWORD };
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify({ stringData }) };
  await add("v1", "Secret", "orders-login", { owner: orders, stringData, metadata: { annotations } });
  const metadata = { annotations, finalizers: ["example.com/backup"] };
  await add("v1", "Secret", "archive-key", { owner: retired, stringData, metadata });
  await server.send("DELETE", SHOP, placeOf(retired), { propagationPolicy: "Foreground" });

  await add("example.com/v1", "Broker", "events", {
    status: { address: { url: "http://events.example.com" }, conditions: [{ type: "Ready", status: "True" }] },
  });
  const subject = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
  const sink = { ref: { apiVersion: "example.com/v1", kind: "Broker", name: "events" } };
  await add(INSULA, "SinkBinding", "web-events", { spec: { subject, sink } });
}

/** @param {Server} server */
async function capacity(server) {
  for (const name of ["east", "west"]) {
    const target = await server.create(
      "root",
      object(INSULA, "SyncTarget", name, { metadata: { labels: { zone: name } } }),
    );
    const status = { capacity: { cpu: "8", memory: "16Gi" }, lastHeartbeatTime: new Date().toISOString() };
    await server.send("PATCH", "root", `${placeOf(target)}/status`, { status });
  }
  const hard = { "requests.cpu": "7", "requests.memory": "16Gi", "count/secrets": "20" };
  await server.create("root", object(INSULA, "WorkspaceQuota", "team-plan", { spec: { workspace: "acme", hard } }));
  const spec = { slice: { cpu: "1", memory: "1Gi" }, spread: { topologyKey: "zone" } };
  for (const [path, count] of Object.entries({ [SHOP]: 4, "root:acme:blog": 2, "root:globex": 90 })) {
    const hard = { "requests.cpu": `${count}`, "requests.memory": `${count}Gi`, "count/secrets": "2" };
    await server.create(path, namespaced("v1", "ResourceQuota", "compute", { spec: { hard } }));
    await server.create(path, namespaced(INSULA, "Placement", "default", { spec }));
  }
}

/** ann may enter the shop and view its namespace `default`, which leaves out Secrets and custom kinds. @param {Server} server */
async function admitAnn(server) {
  const to = (/** @type {string} */ name) => ({
    roleRef: { kind: "ClusterRole", name },
    subjects: [{ kind: "User", name: "ann" }],
  });
  await server.create(SHOP, object(RBAC, "ClusterRoleBinding", "ann", to("system:kcp:workspace:access")));
  await server.create(SHOP, namespaced(RBAC, "RoleBinding", "ann", to("view")));
}

/** Puts markup wherever the API takes it. @param {Server} server @param {string} path */
export async function addMarkup(server, path) {
  await define(server, path, "Site");
  const owner = await server.create(path, object(RBAC, "ClusterRole", MARKUP));
  const metadata = { finalizers: ["example.com/hold"], labels: { note: "javascript" }, annotations: { note: MARKUP } };
  const role = await server.create(path, object(RBAC, "ClusterRole", "held", { owner }));
  const stranger = { apiVersion: "example.com/v1", kind: MARKUP, metadata: { name: MARKUP, uid: "1" } };
  await server.create(path, namespaced("v1", "ConfigMap", "stray", { owner: stranger }));
  const site = namespaced("example.com/v1", "Site", "odd", { owner: role, ...ready("False", MARKUP, `${MARKUP}!`) });
  await server.create(path, site);
  const held = namespaced("example.com/v1", "Site", "held", { metadata });
  await server.send(
    "POST",
    path,
    `apis/example.com/v1/namespaces/default/sites?fieldManager=${encodeURIComponent(MARKUP)}`,
    held,
  );
  await server.send("DELETE", path, placeOf(held));
}

/** @param {Server} server */
export async function populate(server) {
  const tree = {
    root: ["acme", "globex", "initech", "umbrella"],
    "root:acme": ["blog", "ci", "shop"],
    [SHOP]: ["preview", "staging"],
  };
  for (const [parent, names] of Object.entries(tree))
    for (const name of names) await server.create(parent, workspace(name));
  await Promise.all(
    Array.from({ length: 230 }, (_, number) => server.create("root:initech", workspace(`team-${100 + number}`))),
  );
  await capacity(server);
  await storefront(server);
  await admitAnn(server);
}
