use insula_apis::json::Json;
use insula_apis::{ApiError, Kind, Write};
use serde_json::{Value, json};

use super::{apply, apply_scale, keep_times_if_unchanged, record_scale, record_update};
use crate::fixtures::{builtin, manager, object, thing};
use crate::merge_patch;

/// One object's life, a second for each write.
struct Story {
    kind: Kind,
    live: Option<Value>,
    clock: i64,
}

impl Story {
    fn of(kind: Kind) -> Self {
        Self { kind, live: None, clock: 0 }
    }

    fn try_apply(&mut self, name: &str, content: Value, force: bool) -> Result<&Value, ApiError> {
        self.clock += 1;
        let (config, manager) = (object(&self.kind, content), manager(name, self.clock));
        let applied = apply(&self.kind, self.live.as_ref(), config, &manager, force)?;
        Ok(self.live.insert(applied))
    }

    fn apply(&mut self, name: &str, spec: Value) -> &Value {
        &self.try_apply(name, json!({"spec": spec}), false).unwrap()["spec"]
    }

    fn patch(&mut self, name: &str, patch: Value) {
        self.clock += 1;
        let mut new = self.live.clone().unwrap_or_else(|| object(&self.kind, json!({})));
        merge_patch(&mut new, patch).unwrap();
        self.kind.schema.decode(&mut new).unwrap();
        match (manager(name, self.clock), self.live.as_ref()) {
            (manager, Some(live)) if manager.subresource == "scale" => {
                record_scale(&self.kind, live, &mut new, &manager);
            }
            (manager, live) => record_update(&self.kind, live, &mut new, &manager),
        }
        self.live = Some(new);
    }

    fn entries(&self) -> &[Value] {
        self.live.as_ref().unwrap().at("metadata.managedFields").items()
    }

    fn managers(&self) -> Vec<&str> {
        self.entries().iter().map(|entry| entry["manager"].text()).collect()
    }

    fn owned(&self, name: &str) -> &Value {
        &self.entries().iter().find(|entry| entry["manager"] == name).unwrap()["fieldsV1"]
    }
}

fn config_map() -> Story {
    let mut story = Story::of(builtin("v1", "ConfigMap"));
    story.patch("a", json!({"data": {"x": "1", "y": "1"}}));
    story
}

