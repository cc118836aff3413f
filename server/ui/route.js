// What is shown, as the URL's fragment holds it: #/root:shop/graph?namespace=web&kind=Deployment.apps&name=front

/** @typedef {{namespace?: string, kind?: string, name?: string}} Subject */
/** @typedef {{path: string, view: string, subject: Subject}} Route */

/** @type {(home: string) => Route} */
export function currentRoute(home) {
  const [place = "", query] = location.hash.slice(1).split("?");
  const [, path, view] = place.replaceAll(/%3A/gi, ":").split("/");
  const given = new URLSearchParams(query);
  const [namespace, kind, name] = ["namespace", "kind", "name"].map((key) => given.get(key) ?? undefined);
  return { path: path || home, view: view || "graph", subject: { namespace, kind, name } };
}

/** Without a view, the link keeps the one that is open. @type {(path: string, view?: string, subject?: Subject) => string} */
export function linkTo(path, view = currentRoute(path).view, subject = {}) {
  const query = new URLSearchParams(Object.entries(subject).filter(([, value]) => value)).toString();
  return `#/${path}/${view}${query && `?${query}`}`;
}

/** @type {(path: string, relative?: string) => string} */
export const below = (path, relative) => (relative ? `${path}:${relative}` : path);

/** @type {(path: string, top: string) => boolean} */
export const isWithin = (path, top) => `${path}:`.startsWith(`${top}:`);
