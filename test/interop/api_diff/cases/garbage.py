"""Garbage collection."""

import time

from api_diff.cases.objects import ABSENT_UID, APPS, HOLD, STRING, cm, container, deployment, fields, life, secret
from api_diff.probe import for_each
from harness.client import owned_by

CLUSTER_ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles"


def at(t, name):
    return t.path(f"configmaps/{name}")


def make(t, name, *owners, block=False, **meta):
    references = [owned_by(owner, blockOwnerDeletion=block) for owner in owners]
    return t.make("configmaps", cm(name, ownerReferences=references, **meta))


def settle(t):
    """Gives the collector time to act on all that came before: upstream learns of dependents late."""
    absent = {"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": ABSENT_UID}
    t.make("configmaps", cm("marker", ownerReferences=[absent]))
    t.gone(at(t, "marker"))
    time.sleep(0.5)


def delete(t, path, policy):
    settle(t)
    t.call("DELETE", path, {"propagationPolicy": policy}, pick=life)


def show(t, *names):
    settle(t)
    for name in names:
        t.call("GET", at(t, name), pick=life)


def await_owners(t, name, count):
    t.wait(f"{name} has {count} owners", lambda: len(life(t.read(at(t, name)))["ownerReferences"] or []) == count)


def invalid_namespace_event(t, namespace, dependent):
    events = f"/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.uid={dependent['metadata']['uid']}"
    event = t.wait("there is an event", lambda: t.read(events)["items"])[0]
    t.note("event", {key: event[key] for key in ("type", "reason", "message", "involvedObject")})


@for_each(("Background", "Foreground"))
def case_a_chain_goes(policy, t):
    make(t, "c", make(t, "b", make(t, "a"), block=True), block=True)
    make(t, "bystander")
    delete(t, at(t, "a"), policy)
    for name in "abc":
        t.gone(at(t, name))
    show(t, "bystander")


def case_orphans_stay(t):
    make(t, "c", make(t, "b", make(t, "a")))
    delete(t, at(t, "a"), "Orphan")
    t.gone(at(t, "a"))
    show(t, "b", "c")


@for_each(("Background", "Foreground", "Orphan"))
def case_a_shared_dependent_goes_with_its_last_owner(policy, t):
    make(t, "both", make(t, "one"), make(t, "two"), block=True)
    delete(t, at(t, "one"), policy)
    t.gone(at(t, "one"))
    await_owners(t, "both", 1)
    show(t, "both")
    delete(t, at(t, "two"), "Background")
    t.gone(at(t, "both"))


@for_each(("finalizer", "block", "reference"))
def case_foreground_waits_until_a_dependent_drops_its(what, t):
    owner = make(t, "owner")
    make(t, "child", owner, block=True, finalizers=HOLD)
    delete(t, at(t, "owner"), "Foreground")
    t.terminating(at(t, "child"))
    show(t, "owner", "child")
    changes = {
        "finalizer": {"finalizers": None},
        "block": {"ownerReferences": [owned_by(owner, blockOwnerDeletion=False)]},
        "reference": {"ownerReferences": None},
    }
    t.change(at(t, "child"), {"metadata": changes[what]})
    t.gone(at(t, "owner"))


def case_foreground_waits_down_a_chain(t):
    make(t, "c", make(t, "b", make(t, "a"), block=True), block=True, finalizers=HOLD)
    delete(t, at(t, "a"), "Foreground")
    t.terminating(at(t, "c"))
    show(t, *"abc")
    t.release(at(t, "c"))
    t.gone(at(t, "a"))


def case_foreground_does_not_wait_for_other_dependents(t):
    make(t, "child", make(t, "owner"), finalizers=HOLD)
    delete(t, at(t, "owner"), "Foreground")
    t.gone(at(t, "owner"))
    t.terminating(at(t, "child"))
    show(t, "child")


