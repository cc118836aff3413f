"""The defaults and bounds of LimitRanges."""

from api_diff.cases.objects import claim, container, pod, sized
from api_diff.cases.quotas import refused
from api_diff.probe import for_each, nothing

# Upstream goes through a list in random order, so each list has one entry.
BOUNDS = {"min": {"cpu": "100m"}, "max": {"memory": "1Gi"}, "maxLimitRequestRatio": {"cpu": "3"}}
RESOURCES = [
    {},
    {"requests": {"cpu": "0"}},
    {"requests": {"cpu": "200m", "memory": "2Gi"}},
    sized("50m", "1Mi", "50m", "1Mi")["resources"],
    sized("200m", "1Mi", "700m", "2Gi")["resources"],
    sized("200m", "1Mi", "600m", "1Gi")["resources"],
    sized("400m", "1Mi", "1", "600Mi")["resources"],
    sized("2", "1Mi", "1", "2Gi")["resources"],
]


def bound(t, *limits):
    t.make("limitranges", {"metadata": {"name": "r"}, "spec": {"limits": limits}})


def resources(body):
    containers = body["spec"]["containers"] + body["spec"].get("initContainers", [])
    note = body["metadata"].get("annotations", {}).get("kubernetes.io/limit-ranger")
    return [note, body["status"]["qosClass"], [it["resources"] for it in containers]]


def case_defaults(t):
    bound(t, {"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}, "defaultRequest": {"cpu": "100m"}})
    for stated in {}, {"requests": {"cpu": "200m"}}, {"limits": {"memory": "2Gi"}}, {"requests": {"cpu": "2"}}:
        body = pod("a", containers=[container(resources=stated)], initContainers=[container("i")])
        t.call("POST", t.path("pods?dryRun=All"), body, pick=resources)


@for_each(["Container", "Pod"])
def case_bounds(subject, t):
    bound(t, {"type": subject, **BOUNDS})
    for stated in RESOURCES:
        for names in "a", "ab":
            body = pod("a", containers=[container(name, resources=stated) for name in names])
            reply = t.call("POST", t.path("pods?dryRun=All"), body, pick=resources)
            t.note("message", reply["message"] if reply.get("code") == 403 else None)


def case_only_a_resize_is_checked_again(t):
    t.make("pods", pod("a", containers=[container(**sized("1", "1Mi", "2", "2Mi"))]))
    bound(t, {"type": "Container", "max": {"cpu": "1"}})
    refused(t, t.path("pods"), pod("b", containers=[container(**sized("1", "1Mi", "2", "2Mi"))]))
    t.patch("merge", t.path("pods/a"), {"metadata": {"labels": {"a": "b"}}}, pick=nothing)
    for most in "3", "1":
        resized = {"spec": {"containers": [container(**sized("1", "1Mi", most, "2Mi"))]}}
        t.note("message", t.patch("strategic", t.path("pods/a/resize"), resized, pick=nothing).get("message"))


def case_claims(t):
    bound(t, {"type": "PersistentVolumeClaim", "min": {"storage": "1Gi"}, "max": {"storage": "2Gi"}})
    for size in "1Mi", "3Gi":
        refused(t, t.path("persistentvolumeclaims"), claim("a", size))
    t.call("POST", t.path("persistentvolumeclaims"), claim("a", "2Gi"), pick=nothing)
