"""Objects of a custom kind."""

from api_diff.cases.objects import HOLD, INTEGER, METADATA_LIST, STRING, TABLE, fields, with_meta

SUBRESOURCES = {"status": {}, "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.n"}}


def case_pruning_defaults_and_validation(t):
    schema = fields(
        size=INTEGER | {"minimum": 1, "default": 3},
        mode=STRING | {"enum": ["a", "b"]},
        port={"x-kubernetes-int-or-string": True},
        note=STRING | {"nullable": True},
        tags={"type": "array", "items": STRING, "x-kubernetes-list-type": "set"},
    )
    path = t.crd(schema | {"required": ["mode"]})
    t.call("POST", path, t.widget("a", {"mode": "a", "extra": 1, "size": None, "note": None, "port": "http"}))
    t.call("POST", path, t.widget("b", {"size": 0, "port": 1.5}))
    t.call("POST", path, t.widget("c", {"mode": "c", "tags": ["x", "x"]}))


def case_cel_rules(t):
    rules = [
        {"rule": "self.low <= self.high", "message": "low is above high", "fieldPath": ".low"},
        {"rule": "!has(self.cpu) || quantity(self.cpu).isLessThan(quantity('2'))"},
    ]
    fixed = STRING | {"x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
    schema = fields(low=INTEGER, high=INTEGER, cpu=STRING | {"maxLength": 20}, id=fixed)
    path = t.crd(schema | {"x-kubernetes-validations": rules})
    t.call("POST", path, t.widget("a", {"low": 2, "high": 1}))
    t.call("POST", path, t.widget("a", {"low": 1, "high": 2, "cpu": "2500m"}))
    t.call("POST", path, t.widget("a", {"low": 1, "high": 2, "cpu": "500m", "id": "x"}))
    t.patch("merge", f"{path}/a", {"spec": {"id": "y"}})


def case_the_verbs(t):
    path = t.crd(fields(a=STRING))
    made = t.call("POST", path, t.widget("a", {}))
    t.call("PUT", f"{path}/a", t.widget("a", {"a": "no version"}))
    t.call("PUT", f"{path}/a", made | {"spec": {"a": "1"}})
    t.call("PUT", f"{path}/absent", with_meta(t.widget("absent", {}), resourceVersion="1"))
    t.patch("strategic", f"{path}/a", {"spec": {"a": "2"}})
    t.patch("merge", f"{path}/a", {"status": {"counts": "toward the generation"}})
    for subresource in "status", "scale":
        t.call("GET", f"{path}/a/{subresource}")
    for headers in None, TABLE, METADATA_LIST, {"Accept": "application/vnd.kubernetes.protobuf, application/json"}:
        t.call("GET", path, headers=headers)
    t.call("GET", f"{path}?fieldSelector=spec.a=1")
    t.call("POST", path, with_meta(t.widget("held", {}), finalizers=HOLD))
    t.call("DELETE", f"{path}/held")
    t.call("DELETE", f"{path}/a")
    t.call("DELETE", path)


def case_type_fields_and_metadata_are_checked(t):
    path, good = t.crd(fields(a=STRING)), t.widget("a", {})
    without = [{key: value for key, value in good.items() if key != dropped} for dropped in good]
    t.code("POST", f"{path}?dryRun=All", good | {"apiVersion": f"{t.group}/v2"})
    wrong = good | {"kind": "Gadget"}, with_meta(good, labels={"l": 1})
    for body in *without, *wrong, with_meta(good, name="Bad_Name"), with_meta(good, unknown=1):
        t.call("POST", f"{path}?dryRun=All", body)


def case_subresources_and_columns(t):
    ready = {"name": "Ready", "type": "string", "jsonPath": '.status.conditions[?(@.type=="Ready")].status'}
    path = t.crd(
        fields(replicas=INTEGER, color=STRING),
        selectableFields=[{"jsonPath": ".spec.color"}],
        subresources=SUBRESOURCES,
        additionalPrinterColumns=[ready, {"name": "N", "type": "integer", "jsonPath": ".status.n", "priority": 1}],
    )
    t.call("POST", path, t.widget("a", {"replicas": 1, "color": "red"}, status={"n": 9}))
    t.call("GET", path, headers=TABLE)
    t.patch("merge", f"{path}/a/status", {"status": {"n": 1, "conditions": [{"type": "Ready", "status": "True"}]}})
    t.patch("merge", f"{path}/a", {"status": {"n": 2}})
    scale = t.patch("merge", f"{path}/a/scale", {"spec": {"replicas": 4}})
    for replicas in -1, 5, 6:
        t.call("PUT", f"{path}/a/scale", scale | {"spec": {"replicas": replicas}})
    for color in "red", "blue":
        t.call("GET", f"{path}?fieldSelector=spec.color={color}", headers=TABLE)


def case_a_cluster_scoped_kind(t):
    definition = t.crd_body(fields(a=STRING))
    definition["spec"]["scope"] = "Cluster"
    path = t.install(definition)
    t.call("POST", path, with_meta(t.widget("a", {}), namespace="ignored"))
    t.call("GET", path)
    t.code("GET", t.path("widgets", f"{t.group}/v1"))
