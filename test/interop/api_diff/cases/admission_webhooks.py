"""Admission webhooks at work: what they are sent, and what their answers do."""

from functools import wraps

from api_diff.cases.admission_objects import MUTATING, VALIDATING, hook, rule
from api_diff.cases.objects import APPS, HOLD, STRING, cm, container, deployment, fields, pod, secret
from api_diff.probe import nothing
from api_diff.webhook import patching, webhook

ALLOW = {"allowed": True}


def with_webhook(case):
    @wraps(case)
    def run(t):
        with webhook() as server:
            try:
                case(t, server)
            finally:
                for path in MUTATING, VALIDATING:
                    t.client.send("DELETE", f"{path}/{t.ns}")

    return run


def register(t, server, path, *hooks):
    """Waits until upstream has noticed."""
    canary = hook(t, "canary", server.serve("canary", lambda _: {}), rule("limitranges"))
    canary["objectSelector"] = {"matchLabels": {"canary": path.rpartition("/")[2]}}
    t.client.must("POST", path, {"metadata": {"name": t.ns}, "webhooks": [*hooks, canary]})
    probe = {"metadata": {"name": "canary", "labels": canary["objectSelector"]["matchLabels"]}}
    t.wait("it is called", lambda: t.client.send("POST", t.path("limitranges?dryRun=All"), probe).code == 400)
    server.take()


def note_reviews(t, server):
    """Upstream also shows its own bookkeeping: who owns a Scale, and the UID that a namespace's delete is for."""
    for name, request in server.take():
        request["options"].pop("preconditions", None)
        if request["kind"]["kind"] == "Scale":
            for side in "object", "oldObject":
                request[side]["metadata"].pop("managedFields", None)
        t.note(f"{name}: {request['operation']} {request['resource']['resource']}", request | {"userInfo": None})


def spy_on(t, server, *rules, **rest):
    for path, name in (MUTATING, "mutating"), (VALIDATING, "validating"):
        register(t, server, path, hook(t, name, server.serve(name, lambda _: ALLOW), *rules, **rest))


def label(key, value="x"):
    return {"op": "add", "path": f"/metadata/labels/{key}", "value": value}


@with_webhook
def case_reviews_of_each_verb(t, server):
    spy_on(t, server, rule("secrets"))
    path = t.path("secrets")
    t.call("POST", f"{path}?dryRun=All&fieldManager=me&fieldValidation=Strict", secret("", generateName="generated-"))
    t.call("POST", path, secret("a", uid="mine", finalizers=HOLD))
    t.call("POST", path, secret("a"))
    t.call("POST", path, secret("not valid"))
    t.call("PUT", f"{path}/a", secret("a", labels={"a": "b"}, finalizers=HOLD))
    t.apply("me", f"{path}/b", secret("b"))
    t.apply("me", f"{path}/b", secret("b", labels={"a": "b"}), force=True)
    t.call("DELETE", f"{path}/a", {"propagationPolicy": "Background", "dryRun": ["All"]})
    t.call("DELETE", f"{path}/a")
    t.patch("merge", f"{path}/a", {"metadata": {"finalizers": None}})
    t.call("DELETE", f"{path}/absent")
    t.call("DELETE", path)
    note_reviews(t, server)


@with_webhook
def case_reviews_of_subresources(t, server):
    name = t.make("deployments", deployment(container()), APPS)["metadata"]["name"]
    spy_on(t, server, rule("pods,bindings,*/scale,*/status,*/binding,*/eviction", operations="CREATE,UPDATE"))
    t.patch("merge", t.path(f"deployments/{name}/scale", APPS), {"spec": {"replicas": 2}})
    t.patch("merge", t.path(f"deployments/{name}/status", APPS), {"status": {"replicas": 2}})
    for name, place in ("a", "pods/a/binding"), ("b", "bindings"):
        t.make("pods", pod(name, automountServiceAccountToken=True))
        t.call("POST", t.path(place), {"metadata": {"name": name}, "target": {"name": "node"}})
    t.call(
        "POST", t.path("pods/a/eviction"), {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "a"}}
    )
    note_reviews(t, server)


@with_webhook
def case_reviews_of_a_namespace(t, server):
    name, labels = f"{t.ns}-2", {"owner": t.ns}
    spy_on(
        t,
        server,
        rule("namespaces", scope="Cluster", operations="CREATE,DELETE"),
        namespaceSelector={"matchLabels": labels},
    )
    t.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
    t.wait(
        "it is called",
        lambda: t.client.send("DELETE", f"/api/v1/namespaces/{name}?dryRun=All") and len(server.calls) > 3,
    )
    note_reviews(t, server)


@with_webhook
def case_equivalent_versions(t, server):
    definition = t.crd_body(fields(a=STRING))
    definition["spec"]["versions"].append(definition["spec"]["versions"][0] | {"name": "v2", "storage": False})
    widgets = t.install(definition)
    rules = rule("horizontalpodautoscalers", versions="v1"), rule("widgets", versions="v2"), rule("events", groups="")
    client = server.serve(
        "equivalent", lambda _: patching({"op": "add", "path": "/metadata/labels", "value": {"a": "b"}})
    )
    exact = hook(t, "exact", server.serve("exact", lambda _: {}), *rules, matchPolicy="Exact")
    register(t, server, MUTATING, hook(t, "equivalent", client, *rules), exact)
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "a", "apiVersion": APPS}, "maxReplicas": 2}
    t.call("POST", t.path("horizontalpodautoscalers", "autoscaling/v2"), {"metadata": {"name": "a"}, "spec": spec})
    t.call("POST", widgets, t.widget("a", {"a": "1"}))
    event = {"metadata": {"name": "a"}, "eventTime": "2030-01-01T00:00:00.000000Z", "regarding": {"namespace": t.ns}}
    words = {"reportingController": "a.b/c", "reportingInstance": "a", "action": "a", "reason": "A", "type": "Normal"}
    t.call("POST", t.path("events", "events.k8s.io/v1"), event | words)
    note_reviews(t, server)