def case_a_held_owner_keeps_its_dependents(t):
    make(t, "child", make(t, "owner", finalizers=HOLD))
    delete(t, at(t, "owner"), "Background")
    show(t, "child")
    t.release(at(t, "owner"))
    t.gone(at(t, "child"))


def case_a_dependents_own_orphan_finalizer_is_honoured(t):
    make(t, "c", make(t, "b", make(t, "a"), finalizers=["orphan"]))
    delete(t, at(t, "a"), "Background")
    t.gone(at(t, "b"))
    show(t, "c")


def case_a_cycle_lives_until_one_member_goes(t):
    second = make(t, "b", make(t, "a"))
    t.change(at(t, "a"), {"metadata": {"ownerReferences": [owned_by(second)]}})
    show(t, *"ab")
    delete(t, at(t, "a"), "Background")
    t.gone(at(t, "b"))


def case_an_owner_is_known_by_its_uid(t):
    owner = make(t, "owner")
    stale = owned_by(owner) | {
        "uid": t.client.must("POST", t.path("configmaps?dryRun=All"), cm("x"))["metadata"]["uid"]
    }
    t.make("configmaps", cm("stale", ownerReferences=[stale]))
    t.make("configmaps", cm("mixed", ownerReferences=[stale, owned_by(owner)]))
    t.gone(at(t, "stale"))
    await_owners(t, "mixed", 1)
    show(t, "mixed")


def case_an_owner_of_an_unknown_kind_keeps_its_dependent(t):
    owner = {"apiVersion": f"{t.group}/v1", "kind": "Widget", "name": "w", "uid": t.ns}
    t.make("configmaps", cm("child", ownerReferences=[owner]))
    show(t, "child")


def case_an_owner_in_another_namespace_is_absent(t):
    owner = t.client.must("POST", f"{t.second_namespace()}/configmaps", cm("owner"))
    settle(t)
    child = make(t, "child", owner)
    t.gone(at(t, "child"))
    invalid_namespace_event(t, t.ns, child)


def case_a_cluster_scoped_owner(t):
    owner = t.client.must("POST", CLUSTER_ROLES, {"metadata": {"name": t.ns}})
    t.client.must("POST", CLUSTER_ROLES, {"metadata": {"name": f"{t.ns}-2", "ownerReferences": [owned_by(owner)]}})
    make(t, "child", owner)
    show(t, "child")
    delete(t, f"{CLUSTER_ROLES}/{t.ns}", "Background")
    t.gone(at(t, "child"))
    t.gone(f"{CLUSTER_ROLES}/{t.ns}-2")


def case_a_cluster_scoped_object_is_not_collected_for_a_namespaced_owner(t):
    owner = make(t, "owner")
    settle(t)
    child = t.client.must("POST", CLUSTER_ROLES, {"metadata": {"name": t.ns, "ownerReferences": [owned_by(owner)]}})
    invalid_namespace_event(t, "default", child)
    delete(t, at(t, "owner"), "Background")
    settle(t)
    t.call("GET", f"{CLUSTER_ROLES}/{t.ns}", pick=life)


def case_across_built_in_and_custom_kinds(t):
    widgets = t.crd(fields(a=STRING))
    top = t.make("deployments", deployment(container()), APPS)
    middle = t.client.must(
        "POST", widgets, t.widget("", {}, metadata={"name": "w", "ownerReferences": [owned_by(top)]})
    )
    t.make("secrets", secret("leaf", ownerReferences=[owned_by(middle)]))
    t.call("DELETE", t.path("deployments/web", APPS))
    t.gone(t.path("secrets/leaf"))


def case_the_default_policy_depends_on_the_kind(t):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container()]}}
    job = {"template": {"spec": {"containers": [container()], "restartPolicy": "Never"}}}
    for resource, api, spec in ("replicationcontrollers", "v1", {"template": template}), ("jobs", "batch/v1", job):
        t.make(resource, {"metadata": {"name": "a"}, "spec": spec}, api)
        t.call("DELETE", t.path(f"{resource}/a", api), pick=life)
