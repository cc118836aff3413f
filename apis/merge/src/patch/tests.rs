use insula_apis::ApiError;
use insula_apis::json::Json;
use serde_json::{Value, json};

use super::*;
use crate::fixtures::builtin;

fn json_patched(patch: Value) -> Result<Value, u16> {
    let mut object = json!({"list": [1, 2], "a/~": {"b": null}});
    json_patch(&mut object, patch).map(|()| object).map_err(|error| error.code())
}

#[test]
fn json_patch_speaks_the_dialect_of_kubernetes() {
    for (operation, field, expected) in [
        (json!({"op": "add", "path": "/list/-", "value": 3}), "list", json!([1, 2, 3])),
        (json!({"op": "add", "path": "/list/-2", "value": 3}), "list", json!([1, 3, 2])),
        (json!({"op": "add", "path": "/list/0"}), "list", json!([null, 1, 2])),
        (json!({"op": "remove", "path": "/list/-1"}), "list", json!([1])),
        (json!({"op": "remove", "path": "/a~1~0/b"}), "a/~", json!({})),
        (json!({"op": "replace", "path": "/list/01", "value": 3}), "list", json!([1, 3])),
        (json!({"op": "replace", "path": "/new", "value": 3}), "new", json!(3)),
        (json!({"op": "replace", "path": "", "value": {"new": 3}}), "new", json!(3)),
        (json!({"op": "move", "from": "/list/0", "path": "/list/1"}), "list", json!([2, 1])),
        (json!({"op": "copy", "from": "/list", "path": "/list/0"}), "list", json!([[1, 2], 1, 2])),
        (json!({"op": "copy", "from": "/absent", "path": "/list/2"}), "list", json!([1, 2, null])),
        (json!({"op": "test", "path": "/absent", "value": null}), "list", json!([1, 2])),
    ] {
        assert_eq!(json_patched(json!([operation])).unwrap()[field], expected, "{operation}");
    }
}

#[test]
fn json_patch_tells_a_malformed_patch_from_one_that_does_not_fit() {
    for (patch, code) in [
        (json!({}), 400),
        (json!([1]), 400),
        (json!([{"op": "add", "path": 1}]), 400),
        (json!([{"op": "burn", "path": "/list"}]), 422),
        (json!([{"op": "add", "path": "/list/3", "value": 1}]), 422),
        (json!([{"op": "add", "path": "/absent/a", "value": 1}]), 422),
        (json!([{"op": "remove", "path": "/absent"}]), 422),
        (json!([{"op": "remove", "path": "/list/-3"}]), 422),
        (json!([{"op": "move", "from": "/list", "path": "/list/0"}]), 422),
        (json!([{"op": "test", "path": "/list/0", "value": 2}]), 422),
        (vec![json!({"op": "test", "path": "/absent"}); 10_001].into(), 413),
    ] {
        assert_eq!(json_patched(patch.clone()), Err(code), "{}", patch[0]);
    }
}

#[test]
fn json_patch_bounds_growth_depth_and_work() {
    let refusal = |mut object: Value, steps: Value, times| {
        let patch: Vec<_> = steps.items().iter().cycle().take(times).cloned().collect();
        json_patch(&mut object, patch.into()).unwrap_err().to_string()
    };
    let large = json!({"a": ["x".repeat(100_000)], "b": {}});
    let double = json!([{"op": "copy", "from": "/a", "path": "/a/-"}]);
    assert!(refusal(large.clone(), double, 64).ends_with("copies exceed 3145728 bytes"));

    let wrap = json!([
        {"op": "add", "path": "/b", "value": {}},
        {"op": "move", "from": "/a", "path": "/b/a"},
        {"op": "move", "from": "/b", "path": "/a"},
    ]);
    assert!(refusal(json!({"a": 1}), wrap, 400).ends_with("more than 120 levels deep"));

    let shuttle = json!([
        {"op": "move", "from": "/a", "path": "/b/a"},
        {"op": "move", "from": "/b/a", "path": "/a"},
    ]);
    assert!(refusal(large, shuttle, 10_000).ends_with("split it up"));
}

#[test]
fn merge_patch_drops_nulls_even_inside_lists() {
    let mut object = json!({"a": {"b": 1, "c": 2}, "list": [1], "text": "x"});
    let patch = json!({"a": {"b": null}, "list": [{"d": null}, null], "text": {"e": null}});
    merge_patch(&mut object, patch).unwrap();
    assert_eq!(object, json!({"a": {"c": 2}, "list": [{}, null], "text": {}}));
    for patch in [json!(null), json!([]), json!("x")] {
        assert_eq!(merge_patch(&mut object, patch).unwrap_err().code(), 400);
    }
}

