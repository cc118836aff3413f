"""PUT, generations and the status subresource."""

from api_diff.cases.objects import ABSENT_UID, APPS, cm, container, deployment, version_of, with_meta
from api_diff.probe import nothing


def case_a_write_that_changes_nothing_keeps_the_version(t):
    path = t.path("configmaps/a")
    made = t.call("POST", t.path("configmaps"), cm("a"))
    same = t.call("PUT", path, made), t.call("PUT", path, cm("a"))
    patched = t.patch("merge", path, {}), t.patch("json", path, []), t.patch("strategic", path, {"data": {"k": "v"}})
    t.note("same version", [version_of(again) == version_of(made) for again in (*same, *patched)])
    applied = [t.apply("one", path, cm("a")) for _ in range(2)]
    t.note("a new owner is a change", [version_of(made) == version_of(applied[0]), applied[0] == applied[1]])


def case_identity_must_match(t):
    t.make("configmaps", cm("a"))
    for meta in {"name": "b"}, {"name": ""}, {"namespace": "other"}, {"uid": ABSENT_UID}:
        t.call("PUT", t.path("configmaps/a"), with_meta(cm("a"), **meta))
    t.call("PUT", t.path("configmaps/a"), cm("a") | {"kind": "Secret"})
    t.call("PUT", t.path("configmaps/a"), b"")
    t.call("PUT", t.path("configmaps/absent"), cm("absent", uid=ABSENT_UID))


def case_resource_versions(t):
    t.make("configmaps", cm("a"))
    for version in "1", "0", "", "word", "-1", str(2**62), 1:
        t.call("PUT", t.path("configmaps/a"), cm("a", {"k": str(version)}, resourceVersion=version))


def case_a_conflict_comes_before_validation(t):
    t.make("configmaps", cm("a"))
    t.call("PUT", t.path("configmaps/a"), cm("a", {"bad key": "v"}, resourceVersion="1"))
    t.call("PUT", t.path("configmaps/absent"), cm("absent", {"bad key": "v"}))
    t.call("POST", t.path("configmaps"), cm("a", {"bad key": "v"}))


def case_the_server_owns_some_metadata(t):
    made, past = t.make("configmaps", cm("a")), "2020-01-01T00:00:00Z"
    kept = t.call("PUT", t.path("configmaps/a"), cm("a", creationTimestamp=past))
    t.note("kept", [kept["metadata"][key] == made["metadata"][key] for key in ("uid", "creationTimestamp")])
    for meta in (
        {"deletionTimestamp": past},
        {"deletionGracePeriodSeconds": 3},
        {"generation": 5},
        {"generateName": "g"},
    ):
        t.call("PUT", t.path("configmaps/a"), cm("a", **meta))


def case_some_kinds_are_created_by_an_update(t):
    rbac = "rbac.authorization.k8s.io/v1"
    for resource, api, rest in (
        ("leases", "coordination.k8s.io/v1", {"spec": {"holderIdentity": "me"}}),
        ("endpoints", "v1", {}),
        ("limitranges", "v1", {"spec": {"limits": []}}),
        ("services", "v1", {"spec": {"clusterIP": "None"}}),
        ("events", "v1", {"involvedObject": {"namespace": t.ns}}),
        ("roles", rbac, {}),
        ("rolebindings", rbac, {"roleRef": {"kind": "Role", "name": "r"}}),
        ("secrets", "v1", {}),
        ("serviceaccounts", "v1", {}),
        ("resourcequotas", "v1", {}),
    ):
        for _ in "creates", "updates without a version":
            t.call("PUT", t.path(f"{resource}/a", api), {"metadata": {"name": "a"}, **rest}, pick=nothing)


def case_create_on_update_with_an_identity(t):
    leases = t.path("leases", "coordination.k8s.io/v1")
    t.call("PUT", f"{leases}/a", {"metadata": {"name": "a", "resourceVersion": "5"}})
    t.call("PUT", f"{leases}/b", {"metadata": {"name": "b", "uid": ABSENT_UID}})
    t.call("PUT", f"{leases}/c?dryRun=All", {"metadata": {"name": "c"}})
    t.call("GET", f"{leases}/c")
    t.patch("merge", f"{leases}/d", {"spec": {"holderIdentity": "me"}})


def case_generation_follows_the_spec(t):
    path = t.path("deployments/web", APPS)
    t.make("deployments", deployment(container()), APPS)
    metadata = {"labels": {"a": "1"}}, {"annotations": {"a": "1"}}, {"generation": 9}
    for patch in *({"metadata": meta} for meta in metadata), {"spec": {"replicas": 1}}, {"spec": {"replicas": 2}}:
        t.patch("merge", path, patch, pick=lambda body: body["metadata"]["generation"])


def case_status_and_spec_are_written_apart(t):
    path = t.path("deployments/web", APPS)
    made = t.call("POST", t.path("deployments", APPS), deployment(container()) | {"status": {"replicas": 1}})
    both = with_meta(made, labels={"l": "1"}, annotations={"a": "1"}) | {"status": {"replicas": 2}}
    both["spec"] = made["spec"] | {"replicas": 7}
    t.call("PUT", f"{path}/status", both)
    t.call("PUT", f"{path}/status", both)
    t.call("PUT", path, with_meta(both, resourceVersion="") | {"status": {"replicas": 3}})
    t.patch("merge", f"{path}/status", {"status": {"replicas": -1}})
    t.apply("observer", f"{path}/status", deployment() | {"spec": {"paused": True}, "status": {"readyReplicas": 1}})
    t.call("GET", f"{path}/status")
    t.apply("observer", t.path("deployments/absent/status", APPS), with_meta(deployment(), name="absent"))
