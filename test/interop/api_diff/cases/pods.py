"""What the server does for Pods besides storing them."""

from datetime import datetime

from api_diff.cases.objects import ABSENT_UID, HOLD, container, life, pod
from api_diff.probe import nothing

# Long enough that no grace period ends during a case: a workspace would then remove the Pod, and upstream would not.
GRACE = 600
RUNNING = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def bound(t, name, meta=None):
    return t.make("pods", pod(name, meta, nodeName="n", terminationGracePeriodSeconds=GRACE))


def evict(t, name, query="", **rest):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, **rest}
    t.call("POST", t.path(f"pods/{name}/eviction{query}"), eviction)
    t.call("GET", t.path(f"pods/{name}"), pick=lambda body: [life(body), body["status"]])


def case_admission_adds_defaults(t):
    limits = {"limits": {"cpu": "0.5", "memory": "1024Mi"}}
    t.call(
        "POST", t.path("pods"), pod("a", automountServiceAccountToken=None, containers=[container(resources=limits)])
    )
    t.client.must("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", {"metadata": {"name": t.ns}, "value": 7})
    t.wait(
        "the class is known",
        lambda: t.client.send("POST", t.path("pods"), pod("b", priorityClassName=t.ns)).code == 201,
    )
    t.call("GET", t.path("pods/b"))
    for spec in {"priorityClassName": "absent"}, {"priority": 5}, {"serviceAccountName": "absent"}:
        t.call("POST", t.path("pods"), pod("c", **spec))


def case_most_of_the_spec_is_fixed(t):
    t.make("pods", pod("a"))
    for spec in {"hostname": "h"}, {"nodeName": "n"}, {"containers": [container(image="c:2")]}:
        t.patch("strategic", t.path("pods/a"), {"spec": spec})


def case_binding(t):
    def bind(name, path=None, meta=None, **target):
        body = {"metadata": {"name": name, **(meta or {})}, "target": {"kind": "Node", "name": "n", **target}}
        t.call("POST", t.path(path or f"pods/{name}/binding"), body)

    for name in "ab":
        t.make("pods", pod(name))
    t.make("pods", pod("gated", schedulingGates=[{"name": "example.com/gate"}]))
    bind("a", kind="Pod")
    bind("a", meta={"uid": ABSENT_UID})
    bind("a", "pods/b/binding")
    bind("a", "pods/a/binding?dryRun=All")
    bind("a", meta={"annotations": {"copied": "1"}})
    bind("a")
    bind("b", "bindings")
    bind("gated")
    bind("absent")
    t.call("GET", t.path("pods"))


def case_only_a_bound_and_unfinished_pod_gets_a_grace_period(t):
    t.make("pods", pod("unbound"))
    bound(t, "finished")
    t.change(t.path("pods/finished/status"), {"status": {"phase": "Succeeded"}})
    bound(t, "running")
    for name in "unbound", "finished", "running":
        t.call("DELETE", t.path(f"pods/{name}"), pick=life)
        t.call("GET", t.path(f"pods/{name}"), pick=life)


def case_a_grace_period_only_shrinks(t):
    bound(t, "a")
    deadlines = []
    for seconds in None, GRACE + 100, GRACE - 100:
        reply = t.call("DELETE", t.path("pods/a"), {"gracePeriodSeconds": seconds}, pick=life)
        deadlines.append(datetime.fromisoformat(reply["metadata"]["deletionTimestamp"]))
    t.note("deadline moves by", [(deadline - deadlines[0]).total_seconds() for deadline in deadlines])
    t.call("DELETE", t.path("pods/a?gracePeriodSeconds=0"), pick=life)
    t.call("GET", t.path("pods/a"))


def case_a_pod_waits_for_both_finalizers_and_grace(t):
    for name, seconds in ("patient", GRACE), ("forced", 0):
        bound(t, name, {"finalizers": HOLD})
        t.call("DELETE", t.path(f"pods/{name}"), {"gracePeriodSeconds": seconds}, pick=life)
        t.release(t.path(f"pods/{name}"))
        t.call("GET", t.path(f"pods/{name}"), pick=life)


def case_eviction(t):
    t.make("pods", pod("unbound"))
    bound(t, "a")
    evict(t, "unbound")
    evict(t, "absent")
    evict(t, "a", metadata={"name": "b"})
    evict(t, "a", "?dryRun=All")
    evict(t, "a", deleteOptions={"gracePeriodSeconds": GRACE - 100})


def case_eviction_respects_a_disruption_budget(t):
    budget = t.path("poddisruptionbudgets/b", "policy/v1")
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    t.make("poddisruptionbudgets", {"metadata": {"name": "b"}, "spec": spec}, "policy/v1")
    for name in "pending", "a", "b":
        bound(t, name, {"labels": {"app": "web"}})
    for name in "ab":
        t.change(t.path(f"pods/{name}/status"), RUNNING)
    counts = {"currentHealthy": 2, "desiredHealthy": 1, "expectedPods": 2, "disruptionsAllowed": 1}
    t.patch("merge", f"{budget}/status", {"status": {"observedGeneration": 1, **counts}}, pick=nothing)
    for name in "pending", "a", "b":
        evict(t, name)
    t.call("GET", budget, pick=lambda body: body["status"])
