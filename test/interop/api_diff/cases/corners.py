"""Rare requests, each of which meets a rule of its own."""

from api_diff.cases.custom_resources import SUBRESOURCES
from api_diff.cases.events import NEW, core_event, new_event
from api_diff.cases.kinds import AUTOSCALER, JOB, RBAC, VOLUME
from api_diff.cases.objects import (
    ABSENT_UID,
    APPS,
    HOLD,
    INTEGER,
    TABLE,
    cm,
    container,
    deployment,
    fields,
    life,
    pod,
    secret,
    with_meta,
)
from api_diff.probe import for_each, nothing
from harness.client import NAMESPACES

PROTOBUF = "application/vnd.kubernetes.protobuf"
OWNER = {"apiVersion": "example.com/v1", "kind": "Unknown", "name": "o", "uid": ABSENT_UID}


def case_system_priorities(t):
    for name in "system-node-critical", "system-cluster-critical", "system-other":
        t.call("POST", t.path("pods?dryRun=All"), pod("a", priorityClassName=name))


def case_component_statuses_are_read_only(t):
    path = "/api/v1/componentstatuses"
    t.call("GET", f"{path}?labelSelector=none", pick=lambda body: [body["kind"], body["items"]])
    t.call("GET", f"{path}?labelSelector=none", headers=TABLE, pick=lambda body: body["columnDefinitions"])
    for method, rest in ("POST", ""), ("DELETE", ""), ("PUT", "/a"), ("DELETE", "/a"), ("GET", "/a"):
        t.code(method, path + rest, {})
    t.code("GET", f"{path}?watch=1")


def case_what_takes_no_list_or_collection_delete(t):
    t.code("DELETE", f"{NAMESPACES}?labelSelector=none&dryRun=All")
    t.code("DELETE", "/api/v1/secrets?labelSelector=none&dryRun=All")
    t.code("POST", "/api/v1/secrets?dryRun=All", secret("a", namespace=t.ns))
    for path in t.path("bindings"), t.path("bindings/a"), "/api/v1/bindings", t.path("pods/a/binding"):
        t.code("GET", path)


def case_repeated_owners_are_dropped(t):
    t.make("configmaps", cm("a"))
    twice, path = cm("a", ownerReferences=[OWNER, OWNER]), t.path("configmaps/a?dryRun=All")
    t.call("PUT", path, twice)
    t.patch("merge", path, twice, pick=life)
    t.patch("strategic", path, twice, pick=life)
    t.patch("apply", f"{path}&fieldManager=m", twice)


def case_patches_that_change_the_type_or_identity(t):
    t.make("configmaps", cm("a"))
    widgets = t.crd(fields(n=INTEGER))
    t.client.must("POST", widgets, t.widget("a", {}))
    meta = "name", "namespace", "uid", "creationTimestamp", "deletionTimestamp", "resourceVersion"
    for path in t.path("configmaps/a"), f"{widgets}/a":
        t.patch("merge", f"{path}?dryRun=All", {"kind": "Other"})
        for field in meta:
            for value in "2020-01-01T00:00:00Z", None:
                t.patch("merge", f"{path}?dryRun=All", {"metadata": {field: value}})


def case_a_dry_run_may_state_a_version(t):
    t.call("POST", t.path("configmaps?dryRun=All"), cm("a", resourceVersion="5"), pick=nothing)


def case_a_connection_outlives_early_refusals(t):
    for size in 10, 100_000:
        for path in t.path("unknown"), t.path("configmaps/a"):
            t.code("POST", path, cm("a", {"k": "x" * size}))


def case_empty_lists_are_owned(t):
    t.call("POST", t.path("roles", RBAC), {"metadata": {"name": "a"}, "rules": []})
    body = {"apiVersion": RBAC, "kind": "Role", "metadata": {"name": "b"}, "rules": []}
    t.apply("one", t.path("roles/b", RBAC), body)


