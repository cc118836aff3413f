"""Quotas on numbers of objects."""

from api_diff.cases.objects import APPS, HOLD, STRING, TABLE, cm, container, deployment, fields, pod, secret, service
from api_diff.probe import for_each, nothing

COUNTED = {
    "count/secrets": ("secrets", "v1", {}),
    "secrets": ("secrets", "v1", {}),
    "pods": ("pods", "v1", pod("")),
    "count/pods": ("pods", "v1", pod("")),
    "services": ("services", "v1", service("")),
    "count/deployments.apps": ("deployments", APPS, deployment(container())),
    "count/leases.coordination.k8s.io": ("leases", "coordination.k8s.io/v1", {}),
}


def status(t, name="q"):
    return t.read(t.path(f"resourcequotas/{name}"))["status"]


def await_usage(t, resource, amount, name="q"):
    def reached():
        found = status(t, name)
        return found.get("used", {}).get(resource) == amount and found

    # Upstream's controller can briefly undo a charge, so a second read might differ.
    t.note("status", t.wait(f"{amount} {resource} are in use", reached))


def refused(t, collection, body):
    """Records a refusal with its text. A dry run goes first, since upstream reads quotas from a lagging cache."""
    t.wait("the quota binds", lambda: t.client.send("POST", f"{collection}?dryRun=All", body).code == 403)
    t.note("message", t.call("POST", collection, body)["message"])


def admitted(t, collection, body):
    t.wait("the quota has room", lambda: t.client.send("POST", collection, body).code == 201)


@for_each(COUNTED)
def case_fills_and_frees(counted, t):
    resource, api, body = COUNTED[counted]
    collection = t.path(resource, api)
    t.client.create_quota(t.ns, {counted: "2"})
    for name in "ab":
        admitted(t, collection, body | {"metadata": {"name": name}})
    await_usage(t, counted, "2")
    refused(t, collection, body | {"metadata": {"name": "c"}})
    t.patch("merge", f"{collection}/a", {"metadata": {"labels": {"updates": "pass"}}}, pick=nothing)
    t.client.must("DELETE", f"{collection}/a")
    await_usage(t, counted, "1")
    admitted(t, collection, body | {"metadata": {"name": "c"}})


def case_what_exists_is_counted(t):
    t.make("configmaps", cm("a"))
    t.client.create_quota(t.ns, {"configmaps": "1", "count/serviceaccounts": "5", "resourcequotas": "3"})
    await_usage(t, "resourcequotas", "1")
    t.call("GET", t.path("resourcequotas?includeObject=None"), headers=TABLE)
    refused(t, t.path("configmaps"), cm("b"))
    t.apply("one", t.path("configmaps/b"), cm("b"))
    t.call("POST", t.path("configmaps"), cm("Bad_Name"))
    t.call("POST", f"{t.second_namespace()}/configmaps", cm("b"))


def case_a_message_names_every_exceeded_resource(t):
    t.client.create_quota(t.ns, {"secrets": "0", "count/secrets": "0", "pods": "0"})
    refused(t, t.path("secrets"), secret("a"))


def case_every_quota_is_charged(t):
    for name, limit in ("loose", "1k"), ("tight", "1"):
        t.client.create_quota(t.ns, {"count/secrets": limit}, name)
    admitted(t, t.path("secrets"), secret("a"))
    for name in "loose", "tight":
        await_usage(t, "count/secrets", "1", name)
    refused(t, t.path("secrets"), secret("b"))


def case_a_quota_changes_and_goes(t):
    t.client.create_quota(t.ns, {"secrets": "0"})
    t.change(t.path("resourcequotas/q"), {"spec": {"hard": {"secrets": None, "count/secrets": "1"}}})
    await_usage(t, "count/secrets", "0")
    admitted(t, t.path("secrets"), secret("a"))
    refused(t, t.path("secrets"), secret("b"))
    t.client.must("DELETE", t.path("resourcequotas/q"))
    admitted(t, t.path("secrets"), secret("b"))


def case_a_terminating_object_still_counts(t):
    t.make("secrets", secret("a", finalizers=HOLD))
    t.client.must("DELETE", t.path("secrets/a"))
    t.client.create_quota(t.ns, {"secrets": "1"})
    await_usage(t, "secrets", "1")
    t.release(t.path("secrets/a"))
    await_usage(t, "secrets", "0")


def case_an_unknown_kind_has_no_usage(t):
    t.client.create_quota(t.ns, {"secrets": "1", "count/things.unknown.example.com": "1"})
    await_usage(t, "secrets", "0")


def case_a_custom_kind(t):
    collection, counted = t.crd(fields(a=STRING)), f"count/widgets.{t.group}"
    t.client.must("POST", collection, t.widget("a", {}))
    t.make("resourcequotas", {"metadata": {"name": "q"}, "spec": {"hard": {counted: "1"}}})
    await_usage(t, counted, "1")
    refused(t, collection, t.widget("b", {}))


def case_bad_limits(t):
    for hard in {"secrets": "-1"}, {"secrets": "1.5"}, {"secrets": "many"}, {"widgets": "1"}, {"bad name/x": "1"}:
        t.call("POST", t.path("resourcequotas?dryRun=All"), {"metadata": {"name": "q"}, "spec": {"hard": hard}})
