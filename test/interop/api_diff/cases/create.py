"""POST, and the metadata that every kind shares."""

from api_diff.cases.objects import ABSENT_UID, HOLD, cm, secret
from api_diff.probe import nothing
from harness.client import NAMESPACES


def case_create_get_update_delete(t):
    made = t.call("POST", t.path("configmaps"), cm("a"))
    t.call("POST", t.path("configmaps"), cm("a"))
    t.call("PUT", t.path("configmaps/a"), made | {"data": {"k": "2"}})
    t.call("PUT", t.path("configmaps/a"), made | {"data": {"k": "3"}})
    t.call("PUT", t.path("configmaps/a"), cm("a", {"k": "no version given"}))
    t.call("PUT", t.path("configmaps/b"), cm("b"))
    t.call("DELETE", t.path("configmaps/a"))
    t.call("GET", t.path("configmaps/a"))


def case_malformed_bodies(t):
    wrong_shapes = cm("a", {"k": 1}), cm("a", labels=[]), cm("a") | {"metadata": "a"}, cm("a") | {"data": []}
    for body in (b"", b"{", b"[]", b"null", b"1", b"{}", b'{"metadata":{"name":"a"}} x', *wrong_shapes):
        t.call("POST", t.path("configmaps"), body)


def case_type_fields_are_inferred_or_checked(t):
    kinds = {}, {"kind": "ConfigMap"}, {"kind": "Secret"}, {"kind": "Unknown"}, {"kind": ""}
    versions = {"apiVersion": "v1"}, {"apiVersion": "v2"}, {"apiVersion": "apps/v1"}, {"apiVersion": "a/b/c"}
    for given in *kinds, *versions:
        t.call("POST", t.path("configmaps?dryRun=All"), {"metadata": {"name": "a"}, **given})


def case_names(t):
    for name in "Not_A_Name", "", ".", "..", "a/b", "a%b", "a.b-c", "-a", "a" * 253, "a" * 254:
        t.call("POST", t.path("configmaps"), cm(name))
    for name in "a%2Fb", "a%25b", "Not_A_Name", "a%2Eb-c":
        t.call("GET", t.path(f"configmaps/{name}"))


def case_namespace_in_the_body_and_the_path(t):
    t.call("POST", t.path("configmaps"), cm("a", namespace=t.ns))
    t.call("POST", t.path("configmaps"), cm("b", namespace="other"))
    t.call("POST", f"{NAMESPACES}/{t.ns}-absent/configmaps", cm("a"))
    t.call("GET", f"{NAMESPACES}/{t.ns}-absent/configmaps")
    t.call("GET", f"{NAMESPACES}/{t.ns}-absent/configmaps/a")
    t.call("POST", "/api/v1/configmaps", cm("c", namespace=t.ns))
    t.call("POST", f"{NAMESPACES}?dryRun=All", {"metadata": {"name": f"{t.ns}-2", "namespace": "ignored"}})


def case_generate_name(t):
    t.call("POST", t.path("secrets"), secret("", generateName="generated-"))
    t.call("POST", t.path("secrets?dryRun=All"), secret("", generateName="generated-"))
    t.call("POST", t.path("secrets"), secret("given", generateName="unused-"))
    t.call("POST", t.path("secrets"), secret("given", generateName="unused-"))
    t.call("POST", t.path("secrets"), secret("", generateName="a" * 100), pick=lambda b: len(b["metadata"]["name"]))
    t.call("POST", t.path("secrets"), secret("", generateName="Bad_"))
    t.call("POST", t.path("secrets"), secret("other", generateName="Bad_"))


def case_the_server_owns_some_metadata(t):
    past = "2020-01-01T00:00:00Z"
    given = {"uid": ABSENT_UID, "creationTimestamp": past, "deletionTimestamp": past, "deletionGracePeriodSeconds": 5}
    made = t.call("POST", t.path("configmaps"), cm("a", selfLink="/x", **given))["metadata"]
    t.note("kept", [made["uid"] == ABSENT_UID, made["creationTimestamp"] == past])
    t.call("POST", t.path("configmaps"), cm("b", generation=7))
    t.call("POST", t.path("configmaps"), cm("c", generation=-1))
    t.call("POST", t.path("configmaps"), cm("d", creationTimestamp="yesterday"))


def case_a_resource_version_is_refused(t):
    for name, version in ("a", "1"), ("b", "0"), ("c", ""):
        t.call("POST", t.path("configmaps"), cm(name, resourceVersion=version))


def case_empty_and_null_values_are_dropped(t):
    empty = {"labels": {}, "annotations": None, "finalizers": [], "ownerReferences": [], "creationTimestamp": None}
    t.call("POST", t.path("configmaps"), cm("a", **empty) | {"data": {}, "binaryData": None, "immutable": False})
    t.call("POST", t.path("configmaps"), cm("b", {"k": None}, labels={"l": None}))


def case_labels_and_annotations(t):
    for key in "bad key", "a/b/c", "/a", "example.com/", "a" * 64, "UPPER.com/a", "example.com/A_b.c":
        t.call("POST", t.path("configmaps?dryRun=All"), cm("a", labels={key: "x"}))
        t.call("POST", t.path("configmaps?dryRun=All"), cm("a", annotations={key: "x"}))
    for value in "", "bad value", "-a", "a" * 63, "a" * 64:
        t.call("POST", t.path("configmaps?dryRun=All"), cm("a", labels={"l": value}))
    for size in 262143, 262144:
        t.call("POST", t.path("configmaps?dryRun=All"), cm("a", annotations={"a": "x" * size}), pick=nothing)


def case_finalizer_names(t):
    for finalizers in ["plain"], ["bad name"], [""], HOLD * 2, ["orphan"], ["orphan", "foregroundDeletion"]:
        t.call("POST", t.path("configmaps?dryRun=All"), cm("a", finalizers=finalizers))


def case_owner_references(t):
    owner = {"apiVersion": "v1", "kind": "Secret", "name": "o", "uid": ABSENT_UID}
    boss = owner | {"controller": True}
    malformed = [{"kind": "X"}], [owner | {"apiVersion": "a/b/c"}], [owner | {"kind": "Event"}]
    for owners in *malformed, [boss, boss | {"uid": "1"}], [owner, owner], [boss, owner | {"uid": "1"}]:
        t.call("POST", t.path("configmaps?dryRun=All"), cm("a", ownerReferences=owners))


def case_text_survives(t):
    text = 'gr\u00fc\u00df \U0001f600 <&> \u2028 \x00 \x7f \\ " \n'
    t.call("POST", t.path("configmaps"), cm("a", {"k": text}, annotations={"a": text}))
    t.call("GET", t.path("configmaps/a"))


def case_size_limits(t):
    t.call("POST", t.path("configmaps?dryRun=All"), cm("a", {"k": "x" * (1 << 20)}), pick=nothing)
    t.call("POST", t.path("configmaps?dryRun=All"), cm("a", {"k": "x" * ((1 << 20) + 1)}), pick=nothing)
    t.call("POST", t.path("configmaps?dryRun=All"), cm("a", {"k": "x" * (3 << 20)}), pick=nothing)


def case_secret_rules(t):
    t.call("POST", t.path("secrets"), secret("a") | {"stringData": {"k": "plain"}, "immutable": True})
    t.patch("merge", t.path("secrets/a"), {"stringData": {"k": "other"}})
    t.call("POST", t.path("secrets"), secret("b") | {"data": {"k": "not base64!"}})
    t.call("POST", t.path("secrets"), secret("c") | {"type": "kubernetes.io/tls"})
