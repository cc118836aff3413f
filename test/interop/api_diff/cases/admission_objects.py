"""The configurations of admission, and what the cases about them share."""

from api_diff.cases.objects import TABLE

API = "/apis/admissionregistration.k8s.io/v1"
MUTATING, VALIDATING = f"{API}/mutatingwebhookconfigurations", f"{API}/validatingwebhookconfigurations"
POLICIES, BINDINGS = f"{API}/validatingadmissionpolicies", f"{API}/validatingadmissionpolicybindings"
NOWHERE = {"url": "https://127.0.0.1:1/"}


def rule(resources, groups="*", versions="*", operations="*", **rest):
    """Only a namespace's selector keeps a rule from the other cases, so a wide one must stay within it."""
    rest = {"scope": "Namespaced"} | rest if "*" in resources else rest
    lists = {"resources": resources, "apiGroups": groups, "apiVersions": versions, "operations": operations}
    return {name: words.split(",") for name, words in lists.items()} | rest


def own_namespace(t):
    return {"matchLabels": {"kubernetes.io/metadata.name": t.ns}}


def hook(t, name, client, *rules, **rest):
    fixed = {"sideEffects": "None", "admissionReviewVersions": ["v1"], "namespaceSelector": own_namespace(t)}
    return {"name": f"{name}.example.com", "clientConfig": client, "rules": rules, **fixed, **rest}


def policy(t, *validations, rules=None, name="", **spec):
    rules = rules or [rule("secrets")]
    constraints = {"matchConstraints": {"resourceRules": rules, "namespaceSelector": own_namespace(t)}}
    checks = [{"expression": it} if isinstance(it, str) else it for it in validations]
    return {"metadata": {"name": t.ns + name}, "spec": constraints | {"validations": checks} | spec}


def binding(t, name="", **spec):
    spec = {"policyName": t.ns + name, "validationActions": ["Deny"]} | spec
    return {"metadata": {"name": t.ns + name}, "spec": spec}


def without_status(body):
    """The reference runs no controller that checks policies' types."""
    return {name: part for name, part in body.items() if name != "status"}


def cells(table):
    return [[column["name"] for column in table["columnDefinitions"]], table["rows"][0]["cells"]]


def case_webhook_configurations(t):
    for path in MUTATING, VALIDATING:
        own = f"{path}/{t.ns}"
        made = t.call("POST", path, {"metadata": {"name": t.ns}, "webhooks": [hook(t, "a", NOWHERE, rule("none"))]})
        t.call("GET", own, headers=TABLE, pick=cells)
        t.call("PUT", own, made | {"metadata": {"name": t.ns}})
        t.patch("strategic", own, {"webhooks": [{"name": "a.example.com", "timeoutSeconds": 3}]})
        t.patch("merge", own, {"metadata": {"labels": {"a": "b"}}})
        t.call("DELETE", own)


def case_bad_webhooks(t):
    conditions = [{"name": "a", "expression": it} for it in ("1", " ", "params.a == 1", "variables.a", "request.x")]
    for change in [
        {"name": "two.labels", "sideEffects": None, "admissionReviewVersions": None, "clientConfig": {}},
        {"name": "A_", "sideEffects": "Some", "admissionReviewVersions": ["v2", "v2", "V"], "timeoutSeconds": 31},
        {"name": "", "failurePolicy": "", "matchPolicy": "x", "reinvocationPolicy": "x", "timeoutSeconds": 0},
        {"clientConfig": {"url": "http://u@h/?q#f"}, "objectSelector": {"matchLabels": {"-": "-"}}},
        {"clientConfig": {"service": {"name": "a", "path": "x//", "port": 0}}},
        {"rules": [{}, rule("*,a", "*,a", "*,", "*,GET", scope="x"), rule("a/*,a/b,*/c,d/c,*/*,")]},
        {"matchConditions": [*conditions, {"name": "-", "expression": "true"}, {"expression": "true"}]},
    ]:
        webhooks = [hook(t, "a", NOWHERE) | change]
        t.call("POST", f"{MUTATING}?dryRun=All", {"metadata": {"name": t.ns}, "webhooks": webhooks})
    t.call("POST", VALIDATING, {"metadata": {"name": t.ns}, "webhooks": [hook(t, "a", NOWHERE)] * 2})


def case_policies_and_bindings(t):
    params, own = {"apiVersion": "v1", "kind": "ConfigMap"}, f"{POLICIES}/{t.ns}"
    t.call("POST", POLICIES, policy(t, "true", paramKind=params), pick=without_status)
    t.call("GET", own, headers=TABLE, pick=cells)
    t.patch("merge", own, {"spec": {"failurePolicy": "Ignore"}}, without_status)
    t.patch("merge", f"{own}/status", {"status": {"conditions": [{"type": "A"}]}})
    selector = {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "In", "values": ["d", "e"]}]}
    for name, ref in enumerate([{"name": "p"}, {"name": "p", "namespace": "n"}, {"selector": selector}]):
        ref |= {"parameterNotFoundAction": "Allow"}
        t.call("POST", BINDINGS, binding(t, str(name), paramRef=ref, matchResources={"resourceRules": [rule("a")]}))
        t.call("GET", f"{BINDINGS}/{t.ns}{name}", headers=TABLE, pick=cells)


def case_bad_policies(t):
    variables = [{"name": "a", "expression": "variables.b"}, {"name": "b", "expression": "1"}, {"name": "if"}, {}]
    annotations = [{"key": "a", "valueExpression": "1"}, {"key": "a", "valueExpression": "null"}, {"key": "-"}]
    for body in [
        {"metadata": {"name": t.ns}},
        policy(t, matchConstraints={}, failurePolicy="x", paramKind={}),
        policy(t, "true", paramKind={"apiVersion": "A/V", "kind": "a.b"}),
        policy(t, "true", paramKind={"apiVersion": "a/b/c", "kind": "K"}, rules=[rule("a", resourceNames=["/", "/"])]),
        policy(t, "", "1 +", "object.a", "params.a == 1", "namespaceObject.spec.a == 1", "request.name == 1"),
        policy(t, {"expression": "true", "message": "a\nb", "messageExpression": "1", "reason": "Unauthorized"}),
        policy(t, {"expression": "true", "message": " ", "messageExpression": "string(authorizer)"}),
        policy(t, "variables.b == 'a'", "variables.c == 1", variables=variables),
        policy(t, auditAnnotations=annotations),
    ]:
        t.call("POST", POLICIES, body)
    for spec in [
        {"policyName": "", "validationActions": [], "paramRef": {}},
        {"policyName": "A", "validationActions": ["Deny", "Warn", "Deny", "x"]},
        {"paramRef": {"name": "/", "selector": {}, "parameterNotFoundAction": "x"}},
    ]:
        t.call("POST", BINDINGS, binding(t, **spec))
