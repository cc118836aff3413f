"""DELETE and its options, finalizers, and delete-collection."""

from api_diff.cases.objects import ABSENT_UID, APPS, HOLD, cm, container, deployment, life, names, secret, version_of
from api_diff.probe import for_each

POLICIES = "Background", "Foreground", "Orphan"


def case_preconditions(t):
    path = t.path("configmaps/a")
    made = t.make("configmaps", cm("a"))["metadata"]
    right = {"uid": made["uid"], "resourceVersion": made["resourceVersion"]}
    for wrong in {"uid": ABSENT_UID}, {"resourceVersion": "1"}, {"uid": ""}:
        t.call("DELETE", path, {"preconditions": right | wrong})
    t.call("DELETE", path, {"preconditions": right})
    t.call("DELETE", path, {"preconditions": right})


def case_options_in_the_body(t):
    for number, options in enumerate(
        (
            {},
            {"kind": "DeleteOptions", "apiVersion": "v1"},
            {"kind": "DeleteOptions", "apiVersion": "meta.k8s.io/v1"},
            {"kind": "DeleteOptions", "apiVersion": "apps/v1"},
            {"kind": "ConfigMap", "apiVersion": "v1"},
            {"unknown": 1},
            {"gracePeriodSeconds": 30},
            {"gracePeriodSeconds": -1},
            {"gracePeriodSeconds": "soon"},
            {"propagationPolicy": "Sideways"},
            {"propagationPolicy": ""},
            {"orphanDependents": True},
            {"orphanDependents": False},
            {"orphanDependents": True, "propagationPolicy": "Orphan"},
            {"dryRun": ["Some"]},
            b"{",
        )
    ):
        t.make("configmaps", cm(f"c{number}"))
        t.call("DELETE", t.path(f"configmaps/c{number}"), options, pick=life)


def case_options_in_the_query(t):
    policies = (f"propagationPolicy={policy}" for policy in (*POLICIES, "Sideways"))
    others = "gracePeriodSeconds=5", "gracePeriodSeconds=soon", "orphanDependents=true", "dryRun=Some"
    for number, query in enumerate((*policies, *others)):
        t.make("configmaps", cm(f"c{number}"))
        t.call("DELETE", t.path(f"configmaps/c{number}?{query}"), pick=life)


def case_a_body_hides_the_query(t):
    t.make("configmaps", cm("a"))
    t.call("DELETE", t.path("configmaps/a?propagationPolicy=Foreground"), {"gracePeriodSeconds": 0}, pick=life)


def case_dry_run(t):
    for name, finalizers in ("free", []), ("held", HOLD):
        path = t.path(f"secrets/{name}")
        t.make("secrets", secret(name, finalizers=finalizers))
        t.call("DELETE", f"{path}?dryRun=All")
        for policy in POLICIES:
            t.call("DELETE", path, {"dryRun": ["All"], "propagationPolicy": policy})
    t.call("DELETE", t.path("secrets?dryRun=All"), pick=names)
    t.call("DELETE", t.path("secrets"), {"dryRun": ["All"]}, pick=names)
    t.call("DELETE", t.path("secrets/absent?dryRun=All"))
    t.call("GET", t.path("secrets"))


@for_each(("update", "merge", "apply"))
def case_removing_the_last_finalizer_deletes(how, t):
    path = t.path("configmaps/a")
    t.apply("one", path, cm("a", finalizers=HOLD))
    t.call("DELETE", path)
    if how == "update":
        t.call("PUT", path, cm("a"))
    else:
        t.patch(how, f"{path}?fieldManager=one", cm("a", finalizers=[]))
    t.call("GET", path)


def case_a_terminating_object(t):
    path = t.path("configmaps/a")
    t.make("configmaps", cm("a", finalizers=HOLD))
    first, second = t.call("DELETE", path), t.call("DELETE", path)
    t.note("a second delete changes nothing", version_of(first) == version_of(second))
    t.call("DELETE", path, {"preconditions": {"uid": ABSENT_UID}})
    t.call("POST", t.path("configmaps"), cm("a"))
    for meta in {"finalizers": [*HOLD, "example.com/more"]}, {"deletionTimestamp": None}, {"labels": {"l": "1"}}:
        t.patch("merge", path, {"metadata": meta})
    t.patch("merge", f"{path}?dryRun=All", {"metadata": {"finalizers": None}})
    t.call("GET", path)


def case_deletion_raises_the_generation(t):
    t.make("deployments", deployment(container()) | {"metadata": {"name": "web", "finalizers": HOLD}}, APPS)
    for _ in range(2):
        t.call("DELETE", t.path("deployments/web", APPS), pick=life)


def case_a_policy_replaces_the_collectors_finalizer(t):
    for before in "orphan", "foregroundDeletion":
        for policy in *POLICIES, None:
            name = f"{before}-{policy}".lower()
            t.make("configmaps", cm(name, finalizers=[before, *HOLD]))
            reply = t.client.must("DELETE", t.path(f"configmaps/{name}"), {"propagationPolicy": policy})
            t.note(name, sorted(reply["metadata"]["finalizers"]))


def case_a_collection(t):
    for number in range(6):
        t.make("secrets", secret(f"s{number}", labels={"odd": str(number % 2)}, finalizers=HOLD * (number == 1)))
    for query in "labelSelector=odd=1", "labelSelector=absent", "fieldSelector=metadata.name=s0", "labelSelector=a+b":
        t.call("DELETE", t.path(f"secrets?{query}"))
    t.call("DELETE", t.path("secrets?fieldSelector=unknown=1"))
    t.call("DELETE", t.path("secrets"), {"propagationPolicy": "Sideways"})
    t.call("DELETE", t.path("secrets"), {"preconditions": {"uid": ABSENT_UID}})
    t.call("DELETE", t.path("secrets"), pick=names)
    t.call("GET", t.path("secrets"))


def case_collections_that_cannot_be_deleted(t):
    nothing_matches = f"?labelSelector={t.ns}"
    t.call("DELETE", f"/api/v1/secrets{nothing_matches}")
    t.call("DELETE", f"/api/v1/namespaces{nothing_matches}")
