"""The rich objects of the kinds' unit tests, through every verb, whole and with seeded damage.

SEED picks other damage, and ROUNDS sets how much.
"""

import json
import os
from copy import deepcopy
from random import Random

from api_diff.cases.objects import TABLE
from api_diff.probe import api_root, for_each
from harness.tools import ROOT

ROUNDS = int(os.environ.get("ROUNDS", "4"))
# A controller writes to the first, two need classes with fixed names, and upstream compares the last's data as text.
UNFIT = "quota", "pod-classes", "pvc-annotated", "revision"
# Controllers act on the first two, and upstream's handling of the others is an accident of its conversions.
LEFT_OUT = (
    "ownerReferences",
    "aggregationRule",
    "deprecatedTopology",
    "currentCPUUtilizationPercentage",
    "container.apparmor.security.beta.kubernetes.io/c",
)
# Only upstream tells these from absent ones when they are empty.
NEVER_EMPTY = "policies", "drivers", "endpoints", "ports", "rules"
PARTS = "status", "approval", "finalize", "resize", "ephemeralcontainers"
TEXTS = "", "a", "B_", "a/b", "a.b", "None", "-1", "10%", "1Gi", "/a/../b", "x" * 64


def read_samples():
    files = (ROOT / "apis/kinds/src/tests" / name for name in ("objects.txt", "workload_objects.txt"))
    paragraphs = (paragraph for file in files for paragraph in file.read_text().strip().split("\n\n"))
    lines = (paragraph.splitlines()[0].split(":", 1) for paragraph in paragraphs)
    return {key: text for key, text in lines if key not in UNFIT}


SAMPLES = read_samples()


def places(value):
    """Every list or object within `value`, with each of its keys."""
    for key in range(len(value)) if isinstance(value, list) else sorted(value) if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


def damaged(random, body):
    body = deepcopy(body)
    content = {key: body.pop(key) for key in list(body) if key not in ("apiVersion", "kind", "metadata")}
    if options := list(places(content)):
        holder, key = random.choice(options)
        value = holder[key]
        if random.random() < 0.35:
            del holder[key]
        elif isinstance(value, bool):
            holder[key] = not value
        elif isinstance(value, int):
            holder[key] = random.choice([0, -1, value + 1, 70000])
        elif isinstance(value, str):
            holder[key] = random.choice(TEXTS)
        else:
            holder[key] = random.choice([type(value)(), value * 2 if isinstance(value, list) else None])
    for holder, key in list(places(content)):
        if key in NEVER_EMPTY and not holder[key]:
            del holder[key]
    return body | content


def arrange(key, t):
    """Returns the sample, the path of its collection and its writable subresources."""
    body = json.loads(SAMPLES[key].replace('"namespace":"default"', f'"namespace":"{t.ns}"'))
    for holder, field in list(places(body)):
        if field in LEFT_OUT:
            del holder[field]
    if key == "cidr":  # Upstream alone lets an update change it.
        del body["status"]
    resources = t.read(api_root(body["apiVersion"]))["resources"]
    own = next(entry for entry in resources if entry["kind"] == body["kind"] and "/" not in entry["name"])
    if body["kind"] == "Pod":
        t.make("serviceaccounts", {"metadata": {"name": "sa"}})
    if own["namespaced"]:
        collection = t.path(own["name"], body["apiVersion"])
    else:
        collection = f"{api_root(body['apiVersion'])}/{own['name']}"
        body["metadata"]["name"] = body["metadata"]["name"] if key == "ip" else f"{t.ns}-x"
    names = {entry["name"] for entry in resources}
    parts = [f"/{part}" for part in PARTS if f"{own['name']}/{part}" in names]
    if key == "pod-claims":  # Upstream takes any resize for one that drops the claims.
        parts.remove("/resize")
    return body, collection, parts


def rewrite(t, random, path, body):
    way = random.choice(["put", "merge", "strategic", "apply", "apply"])
    manager = random.choice(["probe", "other"])
    # A changed class or range could disturb the other cases.
    query = f"{path}?fieldManager={manager}" + ("" if "namespace" in body["metadata"] else "&dryRun=All")
    if way == "put":
        version = t.read(path.removesuffix("/finalize"))["metadata"]["resourceVersion"]
        t.call("PUT", query, body | {"metadata": body["metadata"] | {"resourceVersion": version}})
    else:
        t.patch(way, query + ("&force=true" if way == "apply" and random.random() < 0.7 else ""), body)


def shown_cells(table):
    columns = table["columnDefinitions"]
    return [columns, table["rows"][0]["cells"][: len(columns)]]


@for_each(SAMPLES)
def case_life(key, t):
    random = Random(key + os.environ.get("SEED", ""))
    body, collection, parts = arrange(key, t)
    path = f"{collection}/{body['metadata']['name']}"
    for _ in range(ROUNDS):
        t.call("POST", f"{collection}?dryRun=All", damaged(random, body))
    t.patch("apply", f"{path}?dryRun=All&fieldManager=first", body)
    t.call("PUT", f"{path}?dryRun=All", body)
    t.client.must("POST", collection, body)
    try:
        for part in reversed(parts) if "status" in body else ():
            t.patch("merge", f"{path}{part}?fieldManager=reporter", {"status": body["status"]})
        t.call("GET", f"{path}?includeObject=None", headers=TABLE, pick=shown_cells)
        before = t.call("PUT", path, t.call("GET", path))
        t.note("unchanged", t.client.send("PUT", path, before).body == before)
        for _ in range(ROUNDS):
            rewrite(t, random, path + random.choice(["", "", *parts]), damaged(random, body))
        for part in *parts, "":
            t.patch("apply", f"{path}{part}?dryRun=All&fieldManager=other&force=true", body)
    finally:
        t.release(path)
        t.client.send("DELETE", path, {"propagationPolicy": "Background", "gracePeriodSeconds": 0})
