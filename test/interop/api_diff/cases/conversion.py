"""Conversion webhooks. A Widget's `spec.old` in v1 is its `spec.new` in v2."""

from itertools import islice

from api_diff.cases.objects import HOLD, INTEGER, STRING, TABLE, fields, with_meta
from api_diff.webhook import webhook

SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
FAULTS = {
    "renamed": {"metadata": {"name": "other"}},
    "unversioned": {"apiVersion": "a/v3"},
    "rekinded": {"kind": "Other"},
}


def convert(request):
    version = request["desiredAPIVersion"]
    source, target = ("old", "new") if version.endswith("v2") else ("new", "old")
    for it in request["objects"]:
        meta, spec = it["metadata"], it["spec"]
        spec |= {target: spec.pop(source, ""), "pruned": True}
        it |= {"apiVersion": version} | FAULTS.get(meta["name"], {})
        match meta["name"]:
            case "refused":
                return {"result": {"status": "Failure", "message": "no"}}
            case "lost":
                return {"result": {"status": "Success"}}
            case "meddled":
                meta |= {"labels": {"seen": target}, "finalizers": HOLD}
            case "mislabelled":
                meta["labels"] = {"a": "not valid"}
    return {"result": {"status": "Success"}, "convertedObjects": request["objects"]}


def install(t, server):
    """Returns the paths of both versions. Objects are stored in v1."""
    versions = []
    for name, field in ("v1", "old"), ("v2", "new"):
        spec = fields(**{field: STRING, "replicas": INTEGER, f"{field}Default": STRING | {"default": "d"}})
        extras = {
            "subresources": {"status": {}, "scale": SCALE},
            "selectableFields": [{"jsonPath": f".spec.{field}"}],
            "additionalPrinterColumns": [{"name": "Value", "type": "string", "jsonPath": f".spec.{field}"}],
        }
        definition = t.crd_body(spec, name=name, storage=name == "v1", **extras)
        versions += definition["spec"]["versions"]
    hook = {"clientConfig": server.serve("convert", convert), "conversionReviewVersions": ["v1"]}
    definition["spec"] |= {"versions": versions, "conversion": {"strategy": "Webhook", "webhook": hook}}
    old = t.install(definition)
    new = old.replace("/v1/", "/v2/")
    t.wait("its watches are served", lambda: t.client.finds(f"{new}?watch=true&timeoutSeconds=1"))
    return old, new


def in_v2(t, name, spec):
    return t.widget(name, spec) | {"apiVersion": f"{t.group}/v2"}


def unowned(body):
    """Upstream also converts to tell which fields of other versions' managers a write changes."""
    for it in body.get("items", [body]):
        it["metadata"].pop("managedFields", None)
    return body


def case_every_verb(t):
    with webhook() as server:
        old, new = install(t, server)
        events = t.client.watch(f"{new}?watch=true&resourceVersion=0&fieldSelector=spec.new!%3Dhidden")
        made = t.call("POST", new, in_v2(t, "a", {"new": "1", "replicas": 1}))
        t.call("POST", f"{new}?dryRun=All", in_v2(t, "dry", {"new": "1"}))
        t.call("GET", f"{old}/a")
        t.call("PUT", f"{new}/a", with_meta(made, finalizers=HOLD) | {"spec": {"new": "2", "replicas": 1}})
        t.patch("merge", f"{new}/a/status", {"status": {"replicas": 1}})
        t.patch("merge", f"{new}/a/scale", {"spec": {"replicas": 2}})
        t.call("GET", f"{new}/a/scale")
        t.apply("me", f"{new}/b", in_v2(t, "b", {"new": "3"}))
        t.patch("merge", f"{old}/b", {"spec": {"old": "hidden"}}, unowned)
        for query in "", "?fieldSelector=spec.new%3D2", "?labelSelector=a":
            t.call("GET", new + query, pick=unowned)
        t.call("GET", f"{new}?limit=1", pick=lambda page: [page["metadata"], len(page["items"])])
        t.call("GET", new, headers=TABLE, pick=lambda table: [row["cells"] for row in table["rows"]])
        t.call("DELETE", f"{new}?fieldSelector=spec.new%3D2", pick=unowned)
        t.call("DELETE", f"{new}/a")
        t.call("GET", old, pick=unowned)
        t.note(
            "events",
            [
                [it["type"], it["object"]["apiVersion"], it["object"].get("spec", it["object"])]
                for it in islice(events, 7)
            ],
        )
        t.release(f"{old}/a")
        t.client.must("DELETE", t.definition)


def case_what_a_webhook_may_not_do(t):
    with webhook() as server:
        old, new = install(t, server)
        for name in *FAULTS, "refused", "lost", "meddled", "mislabelled":
            t.call("POST", old, t.widget(name, {"old": "1"}))
            t.call("GET", f"{new}/{name}")
            t.client.must("DELETE", f"{old}/{name}")
        t.client.must("DELETE", t.definition)
