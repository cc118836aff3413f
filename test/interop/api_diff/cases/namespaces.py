"""Namespaces, and their termination."""

from api_diff.cases.objects import ABSENT_UID, HOLD, TABLE, cm, conditions, life, secret
from api_diff.probe import nothing
from harness.client import NAMESPACES


def state(body):
    return life(body) | {"spec": body["spec"], "phase": body["status"]["phase"]}


def refusing_creates(t):
    t.wait("creates are refused", lambda: t.client.send("POST", t.path("configmaps?dryRun=All"), cm("b")).code == 403)


def case_create(t):
    name = f"{t.ns}-2"
    for body in (
        {"metadata": {"name": name}},
        {"metadata": {"name": name, "labels": {"kubernetes.io/metadata.name": "other"}}},
        {"metadata": {"name": name}, "spec": {"finalizers": HOLD}, "status": {"phase": "Terminating"}},
        {"metadata": {"name": name}, "spec": {"finalizers": ["plain"]}},
        {"metadata": {"generateName": "generated-"}},
        {"metadata": {"name": "with.dot"}},
        {"metadata": {"name": t.ns}},
    ):
        t.call("POST", f"{NAMESPACES}?dryRun=All", body)


def case_read(t):
    t.call("GET", f"{NAMESPACES}/{t.ns}", headers=TABLE)
    t.call("GET", f"{NAMESPACES}?fieldSelector=status.phase=Active,metadata.name={t.ns}")
    t.call("GET", t.path("configmaps/kube-root-ca.crt"), pick=lambda body: list(body["data"]))
    t.call("GET", t.path("serviceaccounts/default"), pick=life)


def case_the_default_objects_come_back(t):
    for path in t.path("configmaps/kube-root-ca.crt"), t.path("serviceaccounts/default"):
        t.call("DELETE", path, pick=life)
        t.client.await_found(path)


def case_each_part_has_its_own_path(t):
    path = f"{NAMESPACES}/{t.ns}"
    t.patch("merge", path, {"metadata": {"labels": None}, "spec": {"finalizers": HOLD}, "status": {"phase": "X"}})
    t.patch("merge", f"{path}/status", {"status": {"phase": "Terminating"}})
    t.patch("merge", f"{path}/status", {"status": {"conditions": [{"type": "Mine", "status": "True"}]}})
    t.call("PUT", f"{path}/finalize", t.read(path) | {"spec": {"finalizers": ["kubernetes", *HOLD]}})
    t.call("PUT", f"{path}/finalize", t.read(path) | {"spec": {"finalizers": ["bad name"]}})
    t.code("GET", f"{path}/finalize")


def case_some_cannot_be_deleted(t):
    for name in "default", "kube-system":
        t.call("DELETE", f"{NAMESPACES}/{name}?dryRun=All")


def case_delete_options(t):
    path = f"{NAMESPACES}/{t.ns}"
    t.call("DELETE", path, {"preconditions": {"uid": ABSENT_UID}})
    t.call("DELETE", path, {"dryRun": ["All"]}, pick=state)
    t.call("GET", path, pick=state)


def case_termination_waits_for_content(t):
    path = f"{NAMESPACES}/{t.ns}"
    t.make("configmaps", cm("a", finalizers=HOLD))
    t.make("secrets", secret("free"))
    t.call("DELETE", path)
    refusing_creates(t)
    t.call("POST", t.path("configmaps"), cm("b"))
    t.apply("one", t.path("configmaps/b"), cm("b"))
    t.call("POST", NAMESPACES, {"metadata": {"name": t.ns}})
    t.wait(
        "it reports finalizers", lambda: conditions(t.read(path)).get("NamespaceFinalizersRemaining", "-")[0] == "True"
    )
    t.call("GET", path, pick=lambda body: {k: v for k, v in conditions(body).items() if k.endswith("Remaining")})
    t.call("GET", path, pick=lambda body: sorted(conditions(body)))
    t.call("GET", t.path("secrets/free"))
    t.patch("merge", t.path("configmaps/a"), {"data": {"k": "updates pass"}})
    t.call("DELETE", path, pick=state)
    t.release(t.path("configmaps/a"))
    t.gone(path)


def case_termination_waits_for_other_finalizers(t):
    path = f"{NAMESPACES}/{t.ns}"
    t.client.must("PUT", f"{path}/finalize", t.read(path) | {"spec": {"finalizers": ["kubernetes", *HOLD]}})
    t.change(path, {"metadata": {"finalizers": HOLD}})
    t.call("DELETE", path, pick=state)
    t.wait("it is empty", lambda: t.read(path)["spec"]["finalizers"] == HOLD)
    t.call("PUT", f"{path}/finalize", {"metadata": {"name": t.ns, "finalizers": HOLD}, "spec": {}}, pick=state)
    t.call("GET", path, pick=state)
    t.release(path)
    t.gone(path)


def case_a_name_can_be_used_again(t):
    t.make("secrets", secret("old"))
    t.call("DELETE", f"{NAMESPACES}/{t.ns}", pick=nothing)
    t.gone(f"{NAMESPACES}/{t.ns}")
    t.client.create_namespace(t.ns)
    t.call("GET", t.path("secrets"))