#[test]
fn a_create_owns_what_it_adds_to_the_empty_struct() {
    let expected = json!({
        "manager": "a", "operation": "Update", "apiVersion": "v1", "time": "1970-01-01T00:00:01Z",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {".": {}, "f:x": {}, "f:y": {}}},
    });
    assert_eq!(config_map().entries(), [expected]);

    let mut story = Story::of(builtin("v1", "Service"));
    let (meta, spec) = (json!({"finalizers": ["<a>"]}), json!({"ports": [{"port": 80}]}));
    story.patch("a", json!({"metadata": meta, "spec": spec, "status": {"conditions": [{}]}}));
    let port = json!({".": {}, "f:port": {}, "f:targetPort": {}});
    let expected = json!({
        "f:metadata": {"f:finalizers": {".": {}, r#"v:"\u003ca\u003e""#: {}}},
        "f:spec": {"f:ports": {".": {}, r#"k:{"port":80,"protocol":"TCP"}"#: port}},
    });
    assert_eq!(story.owned("a"), &expected);
}

#[test]
fn an_update_takes_what_it_changes_and_only_then_moves_its_time() {
    let mut story = config_map();
    story.patch("b", json!({"data": {"x": "2", "y": "1"}}));
    story.patch("a", json!({"data": {"y": null}}));
    story.patch("c", json!({}));
    assert_eq!(story.managers(), ["a", "b"]);
    assert_eq!(story.owned("a"), &json!({"f:data": {}}));
    assert_eq!(story.owned("b"), &json!({"f:data": {"f:x": {}}}));
    assert_eq!(story.entries()[0]["time"], "1970-01-01T00:00:01Z");
}

#[test]
fn a_client_may_rewrite_or_clear_the_entries_but_not_spoil_them() {
    let entry = |field: &str, value: Value| {
        let mut entry = config_map().entries()[0].clone();
        entry.set("manager", "b");
        entry.set(field, value);
        json!([entry])
    };
    for (writer, sent, expected) in [
        ("c", entry("time", json!(null)), vec!["b"]),
        ("c", json!([]), vec![]),
        ("c", json!([{}]), vec![]),
        ("c", entry("apiVersion", json!("v9")), vec![]),
        ("c", json!(null), vec!["a"]),
        ("c", entry("operation", json!("Burn")), vec!["a"]),
        ("c", entry("fieldsV1", json!({"data": {}})), vec!["a"]),
        ("c/status", json!([{}]), vec!["a"]),
    ] {
        let mut story = config_map();
        story.patch(writer, json!({"metadata": {"managedFields": sent}}));
        assert_eq!(story.managers(), expected, "{sent}");
    }
}

#[test]
fn an_untracked_object_stays_so_until_it_is_applied_to() {
    let mut story = config_map();
    story.patch("a", json!({"metadata": {"managedFields": [{}]}}));
    story.patch("a", json!({"data": {"x": "2"}}));
    assert!(story.entries().is_empty());
    let error = story.try_apply("b", json!({"data": {"x": "3"}}), false).unwrap_err();
    let conflict = r#"conflict with "before-first-apply" using v1: .data.x"#;
    assert_eq!(error.message, format!("Apply failed with 1 conflict: {conflict}"));
}

#[test]
fn the_oldest_of_more_than_ten_updaters_are_folded_together() {
    let mut story = config_map();
    for name in "bcdefghijkl".split_terminator("").skip(1) {
        story.patch(name, json!({"data": {name: "1"}}));
    }
    assert_eq!(story.managers().concat(), "ancient-changesdefghijkl");
    let fields = json!({".": {}, "f:x": {}, "f:y": {}, "f:b": {}, "f:c": {}});
    assert_eq!(story.owned("ancient-changes")["f:data"], fields);
}

#[test]
fn an_applier_owns_what_it_states_as_each_type_dictates() {
    let mut story = Story::of(thing());
    let spec = json!({
        "struct": {"a": "1"}, "atomic": {"a": "1"}, "map": {}, "list": ["a"], "set": ["a"],
        "items": [{"name": "a"}], "free": {"a": {"b": [1]}},
    });
    story.try_apply("a", json!({"spec": spec, "status": {"a": "1"}}), false).unwrap();
    let expected = json!({"f:spec": {
        "f:struct": {"f:a": {}}, "f:atomic": {}, "f:map": {}, "f:list": {},
        "f:set": {r#"v:"a""#: {}},
        "f:items": {r#"k:{"name":"a","port":80}"#: {".": {}, "f:name": {}}},
        "f:free": {"f:a": {".": {}, "f:b": {}}},
    }});
    assert_eq!(story.owned("a"), &expected);

    story
        .try_apply("b/status", json!({"spec": {"list": []}, "status": {"b": "1"}}), false)
        .unwrap();
    assert_eq!(story.owned("b"), &json!({"f:status": {"f:b": {}}}));
}

#[test]
fn a_conflict_names_every_owner_and_force_takes_the_fields() {
    let items = |a| json!([{"name": "n", "port": 443, "a": a}, {"name": "n", "port": 80, "a": a}]);
    let mut story = Story::of(thing());
    story.apply("a", json!({"items": items("1"), "list": ["1"]}));
    story.patch("b", json!({"spec": {"atomic": {"a": "1"}}}));
    let config = json!({"spec": {"items": items("2"), "list": ["2"], "atomic": {"b": "2"}}});
    let error = story.try_apply("c", config.clone(), false).unwrap_err();
    let expected = [
        r#"Apply failed with 4 conflicts: conflicts with "a":"#,
        r#"- .spec.list"#,
        r#"- .spec.items[name="n",port=80].a"#,
        r#"- .spec.items[name="n",port=443].a"#,
        r#"conflicts with "b" using example.com/v1:"#,
        r#"- .spec.atomic"#,
    ];
    assert_eq!((error.code(), &error.message), (409, &expected.join("\n")));
    let cause = json!({"reason": "FieldManagerConflict", "message": "conflict with \"a\"", "field": ".spec.list"});
    assert_eq!(error.to_status()["details"]["causes"][0], cause);

    assert_eq!(story.try_apply("c", config.clone(), true).unwrap()["spec"], config["spec"]);
    assert_eq!(story.managers(), ["a", "c"]);
}

#[test]
fn a_dropped_field_goes_once_its_last_owner_drops_it() {
    let mut story = Story::of(thing());
    let spec =
        json!({"replicas": 1, "struct": {"a": "1"}, "set": ["a", "b"], "items": [{"name": "a"}]});
    story.apply("a", spec);
    story.apply("b", json!({"set": ["b"]}));
    assert_eq!(story.entries()[0].get("time"), None, "b changed nothing");
    story.live.as_mut().unwrap().set("spec.struct.b", "a default");
    story.patch("c", json!({"spec": {"items": [{"name": "a", "a": "1"}]}}));
    let other = json!({"items": [{"name": "b"}]});
    assert_eq!(story.apply("a", other.clone()), &json!({"items": [{"name": "b"}], "set": ["b"]}));
    assert_eq!(story.apply("b", other.clone()), &other);
    assert_eq!(story.managers(), ["a", "b"]);
}

#[test]
fn applied_items_take_their_stated_order_among_the_others() {
    let set = |letters: &str| json!({"set": letters.chars().collect::<Vec<_>>()});
    for (live, config, expected) in [
        ("abc", "d", "abcd"),
        ("abc", "db", "adbc"),
        ("abc", "bd", "abcd"),
        ("abc", "ca", "bca"),
        ("abcd", "ca", "bcda"),
        ("aab", "a", "ab"),
    ] {
        let mut story = Story::of(thing());
        story.patch("a", json!({"spec": set(live)}));
        let applied = story.try_apply("b", json!({"spec": set(config)}), true).unwrap();
        assert_eq!(applied["spec"], set(expected), "{config} over {live}");
    }
}

#[test]
fn a_manager_that_a_client_names_is_validated() {
    let mut story = config_map();
    let live = story.live.as_mut().unwrap();
    live.items_mut("metadata.managedFields")[0].set("manager", "a\n");
    let write = Write { old: None, subresource: "", now: manager("a", 0).now };
    let error = story.kind.validate(live, &write).unwrap_err();
    assert!(error.message.ends_with("invalid character U+000A (at position 1)"), "{error}");
}

#[test]
fn a_configuration_must_have_the_structure_of_its_kind() {
    for (content, code, ending) in [
        (json!({"metadata": {"managedFields": []}}), 400, "metadata.managedFields must be nil"),
        (json!({"metadata": {"x": 1}}), 500, ".metadata.x: field not declared in schema"),
        (json!({"spec": {"replicas": "1"}}), 500, "expected numeric (int or float), got string"),
        (json!({"spec": {"map": "x"}}), 500, ".spec.map: expected map, got &{x}"),
        (json!({"spec": {"set": ["a", "a"]}}), 500, r#"duplicate entries for key [="a"]"#),
        (json!({"spec": {"items": [null]}}), 500, "with keys may not have a null element"),
        (json!({"spec": {"map": null}}), 422, r#"spec.map in body must be of type object: "null""#),
    ] {
        let error = Story::of(thing()).try_apply("a", content, false).unwrap_err();
        assert!(error.code() == code && error.message.ends_with(ending), "{error:?}");
    }
    let error = apply(&thing(), None, json!({"apiVersion": "v1"}), &manager("a", 0), false);
    assert_eq!(error, Err(ApiError::bad_request("invalid object type: /v1, Kind=")));
}

#[test]
fn owning_part_of_what_became_atomic_is_owning_all_of_it() {
    let mut story = Story::of(thing());
    story.apply("a", json!({"atomic": {"a": "1"}}));
    let entries = story.live.as_mut().unwrap().items_mut("metadata.managedFields");
    entries[0].set("fieldsV1.f:spec.f:atomic", json!({"f:a": {}}));
    story.patch("b", json!({}));
    assert_eq!(story.owned("a"), &json!({"f:spec": {"f:atomic": {}}}));
}

#[test]
fn an_applier_is_one_manager_across_versions_and_an_updater_is_not() {
    let mut story = Story::of(builtin("autoscaling/v1", "HorizontalPodAutoscaler"));
    story.apply("a", json!({"minReplicas": 1}));
    story.patch("b", json!({"metadata": {"labels": {"x": "1"}}}));
    story.kind = builtin("autoscaling/v2", "HorizontalPodAutoscaler");
    story.live.as_mut().unwrap().set("apiVersion", "autoscaling/v2");
    story.apply("a", json!({"minReplicas": 2}));
    story.patch("b", json!({"metadata": {"labels": {"y": "1"}}}));
    let versions: Vec<_> = story.entries().iter().map(|entry| entry["apiVersion"].text()).collect();
    assert_eq!(versions, ["autoscaling/v2", "autoscaling/v1", "autoscaling/v2"]);
}

#[test]
fn kubectl_takes_over_what_client_side_apply_left_untouched() {
    const LAST: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let mut story = config_map();
    let last = object(&story.kind, json!({"data": {"x": "1", "y": "0"}})).to_string();
    story.patch("a", json!({"metadata": {"annotations": {LAST: last}}}));

    let error = story.try_apply("kubectl", json!({"data": {"x": "<", "y": "2"}}), false);
    assert!(
        error.unwrap_err().message.ends_with(r#"1 conflict: conflict with "a" using v1: .data.y"#)
    );
    assert!(story.try_apply("helm", json!({"data": {"x": "<"}}), false).is_err());
    let applied = story.try_apply("kubectl", json!({"data": {"x": "<"}}), false).unwrap();
    let expected =
        r#"{"apiVersion":"v1","data":{"x":"\u003c"},"kind":"ConfigMap","metadata":{"name":"x"}}"#;
    assert_eq!(applied["metadata"]["annotations"][LAST], format!("{expected}\n"));
}

#[test]
fn times_go_back_when_nothing_else_changed() {
    let mut story = config_map();
    let live = story.live.clone().unwrap();
    story.patch("a", json!({"data": {"x": "2"}}));
    let mut new = story.live.unwrap();
    keep_times_if_unchanged(&live, &mut new);
    assert_ne!(new["metadata"], live["metadata"]);
    new.set("data.x", "1");
    keep_times_if_unchanged(&live, &mut new);
    assert_eq!(new, live);
}

#[test]
fn scaling_moves_the_replicas_to_the_scaler_and_zero_has_no_owner() {
    let mut story = Story::of(builtin("apps/v1", "Deployment"));
    story.apply("a", json!({"replicas": 1, "paused": true}));
    story.patch("b/scale", json!({"spec": {"replicas": 2}}));
    assert_eq!(story.owned("a"), &json!({"f:spec": {"f:paused": {}}}));
    let expected = json!({
        "manager": "b", "operation": "Update", "apiVersion": "apps/v1", "subresource": "scale",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:replicas": {}}},
    });
    assert_eq!(story.entries()[1], expected);
    story.patch("b/scale", json!({"spec": {"replicas": 0}}));
    assert_eq!(story.managers(), ["a"]);
}

#[test]
fn an_applied_scale_conflicts_with_the_owner_of_the_replicas() {
    let mut story = Story::of(builtin("apps/v1", "Deployment"));
    story.apply("a", json!({"replicas": 1}));
    let scale_to = |replicas: i64, force| {
        let config =
            object(&builtin("autoscaling/v1", "Scale"), json!({"spec": {"replicas": replicas}}));
        apply_scale(
            &story.kind,
            story.live.as_ref().unwrap(),
            config,
            &manager("b/scale", 9),
            force,
        )
    };
    assert!(scale_to(2, false).unwrap_err().message.ends_with(r#"with "a": .spec.replicas"#));
    assert_eq!(scale_to(-1, true).unwrap_err().code(), 422);
    assert_eq!(scale_to(1, false).unwrap().at("metadata.managedFields").count(), 2);
    story.live = scale_to(2, true).ok();
    assert_eq!(story.managers(), ["b"]);
    assert_eq!(story.live.unwrap().at("spec.replicas"), 2);
}