@with_webhook
def case_answers(t, server):
    causes = {"causes": [{"field": "data", "reason": "Odd", "message": "m"}], "retryAfterSeconds": 1}
    answers = {
        "silent": {},
        "coded": {"status": {"code": 418, "reason": "Teapot", "details": causes}},
        "explained": {"status": {"code": 200, "message": "no"}, "warnings": ["a", "", "a", 'b "c"']},
        "warned": ALLOW | {"warnings": ["careful"]},
        "stranger": ALLOW | {"uid": "other"},
        "untyped": patching(label("a")) | {"patchType": None},
        "typed": ALLOW | {"patchType": "JSONPatch"},
        "garbled": patching() | {"patch": "e30="},
        "empty": patching(),
        "unfit": patching({"op": "remove", "path": "/absent"}),
        "mistyped": patching({"op": "add", "path": "/data", "value": 1}),
        "invalid": patching(label("a", "not valid")),
        "unknown": patching({"op": "add", "path": "/extra", "value": 1}),
        "renamed": patching({"op": "replace", "path": "/metadata/name", "value": "other"}),
        "moved": patching({"op": "replace", "path": "/metadata/namespace", "value": "default"}),
        "forged": patching({"op": "add", "path": "/metadata/uid", "value": "mine"}),
        "disowned": patching({"op": "replace", "path": "/metadata/managedFields/0/operation", "value": "x"}),
    }
    client = server.serve("a", lambda request: answers[request["name"]])
    variants = {
        "fail": {},
        "ignore": {"failurePolicy": "Ignore"},
        "beta": {"admissionReviewVersions": ["v9", "v1beta1"]},
    }
    for path, word in (MUTATING, "mutating"), (VALIDATING, "validating"):
        selected = {name: rest | {"objectSelector": {"matchLabels": {word: name}}} for name, rest in variants.items()}
        register(
            t, server, path, *(hook(t, name, client, rule("configmaps"), **rest) for name, rest in selected.items())
        )
        for variant in variants:
            for name in answers:
                t.call("POST", t.path("configmaps?dryRun=All"), cm(name, labels={word: variant}))


@with_webhook
def case_patches_are_defaulted_and_checked(t, server):
    def answer(request):
        if request["operation"] == "DELETE":
            return patching(label("a"))
        if request.get("subResource") == "scale":
            return patching({"op": "add", "path": "/spec/replicas", "value": request["object"]["spec"]["replicas"] - 2})
        if request["kind"]["kind"] == "Pod":
            return patching({"op": "add", "path": "/spec/containers/-", "value": container("sidecar")})
        return patching({"op": "add", "path": "/metadata/uid", "value": "mine"})

    name = t.make("deployments", deployment(container()), APPS)["metadata"]["name"]
    register(t, server, MUTATING, hook(t, "a", server.serve("a", answer), rule("pods,deployments/*")))
    t.call("POST", t.path("pods"), pod("a", automountServiceAccountToken=True))
    path = t.path(f"deployments/{name}", APPS)
    for replicas in 7, 1:
        t.patch("merge", f"{path}/scale", {"spec": {"replicas": replicas}})
    t.patch("merge", path, {"spec": {"paused": True}})
    t.call("DELETE", path)


@with_webhook
def case_order_and_reinvocation(t, server):
    def marking(name, **rest):
        return hook(t, name, server.serve(name, lambda _: patching(label(name))), rule("secrets"), **rest)

    again, after_b = {"reinvocationPolicy": "IfNeeded"}, {"objectSelector": {"matchLabels": {"b": "x"}}}
    hooks = marking("early", **after_b, **again), marking("a", **again), marking("b"), marking("c", **after_b, **again)
    register(t, server, MUTATING, *hooks)
    for labels in ["z"], ["b", "c"], ["a", "b", "c", "early"]:
        t.call("POST", t.path("secrets?dryRun=All"), secret("a", labels=dict.fromkeys(labels, "x")))
        t.note("calls", [name for name, _ in server.take()])


@with_webhook
def case_match_conditions(t, server):
    sources = "object.metadata.labels.a == 'x'", "object.metadata.labels.b == 'x'"
    conditions = [{"name": f"c{index}", "expression": source} for index, source in enumerate(sources)]
    client = server.serve("a", lambda _: {})
    lenient = hook(t, "lenient", client, rule("secrets"), matchConditions=conditions, failurePolicy="Ignore")
    register(t, server, VALIDATING, hook(t, "strict", client, rule("configmaps"), matchConditions=conditions), lenient)
    for labels in {}, {"a": "x"}, {"b": "y"}, {"a": "x", "b": "x"}:
        t.call("POST", t.path("configmaps?dryRun=All"), cm("a", labels=labels), pick=nothing)
        t.call("POST", t.path("secrets?dryRun=All"), secret("a", labels=labels), pick=nothing)
