"""dryRun, fieldManager and fieldValidation, on every way to write."""

import json

from api_diff.cases.objects import STRING, cm, fields, managers
from api_diff.probe import for_each, whole
from harness.client import PATCH_TYPES

WRITES = "create", "update", "json", "merge", "strategic", "apply"


def write(t, how, collection, query, body, headers=None, pick=whole):
    """Sends `body`, an object or its JSON text, so as to write the object that it names."""
    text = body if isinstance(body, str) else json.dumps(body)
    path = f"{collection}/{json.loads(text)['metadata']['name']}"
    if how == "create":
        return t.call("POST", f"{collection}?{query}", text.encode(), headers, pick)
    if how == "update":
        return t.call("PUT", f"{path}?{query}", text.encode(), headers, pick)
    if how == "json":
        changed = {key: value for key, value in json.loads(text).items() if key != "metadata"}
        text = json.dumps([{"op": "add", "path": f"/{key}", "value": value} for key, value in changed.items()])
    if how == "apply" and "fieldManager" not in query:
        query += "&fieldManager=probe&force=true"
    headers = {"Content-Type": PATCH_TYPES[how], **(headers or {})}
    return t.call("PATCH", f"{path}?{query}", text.encode(), headers, pick)


def prepare(t, how):
    if how != "create":
        t.make("configmaps", cm("a"))
    return t.path("configmaps")


@for_each(WRITES)
def case_dry_run(how, t):
    collection = prepare(t, how)
    for query in "dryRun=All", "dryRun=All&dryRun=All", "dryRun=all", "dryRun=true", "dryRun=":
        write(t, how, collection, query, cm("a", {"k": "dry"}))
    write(t, how, collection, "dryRun=All", cm("a", {"bad key": "v"}))
    t.call("GET", f"{collection}/a")


def case_a_dry_run_meets_what_is_stored(t):
    t.make("configmaps", cm("a"))
    t.call("POST", t.path("configmaps?dryRun=All"), cm("a"))
    t.call("PUT", t.path("configmaps/a?dryRun=All"), cm("a", resourceVersion="1"))
    t.patch("apply", t.path("configmaps/b?dryRun=All&fieldManager=one"), cm("b"))
    t.call("GET", t.path("configmaps/b"))


@for_each(WRITES)
def case_field_manager(how, t):
    collection, body = prepare(t, how), cm("a", {"new": "v"})
    for manager in "me", "two+words", "m" * 128, "m" * 129, "bell%07", "":
        write(t, how, collection, f"dryRun=All&fieldManager={manager}", body, pick=managers)
    for agent in "tool/v1.2 (linux/amd64)", "m" * 200, "":
        write(t, how, collection, "dryRun=All", body, {"User-Agent": agent}, managers)


@for_each(WRITES)
def case_field_validation(how, t):
    collection = prepare(t, how)
    unknown = cm("a", typo=1) | {"dta": {}, "Immutable": True}
    duplicate = json.dumps(cm("a", {"k": "1", "K": "2"})).replace('"K"', '"k"')
    for mode in "Strict", "Warn", "Ignore", "", "strict":
        for body in unknown, duplicate:
            write(t, how, collection, f"dryRun=All&fieldValidation={mode}", body)


@for_each(how for how in WRITES if how != "strategic")
def case_field_validation_of_a_custom_resource(how, t):
    collection = t.crd(fields(known=STRING))
    made = t.client.must("POST", collection, t.widget("a", {}))["metadata"]
    meta = {"name": "b"} if how == "create" else {"name": "a", "resourceVersion": made["resourceVersion"]}
    for mode in "Strict", "Warn", "Ignore":
        for spec, extra in ({"known": "1", "typo": 1}, {}), ({"known": "1"}, {"typo": 1}):
            write(t, how, collection, f"dryRun=All&fieldValidation={mode}", t.widget("", spec, metadata=meta | extra))


def case_a_warning_names_each_unknown_field(t):
    reply = t.client.send("POST", t.path("configmaps"), cm("a", typo=1) | {"dta": {}})
    t.note("warning headers", sorted(reply.warnings))


def case_other_parameters(t):
    for query in "unknown=1", "pretty=true", "timeout=30s", "timeout=soon", "resourceVersion=0", "watch=false":
        t.call("GET", t.path(f"secrets?{query}"))