def case_a_job_inherits_its_templates_labels(t):
    spec = {"template": JOB["template"] | {"metadata": {"labels": {"a": "b"}}}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": spec}
    for body in job, with_meta(job, labels={"a": "b"}):
        t.call("POST", t.path("jobs?dryRun=All", "batch/v1"), body)
    for _ in range(2):
        t.apply("one", t.path("jobs/a", "batch/v1"), job)
    t.patch("merge", t.path("jobs/a", "batch/v1"), {"metadata": {"labels": None}})
    t.call("DELETE", t.path("jobs?dryRun=All", "batch/v1"), pick=nothing)


def case_ownership_across_the_event_apis(t):
    t.make("events", core_event(t))
    t.make("events", new_event(t), NEW)
    t.patch("merge", t.path("events/new"), {"metadata": {"labels": {"l": "1"}}})
    t.apply("one", t.path("events/core", NEW), {"apiVersion": NEW, "kind": "Event", "metadata": {"name": "core"}})


def case_ownership_across_autoscaler_versions(t):
    def write(manager, version, force=False, **spec):
        api = f"autoscaling/{version}"
        body = {"apiVersion": api, "kind": "HorizontalPodAutoscaler", "metadata": {"name": "a"}}
        t.apply(manager, t.path("horizontalpodautoscalers/a", api), body | {"spec": AUTOSCALER | spec}, force)

    write("one", "v1", minReplicas=2)
    for force in False, True:
        write("two", "v2", force, maxReplicas=5)
    write("one", "v2", maxReplicas=5)


def case_unescaped_selectors(t):
    t.make("secrets", secret("a", labels={"n": "5"}))
    for selector in "n>4", "n<4", 'n="5"', "n!=4", "n+in+(4,5)", "n={5}":
        t.call("GET", t.path(f"secrets?labelSelector={selector}"))


def case_a_volumes_affinity_leaves_a_beta_label(t):
    def volume(key):
        terms = [{"matchExpressions": [{"key": key, "operator": "Exists"}]}]
        spec = VOLUME | {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
        return {"metadata": {"name": t.ns}, "spec": spec}

    t.client.must("POST", "/api/v1/persistentvolumes", volume("beta.kubernetes.io/os"))
    for key in "kubernetes.io/arch", "kubernetes.io/os", "beta.kubernetes.io/os":
        t.patch("merge", f"/api/v1/persistentvolumes/{t.ns}", volume(key))


def case_reads_of_one_object(t):
    t.make("secrets", secret("a"))
    for query in (
        "resourceVersion=0",
        "resourceVersion=word",
        "watch=1",
        "labelSelector=none",
        "limit=x",
        "timeout=1m0s",
    ):
        t.call("GET", t.path(f"secrets/a?{query}"))


def case_subresources_of_a_terminating_object(t):
    t.make("deployments", with_meta(deployment(container()), finalizers=HOLD), APPS)
    path = t.path("deployments/web", APPS)
    t.call("DELETE", path, {"gracePeriodSeconds": 30})
    t.patch("merge", f"{path}/scale", {"spec": {"replicas": 4}})
    t.call("DELETE", path, pick=life)
    t.patch("merge", f"{path}/status", {"metadata": {"finalizers": None, "annotations": {"a": "1"}}})
    t.call("GET", path)


def case_the_scale_of_a_custom_resource(t):
    path = t.crd(fields(replicas=INTEGER | {"maximum": 5}), subresources=SUBRESOURCES)
    t.client.must("POST", path, t.widget("a", {"replicas": 1}))
    t.client.must("POST", path, t.widget("without", {}))
    t.call("GET", f"{path}/without/scale")
    scale = {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "a"}}
    t.call("GET", f"{path}/a/scale")
    for replicas in 9, 2:
        t.call("PUT", f"{path}/a/scale", scale | {"spec": {"replicas": replicas}})
    t.patch("strategic", f"{path}/a/scale", {"spec": {"replicas": 3}})
    t.apply("scaler", f"{path}/a/scale", scale | {"spec": {"replicas": 4}})
    t.call("GET", f"{path}/a/scale?includeObject=None", headers=TABLE)
    t.call("GET", f"{path}/a")


@for_each(["secrets", "secrets/a", "secrets/absent", "secrets?watch=1&timeoutSeconds=1"])
def case_protobuf_alone(path, t):
    t.make("secrets", secret("a"))
    for form in "", ";as=Table;v=v1;g=meta.k8s.io":
        reply = t.client.send("GET", t.path(path), headers={"Accept": PROTOBUF + form})
        if not form or "/" not in path:
            t.note(form, [reply.code, reply.code < 300 and reply.headers["content-type"]])