fn pod_patched(part: &str, live: Value, patch: Value) -> Result<Value, ApiError> {
    let mut pod = json!({part: live});
    strategic_merge_patch(&builtin("v1", "Pod").schema, &mut pod, json!({part: patch}))?;
    Ok(pod[part].take())
}

/// One item for each letter. A capital deletes, and `!` replaces the list.
fn named(letters: &str) -> Value {
    let item = |letter: char| match letter {
        '!' => json!({"$patch": "replace"}),
        'A'..='Z' => json!({"name": letter.to_ascii_lowercase(), "$patch": "delete"}),
        _ => json!({"name": letter}),
    };
    letters.chars().map(item).collect()
}

#[test]
fn a_merged_list_ends_in_the_order_that_upstream_gives() {
    for (live, patch, order, expected) in [
        ("abc", "d", None, "dabc"),
        ("abc", "bd", None, "abdc"),
        ("abc", "ca", None, "bca"),
        ("aba", "A", None, "b"),
        ("abc", "d!b", None, "db"),
        ("abc", "d", Some("acd"), "abcd"),
        ("abc", "", Some("cba"), "cba"),
        ("abc", "d", Some("bd"), "abdc"),
        ("abc", "dA", Some("bd"), "bcd"),
    ] {
        let mut patch = json!({"containers": named(patch)});
        patch.set("$setElementOrder/containers", order.map(named));
        let patched = pod_patched("spec", json!({"containers": named(live)}), patch.clone());
        assert_eq!(patched.unwrap(), json!({"containers": named(expected)}), "{patch}");
    }
}

#[test]
fn strategic_directives_delete_replace_and_retain() {
    let meta = json!({"labels": {"a": "1"}, "finalizers": ["a", "b"]});
    for (patch, field, expected) in [
        (json!({"labels": {"b": "2", "a": null}}), "labels", json!({"b": "2"})),
        (json!({"labels": {"b": "2", "$patch": "replace"}}), "labels", json!({"b": "2"})),
        (json!({"labels": {"$patch": "delete"}}), "labels", json!({})),
        (json!({"annotations": {"a": "1", "$patch": "replace"}}), "annotations", json!(null)),
        (json!({"finalizers": ["c", "b"]}), "finalizers", json!(["c", "a", "b"])),
        (json!({"$deleteFromPrimitiveList/finalizers": ["a"]}), "finalizers", json!(["b"])),
        (json!({"$setElementOrder/finalizers": ["b", "a"]}), "finalizers", json!(["b", "a"])),
        (json!({"$retainKeys": ["finalizers"]}), "labels", json!(null)),
    ] {
        let patched = pod_patched("metadata", meta.clone(), patch.clone()).unwrap();
        assert_eq!(patched[field], expected, "{patch}");
    }
    let live = json!({"containers": [{"name": "a", "args": ["x"], "image": "i"}]});
    let patched = pod_patched("spec", live, json!({"containers": [{"name": "a", "args": ["y"]}]}));
    assert_eq!(patched.unwrap()["containers"], json!([{"name": "a", "args": ["y"], "image": "i"}]));
}

#[test]
fn a_bad_strategic_patch_gets_the_code_that_upstream_gives() {
    for (patch, code, message) in [
        (json!({"containers": [{"a": 1}]}), 500, "map: map[a:1] does not contain declared merge"),
        (json!({"containers": [{"$patch": "merge"}]}), 500, "merging lists cannot yet be"),
        (json!({"containers": [1]}), 500, "list element types are not identical"),
        (json!({"$patch": "x"}), 500, "unknown patch type: x in map: map[$patch:x]"),
        (json!({"$retainKeys": [], "hostname": "x"}), 400, "invalid patch format of retainKeys"),
        (json!({"$setElementOrder": []}), 400, "invalid patch format of setElementOrder list"),
        (json!({"$deleteFromPrimitiveList": []}), 400, "invalid patch format of primitive list"),
        (
            json!({"containers": named("ab"), "$setElementOrder/containers": named("ba")}),
            500,
            "The order in patch list",
        ),
    ] {
        let error = pod_patched("spec", json!({"containers": named("ab")}), patch).unwrap_err();
        assert!(error.code() == code && error.message.starts_with(message), "{error:?}");
    }
}

#[test]
fn a_strategic_patch_cannot_rework_one_list_without_end() {
    let live = json!({"containers": [{"name": "a", "env": [{"name": "x".repeat(1 << 20)}]}]});
    let patch =
        json!({"containers": vec![json!({"name": "a", "$deleteFromPrimitiveList/args": []}); 200]});
    assert!(pod_patched("spec", live, patch.clone()).is_ok());
    let live = json!({"containers": [{"name": "a", "args": ["x".repeat(1 << 20)]}]});
    assert_eq!(pod_patched("spec", live, patch).unwrap_err().code(), 413);
}
