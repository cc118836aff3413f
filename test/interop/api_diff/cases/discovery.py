"""Discovery, for the resources that both servers are meant to have."""

from api_diff.cases.custom_resources import SUBRESOURCES
from api_diff.cases.definitions import with_versions
from api_diff.cases.kinds import KINDS
from api_diff.probe import api_root, for_each

AGGREGATED = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
MORE_APIS = {"autoscaling/v1", *(f"{group}.k8s.io/v1" for group in ("events", "apiextensions", "certificates"))}
APIS = sorted({kind.api for kind in KINDS.values()} | MORE_APIS)
NEED_A_NODE = {"attach", "exec", "log", "portforward", "proxy"}


def legacy(body):
    entries = {}
    for entry in body["resources"]:
        if entry["name"].partition("/")[2] not in NEED_A_NODE:
            hashed = "storageVersionHash" in entry
            entries[entry["name"]] = entry | {"verbs": sorted(entry["verbs"]), "storageVersionHash": hashed}
    return body | {"resources": entries}


def aggregated(t, api):
    group, _, version = api.rpartition("/")
    groups = t.client.must("GET", "/apis" if group else "/api", headers=AGGREGATED)["items"]
    versions = [v for g in groups if g["metadata"].get("name", "") == group for v in g["versions"]]
    entries = {}
    for entry in (entry for v in versions if v["version"] == version for entry in v["resources"]):
        parts = [part for part in entry.pop("subresources", []) if part["subresource"] not in NEED_A_NODE]
        for part in [entry, *parts]:
            entries[f"{entry['resource']}/{part.get('subresource', '')}"] = part | {"verbs": sorted(part["verbs"])}
    return entries


@for_each(APIS)
def case_resources(api, t):
    t.call("GET", api_root(api), pick=legacy)
    t.note("aggregated", aggregated(t, api))


def case_roots_and_groups(t):
    t.call("GET", "/api", pick=lambda body: [body["kind"], body["versions"]])
    t.call("GET", "/apis", pick=lambda body: [body["kind"], [g for g in body["groups"] if g["name"] == "apps"]])
    t.call("GET", "/apis/batch")
    t.call("GET", "/version", pick=lambda body: [body["major"], body["minor"], "gitVersion" in body])


def case_aggregated_discovery_is_negotiated_and_cacheable(t):
    reply = t.client.send("GET", "/api", headers=AGGREGATED)
    t.note("reply", [reply.headers["content-type"], reply.body["kind"], reply.body["apiVersion"]])
    for tag in reply.headers["etag"], '"other"':
        t.note("revalidated", t.client.send("GET", "/api", headers=AGGREGATED | {"If-None-Match": tag}).code)


def case_a_custom_kind_comes_and_goes(t):
    others = ({"name": name, "subresources": SUBRESOURCES} for name in ("v2beta1", "v10", "word", "v2alpha1"))
    t.install(with_versions(t, *others, {"name": "v11", "served": False}))
    api = f"{t.group}/v10"
    t.client.await_found(f"/apis/{api}")
    t.call("GET", f"/apis/{t.group}")
    t.call("GET", f"/apis/{api}", pick=legacy)
    t.note("aggregated", t.wait("it is aggregated", lambda: aggregated(t, api)))
    t.client.must("DELETE", t.definition)
    t.gone(f"/apis/{t.group}")
    t.wait("it is no longer aggregated", lambda: not aggregated(t, api))
