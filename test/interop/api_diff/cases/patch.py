"""JSON patch, merge patch and strategic merge patch."""

from api_diff.cases.objects import ABSENT_UID, APPS, HOLD, cm, container, deployment, service, version_of
from api_diff.probe import for_each, nothing

KINDS = "json", "merge", "strategic"


def setting(kind, parent, key, value):
    """A patch of this kind that sets one field."""
    return [{"op": "add", "path": f"/{parent}/{key}", "value": value}] if kind == "json" else {parent: {key: value}}


@for_each(KINDS)
def case_identity_and_preconditions(kind, t):
    made = t.make("configmaps", cm("a"))
    for key, value in ("name", "b"), ("namespace", "b"), ("uid", ABSENT_UID), ("resourceVersion", "1"):
        t.patch(kind, t.path("configmaps/a"), setting(kind, "metadata", key, value))
    t.patch(kind, t.path("configmaps/a"), setting(kind, "metadata", "resourceVersion", version_of(made)))
    t.patch(kind, t.path("configmaps/absent"), setting(kind, "data", "k", "2"))


@for_each(KINDS)
def case_bad_patches_and_results(kind, t):
    t.make("configmaps", cm("a"))
    for body in b"", b"{", b'"text"', b"data: {k: yaml}", b"{}" if kind == "json" else b"[]":
        t.patch(kind, t.path("configmaps/a"), body)
    for key, value in ("k", 1), ("bad key", "v"):
        t.patch(kind, t.path("configmaps/a"), setting(kind, "data", key, value))


def case_json_patch_operations(t):
    t.make("configmaps", cm("a", finalizers=HOLD))
    for patch in (
        {"op": "add", "path": "/metadata/labels", "value": {"a/b": "1"}},
        {"op": "test", "path": "/data/k", "value": "x"},
        {"op": "test", "path": "/data/k", "value": "v"},
        {"op": "test", "path": "/data/absent", "value": None},
        {"op": "remove", "path": "/metadata/labels/a~1b"},
        {"op": "remove", "path": "/data/absent"},
        {"op": "replace", "path": "/data/absent", "value": "1"},
        {"op": "add", "path": "/absent/k", "value": "1"},
        {"op": "copy", "from": "/data/k", "path": "/data/copy"},
        {"op": "move", "from": "/data/copy", "path": "/data/moved"},
        {"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/last"},
        {"op": "add", "path": "/metadata/finalizers/0", "value": "example.com/first"},
        {"op": "add", "path": "/metadata/finalizers/9", "value": "example.com/far"},
        {"op": "remove", "path": "/metadata/finalizers/-1"},
        {"op": "unknown", "path": "/data"},
        {"op": "replace", "path": "/kind", "value": "Secret"},
    ):
        t.patch("json", t.path("configmaps/a"), [patch])


def case_json_patch_is_atomic_and_bounded(t):
    t.make("configmaps", cm("a"))
    passes = {"op": "test", "path": "/data/k", "value": "v"}
    t.patch("json", t.path("configmaps/a"), [{"op": "replace", "path": "/data/k", "value": "2"}, passes])
    t.patch("json", t.path("configmaps/a"), [passes] * 10_000)
    t.patch("json", t.path("configmaps/a"), [passes] * 10_001, pick=nothing)


def case_merge_patch_replaces_lists_and_removes_nulls(t):
    t.make("configmaps", cm("a", {"x": "1", "y": "1"}, finalizers=HOLD))
    finalizers = {"metadata": {"finalizers": ["example.com/other"]}}
    for patch in {"data": {"x": None, "absent": None}}, finalizers, {"data": None}, {"metadata": None}:
        t.patch("merge", t.path("configmaps/a"), patch)


def case_strategic_directives_on_keyed_lists(t):
    path = t.path("deployments/web", APPS)
    t.make("deployments", deployment(container("a", env=[{"name": "X", "value": "1"}])), APPS)
    env = [{"name": "X", "$patch": "delete"}, {"name": "Y", "value": "2"}]
    for spec in (
        {"containers": [container("b")]},
        {"$setElementOrder/containers": [{"name": "a"}, {"name": "b"}], "containers": [{"name": "a", "env": env}]},
        {"containers": [{"name": "b", "$patch": "delete"}]},
        {"containers": [{"image": "keyless"}]},
        {"containers": [{"$patch": "replace"}, container("z")]},
        {"containers": [{"name": "z", "$patch": "unknown"}]},
    ):
        t.patch("strategic", path, {"spec": {"template": {"spec": spec}}})
    t.patch("strategic", path, {"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}})
    t.patch("strategic", path, {"spec": {"selector": {"matchLabels": {"app": "other"}}}})


def case_strategic_directives_on_maps_and_plain_lists(t):
    t.make("configmaps", cm("a", finalizers=HOLD))
    for patch in (
        {"metadata": {"finalizers": ["example.com/more"]}},
        {"metadata": {"$deleteFromPrimitiveList/finalizers": HOLD}},
        {"data": {"$patch": "replace", "only": "1"}},
        {"data": {"$patch": "delete"}},
    ):
        t.patch("strategic", t.path("configmaps/a"), patch)


def case_strategic_merge_keys_that_are_numbers(t):
    t.make("services", service("s", ports=[{"name": "a", "port": 80}]))
    for port in {"name": "b", "port": 81}, {"port": 80, "targetPort": "http"}, {"port": 81, "$patch": "delete"}:
        t.patch("strategic", t.path("services/s"), {"spec": {"ports": [port]}})
