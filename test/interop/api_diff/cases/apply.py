"""Server-side apply, and the managedFields that every write keeps."""

import json

from api_diff.cases.objects import ABSENT_UID, APPS, cm, container, deployment, managers, with_meta

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def case_conflicts_and_shared_ownership(t):
    path = t.path("configmaps/a")
    t.apply("one", path, cm("a", {"x": "1", "y": "1"}))
    t.apply("two", path, cm("a", {"x": "2"}))
    t.apply("two", path, cm("a", {"x": "1"}))
    t.apply("one", path, cm("a", {"z": "1"}))
    t.apply("one", path, cm("a", {"x": "3"}), force=True)
    t.patch("merge", path, {"data": {"x": "4"}})
    t.apply("one", path, cm("a", {"x": "5"}))
    t.apply("one", path, cm("a") | {"data": None})


def case_keyed_lists_and_scale(t):
    path = t.path("deployments/web", APPS)
    t.apply("one", path, deployment(container("a", ports=[{"containerPort": 80}]), replicas=2))
    t.apply("two", path, deployment(container("sidecar")))
    t.patch("merge", f"{path}/scale", {"spec": {"replicas": 5}})
    t.apply("one", path, deployment(container("a"), replicas=2))
    t.apply("one", path, deployment(container("a", image="a:2")))
    t.apply("one", path, deployment(container("a"), container("a")))
    t.apply("one", path, deployment({"image": "keyless"}))


def case_bad_requests(t):
    path, good = t.path("configmaps/a"), cm("a")
    bodies = (
        {key: good[key] for key in ("kind", "metadata")},
        {key: good[key] for key in ("apiVersion", "metadata")},
        good | {"apiVersion": "v2"},
        good | {"data": {"k": 1}},
        good | {"typo": 1},
        cm("b"),
        cm("a", namespace="other"),
        cm("a", uid=ABSENT_UID),
        cm("a", managedFields=[{"manager": "me", "operation": "Apply"}]),
        b"a: [",
        b"",
    )
    for _ in "absent", "present":
        for body in bodies:
            t.apply("one", path, body)
        t.apply("one", path, good)
    t.apply("", path, good)
    t.apply("one", path, cm("a", {"k": "2"}, resourceVersion="1"))
    t.apply("one", f"/api/v1/namespaces/{t.ns}-absent/configmaps/a", good)


def case_force_belongs_to_apply(t):
    t.make("configmaps", cm("a"))
    for force in "true", "false":
        t.patch("merge", t.path(f"configmaps/a?force={force}"), {})
    t.patch("apply", t.path("configmaps/a?fieldManager=one&force=false"), cm("a", {"k": "2"}))


def case_a_yaml_body(t):
    t.apply("one", t.path("configmaps/a"), b"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata: {k: 'yes'}\n")


def case_clients_may_edit_managed_fields(t):
    path = t.path("configmaps/a")
    made = t.apply("one", path, cm("a"))
    t.call("PUT", path, cm("a", managedFields=[]))
    t.call("PUT", path, cm("a", managedFields=[made["metadata"]["managedFields"][0] | {"manager": "renamed"}]))
    t.call("PUT", path, cm("a", managedFields=[{"manager": "broken", "operation": "Unknown"}]))
    t.patch("json", path, [{"op": "replace", "path": "/metadata/managedFields/0/manager", "value": "again"}])
    t.patch("merge", path, {"metadata": {"managedFields": [{}]}})
    t.patch("merge", path, {"data": {"untracked": "1"}})
    t.apply("two", path, cm("a", {"k": "2"}))
    t.apply("two", path, cm("a", {"k": "2"}), force=True)


def case_kubectl_takes_over_from_client_side_apply(t):
    path, first = t.path("configmaps/a"), cm("a", {"x": "1", "y": "1"})
    t.make(
        "configmaps?fieldManager=kubectl-client-side-apply",
        with_meta(first, annotations={LAST_APPLIED: json.dumps(first)}),
    )
    t.apply("other", path, cm("a", {"x": "2"}))
    t.apply("kubectl", path, cm("a", {"x": "2"}))
    t.change(path, {"data": {"x": "3"}})
    t.apply("kubectl", path, cm("a", {"x": "4"}))


def case_the_oldest_updaters_are_merged(t):
    t.make("configmaps?fieldManager=m00", cm("a"))
    for number in range(1, 13):
        t.change(t.path(f"configmaps/a?fieldManager=m{number:02}"), {"data": {f"k{number}": "v"}})
    t.call("GET", t.path("configmaps/a"), pick=managers)
