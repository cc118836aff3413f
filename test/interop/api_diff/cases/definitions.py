"""The life of a CustomResourceDefinition."""

from api_diff.cases.objects import HOLD, INTEGER, STRING, TABLE, conditions, fields, life, with_meta
from api_diff.probe import nothing
from harness.client import CRDS, widget_crd

SCHEMA = fields(a=STRING)


def summary(body):
    return life(body) | {"spec": body["spec"], "status": body["status"] | {"conditions": conditions(body)}}


def await_condition(t, path, condition, status):
    t.wait(f"{condition} is {status}", lambda: conditions(t.read(path)).get(condition, "-")[0] == status)
    t.call("GET", path, pick=summary)


def edit_version(t, index, key, value):
    t.patch("json", t.definition, [{"op": "add", "path": f"/spec/versions/{index}/{key}", "value": value}], nothing)


def with_versions(t, *others):
    definition = t.crd_body(SCHEMA)
    versions = definition["spec"]["versions"]
    versions += [versions[0] | {"storage": False} | other for other in others]
    return definition


def case_it_is_defaulted_and_established(t):
    t.call("POST", CRDS, t.crd_body(SCHEMA), pick=lambda body: body["spec"])
    await_condition(t, t.definition, "Established", "True")
    t.call("GET", f"{t.definition}?includeObject=None", headers=TABLE)


def case_bad_schemas(t):
    for schema in (
        {"properties": {"a": STRING}},
        fields(a={"type": "array"}),
        fields(a=INTEGER | {"default": "x"}),
        fields(a=STRING | {"pattern": "("}),
        fields(a=INTEGER | {"x-kubernetes-validations": [{"rule": "self >"}]}),
    ):
        t.call("POST", CRDS, widget_crd(t.group, schema))


def case_bad_names_and_versions(t):
    good = t.crd_body(SCHEMA)
    specs = {"scope": "Global"}, {"versions": []}, {"group": "nodot"}, {"names": {"plural": "widgets"}}
    for body in (
        with_meta(good, name=f"other.{t.group}"),
        *(good | {"spec": good["spec"] | spec} for spec in specs),
        with_versions(t, {"name": "v1"}),
        with_versions(t, {"name": "v2", "storage": True}),
        with_versions(t, {"name": "V_2"}),
        widget_crd(f"{t.ns}.k8s.io", SCHEMA),
    ):
        t.call("POST", f"{CRDS}?dryRun=All", body)


def case_a_dry_run_serves_nothing(t):
    t.call("POST", f"{CRDS}?dryRun=All", t.crd_body(SCHEMA), pick=nothing)
    t.code("GET", t.path("widgets", f"{t.group}/v1"))


def case_what_is_fixed_once_established(t):
    t.crd(SCHEMA)
    for spec in {"scope": "Cluster"}, {"names": {"kind": "Gadget"}}, {"names": {"plural": "gadgets"}}:
        t.patch("merge", t.definition, {"spec": spec})


def case_versions_are_views_of_one_object(t):
    second = {"name": "v2", "schema": {"openAPIV3Schema": fields(spec=fields(a=STRING, b=STRING))}}
    path = t.install(with_versions(t, second, {"name": "v3", "served": False}))
    newer = t.path("widgets", f"{t.group}/v2")
    version = t.version(path)
    t.call("POST", newer, t.widget("a", {"a": "1", "b": "not stored"}, apiVersion=f"{t.group}/v2"))
    t.call("GET", f"{path}/a")
    t.patch("merge", f"{path}/a", {"spec": {"a": "2"}})
    t.apply("one", f"{newer}/a", t.widget("a", {"a": "3"}, apiVersion=f"{t.group}/v2"))
    t.call("GET", newer)
    t.note("watch", list(t.client.watch(f"{newer}?watch=1&timeoutSeconds=2&resourceVersion={version}")))
    t.code("GET", t.path("widgets", f"{t.group}/v3"))


def case_a_stored_version_cannot_be_dropped(t):
    definition = with_versions(t, {"name": "v2"})
    t.install(definition)
    old, new = (version | {"storage": not version["storage"]} for version in definition["spec"]["versions"])
    t.patch("merge", t.definition, {"spec": {"versions": [old, new]}}, lambda body: body["status"]["storedVersions"])
    t.patch("merge", t.definition, {"spec": {"versions": [new]}})
    for stored in ["v1"], ["v2"]:
        t.patch("merge", f"{t.definition}/status", {"status": {"storedVersions": stored}}, nothing)
    t.patch("merge", t.definition, {"spec": {"versions": [new]}}, nothing)
    t.gone(t.path("widgets", f"{t.group}/v1"))


def case_deprecated_versions_warn(t):
    custom = {"name": "v1alpha1", "deprecated": True, "deprecationWarning": 'use "v1"'}
    t.install(with_versions(t, {"name": "v1beta1", "deprecated": True}, custom))
    for version in "v1", "v1beta1", "v1alpha1":
        t.note(version, t.client.send("GET", t.path("widgets", f"{t.group}/{version}")).warnings)


def case_a_new_default_shows_on_old_objects(t):
    path = t.crd(SCHEMA)
    t.client.must("POST", path, t.widget("a", {"a": "pruned later"}))
    edit_version(t, 0, "schema", {"openAPIV3Schema": fields(spec=fields(size=INTEGER | {"default": 3}))})
    t.wait("the default shows", lambda: "size" in t.read(f"{path}/a")["spec"])
    t.call("GET", f"{path}/a")
    t.call("GET", path)


def case_a_stricter_schema_spares_unchanged_fields(t):
    path = t.crd(fields(a=STRING, b=STRING))
    t.client.must("POST", path, t.widget("a", {"a": "too long"}))
    edit_version(t, 0, "schema", {"openAPIV3Schema": fields(spec=fields(a=STRING | {"maxLength": 2}, b=STRING))})
    t.wait("it binds", lambda: t.client.send("POST", f"{path}?dryRun=All", t.widget("b", {"a": "long"})).code == 422)
    t.patch("merge", f"{path}/a", {"spec": {"b": "1"}})
    t.patch("merge", f"{path}/a", {"spec": {"a": "still too long"}})


def case_a_name_in_use_waits_its_turn(t):
    t.crd(SCHEMA)
    rival, path = with_meta(t.crd_body(SCHEMA), name=f"gadgets.{t.group}"), f"{CRDS}/gadgets.{t.group}"
    rival["spec"]["names"] = {"plural": "gadgets", "kind": "Gadget", "shortNames": ["wd"]}
    t.call("POST", CRDS, rival, pick=nothing)
    await_condition(t, path, "NamesAccepted", "False")
    t.code("GET", t.path("gadgets", f"{t.group}/v1"))
    t.client.must("DELETE", t.definition)
    await_condition(t, path, "Established", "True")


def case_deletion_takes_the_objects(t):
    path = t.crd(SCHEMA)
    t.client.must("POST", path, t.widget("a", {}))
    t.call("DELETE", t.definition, pick=life)
    t.gone(t.definition)
    t.gone(path)
    t.call("GET", f"{t.crd(SCHEMA)}/a")


def case_deletion_waits_for_held_objects(t):
    path = t.crd(SCHEMA)
    t.client.must("POST", path, with_meta(t.widget("held", {}), finalizers=HOLD))
    t.client.must("DELETE", t.definition)
    t.terminating(f"{path}/held")
    t.call("GET", t.definition, pick=lambda body: [life(body), conditions(body)["Terminating"][0]])
    t.call("POST", path, t.widget("late", {}))
    t.release(f"{path}/held")
    t.gone(t.definition)
