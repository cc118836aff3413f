"""ValidatingAdmissionPolicies at work."""

from api_diff.cases.admission_objects import BINDINGS, POLICIES, binding, policy, rule
from api_diff.cases.objects import APPS, cm, container, deployment, secret
from api_diff.probe import for_each, nothing


def enforce(t, the_policy, *bindings):
    """Upstream takes a moment, and by the time a later policy binds, so do the earlier ones."""
    canary = policy(t, "false", rules=[rule("serviceaccounts", resourceNames=["canary"])], name="z")
    for path, body in [(POLICIES, the_policy), *((BINDINGS, it) for it in bindings or [binding(t)])]:
        t.client.must("POST", path, body)
    t.client.must("POST", POLICIES, canary)
    t.client.must("POST", BINDINGS, binding(t, "z"))
    probe = "POST", t.path("serviceaccounts?dryRun=All"), {"metadata": {"name": "canary"}}
    t.wait("the policy binds", lambda: t.client.send(*probe).code == 422)


def only_for(name, test="false", **rest):
    return {"expression": f"object.metadata.name != '{name}' || ({test})", **rest}


def case_messages_and_reasons(t):
    checks = {
        "plain": {},
        "fixed": {"message": " no ", "reason": "Forbidden"},
        "computed": {"messageExpression": "'no ' + variables.name", "reason": "RequestEntityTooLarge"},
        "broken": {"messageExpression": "string(object.absent)", "message": "fallback"},
        "lines": {"messageExpression": "'a\\nb'"},
        "failing": {"test": "object.absent == 1"},
        "variable": {"test": "variables.absent == 1"},
        "costly": {"test": "variables.all.all(a, variables.all.all(b, variables.all.all(c, a == b)))"},
    }
    sources = {"name": "object.metadata.name", "absent": "object.absent", "all": str([0] * 200)}
    variables = [{"name": name, "expression": source} for name, source in sources.items()]
    enforce(t, policy(t, *(only_for(name, **rest) for name, rest in checks.items()), variables=variables))
    for name in [*checks, "fine"]:
        t.call("POST", t.path("secrets"), secret(name))


def case_what_expressions_see(t):
    facts = [
        "request.operation", "request.?name", "request.?namespace", "request.?subResource", "request.dryRun",
        "request.kind.kind", "request.resource.resource", "request.options.kind", "request.options.?fieldManager",
        "object == null", "oldObject == null", "object.?metadata.uid.hasValue()", "oldObject.?spec.replicas",
        "object.?spec.replicas", "namespaceObject.metadata.name", "variables.may",
    ]  # fmt: skip
    shown = [f"[{it}{'.orValue(dyn(0))' if '?' in it and '(' not in it else ''}]" for it in facts]
    checks = [{"expression": "false", "messageExpression": f"'{n}: %s'.format({it})"} for n, it in enumerate(shown)]
    may = [{"name": "may", "expression": "true"}]
    checks.append({"expression": "!authorizer.requestResource.check('get').allowed()"})
    checks.append(
        {"expression": "authorizer.serviceAccount('a', 'b').group('').resource('pods').check('get').allowed()"}
    )
    enforce(t, policy(t, *checks, rules=[rule("deployments/*")], variables=may), binding(t, validationActions=["Warn"]))
    path = t.path("deployments", APPS)
    name = t.call("POST", f"{path}?fieldManager=me", deployment(container()), pick=nothing)["metadata"]["name"]
    t.patch("merge", f"{path}/{name}/scale?dryRun=All", {"spec": {"replicas": 3}}, nothing)
    t.patch("merge", f"{path}/{name}/status", {"status": {"replicas": 3}}, nothing)
    t.call("DELETE", path, pick=nothing)


@for_each(["Fail", "Ignore"])
def case_failures(failure_policy, t):
    conditions = {"a": "object.metadata.name != 'skipped'", "b": "object.metadata.labels.a != 'other'"}
    spec = {
        "failurePolicy": failure_policy,
        "matchConditions": [{"name": name, "expression": source} for name, source in conditions.items()],
        "auditAnnotations": [{"key": "a", "valueExpression": "string(object.metadata.labels.b)"}],
    }
    enforce(t, policy(t, only_for("failing", "object.absent == 1"), only_for("denied"), **spec))
    for name, labels in ("skipped", ""), ("unlabelled", ""), ("failing", "ab"), ("denied", "ab"), ("noted", "a"):
        t.call("POST", t.path("secrets"), secret(name, labels=dict.fromkeys(labels, "x")))


def case_parameters(t):
    for name, most in ("small", "1"), ("large", "5"):
        t.make("configmaps", cm(name, {"most": most}, labels={"limit": "yes"}))
    check = {
        "expression": "size(object.metadata.name) <= int(params.data.most)",
        "messageExpression": "params.kind + ' ' + params.metadata.name",
    }
    references = {
        "named": {"name": "large"},
        "selected": {"selector": {"matchLabels": {"limit": "yes"}}},
        "absent": {"name": "absent"},
        "optional": {"name": "absent", "parameterNotFoundAction": "Allow"},
        "elsewhere": {"name": "large", "namespace": "default"},
        "none": None,
    }
    bindings = [
        binding(
            t,
            name,
            policyName=t.ns,
            paramRef=reference and {"parameterNotFoundAction": "Deny"} | reference,
            matchResources={"objectSelector": {"matchLabels": {"use": name}}},
        )
        for name, reference in references.items()
    ]
    enforce(t, policy(t, check, paramKind={"apiVersion": "v1", "kind": "ConfigMap"}), *bindings)
    path = t.path("secrets?dryRun=All")
    t.wait(
        "the parameters are read", lambda: t.client.send("POST", path, secret("a", labels={"use": "named"})).code == 201
    )
    for use in references:
        for name in "a", "abc":
            t.call("POST", path, secret(name, labels={"use": use}))
    t.change(t.path("configmaps/large"), {"data": {"most": "2"}})
    t.wait("the change binds", lambda: t.client.send("POST", path, secret("abc", labels={"use": "named"})).code == 422)


def case_an_unknown_kind_of_parameters(t):
    enforce(t, policy(t, "true", paramKind={"apiVersion": f"{t.group}/v1", "kind": "Absent"}))
    t.call("POST", t.path("secrets"), secret("a"))


def case_names_and_exclusions(t):
    resources = {"excludeResourceRules": [rule("*", resourceNames=["b"])]}
    rules = [
        rule("secrets", resourceNames=["a", "b"]),
        rule("configmaps", scope="Cluster"),
        rule("*", operations="DELETE"),
    ]
    enforce(t, policy(t, "false", rules=rules), binding(t, matchResources=resources))
    for name in "abc":
        t.call("POST", t.path("secrets"), secret(name))
    t.call("POST", t.path("configmaps"), cm("a"))
    for path in "secrets/b", "secrets/c", "secrets/absent", "secrets":
        t.call("DELETE", t.path(path))
