use insula_apis::Kind;
use insula_apis::json::Json;
use prost::encoding::{WireType, decode_key, decode_varint};
use serde_json::{Value, json};

use super::{v2, v3};
use crate::samples::{binding, deployment, widget};

fn references<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    found.extend(value["$ref"].as_str());
    let children = value.entries().map(|(_, entry)| entry).chain(value.items());
    children.for_each(|child| references(child, found));
}

fn widget_spec(schemas: &Value) -> &Value {
    &schemas["com.example.v1.Widget"]["properties"]["spec"]
}

#[test]
fn every_reference_resolves() {
    let kinds = [&binding(), &deployment(), &widget("v1")];
    let of_kind = |kind: &&Kind| v3::document(&kinds, &kind.group, &kind.version).unwrap();
    for document in kinds.iter().map(of_kind).chain([v2::document(&kinds)]) {
        let mut found = Vec::new();
        references(&document, &mut found);
        assert!(!found.is_empty());
        for reference in found {
            assert!(document.pointer(&reference[1..]).is_some_and(Value::is_object), "{reference}");
        }
    }
    assert_eq!(v3::document(&kinds, "batch", "v1"), None);
}

#[test]
fn the_patch_operation_tells_clients_what_the_server_does() {
    let offers = |kind: Kind| {
        let document = v3::document(&[&kind], &kind.group, "v1").unwrap();
        let (root, plural) = (&kind.api_version, kind.plural());
        let patch = &document["paths"]
            [format!("/apis/{root}/namespaces/{{namespace}}/{plural}/{{name}}")]["patch"];
        assert_eq!(patch["x-kubernetes-group-version-kind"]["kind"], kind.name.as_str());
        assert!(patch["parameters"].items().iter().any(|it| it["name"] == "fieldValidation"));
        patch["requestBody"]["content"].get("application/strategic-merge-patch+json").is_some()
    };
    assert!(offers(deployment()));
    assert!(!offers(widget("v1")));
}

#[test]
fn built_in_schemas_carry_merge_facts_and_descriptions() {
    let document = v3::document(&[&deployment()], "apps", "v1").unwrap();
    let pod_spec = &document["components"]["schemas"]["io.k8s.api.core.v1.PodSpec"];
    let mut volumes = pod_spec["properties"]["volumes"].clone();
    assert!(volumes.remove_at("description").unwrap().text().contains("volumes"));
    let volume = json!({"$ref": "#/components/schemas/io.k8s.api.core.v1.Volume"});
    let expected = json!({
        "type": "array",
        "items": {"allOf": [volume], "default": {}},
        "x-kubernetes-list-map-keys": ["name"],
        "x-kubernetes-list-type": "map",
        "x-kubernetes-patch-merge-key": "name",
        "x-kubernetes-patch-strategy": "merge,retainKeys",
    });
    assert_eq!((volumes, &pod_spec["required"]), (expected, &json!(["containers"])));
}

#[test]
fn a_custom_schema_is_spelled_out_in_version_3() {
    let document = v3::document(&[&widget("v1")], "example.com", "v1").unwrap();
    let properties = &widget_spec(&document["components"]["schemas"])["properties"];
    assert_eq!(properties["note"], json!({"type": "string", "nullable": true}));
    assert_eq!(properties["port"]["anyOf"], json!([{"type": "integer"}, {"type": "string"}]));
    assert_eq!(properties["template"]["required"], json!(["kind", "apiVersion"]));
}

#[test]
fn a_custom_schema_is_loosened_in_version_2() {
    let document = v2::document(&[&widget("v1")]);
    let spec = widget_spec(&document["definitions"]);
    assert_eq!(spec["required"], json!(["port"]));
    assert_eq!(spec["properties"]["note"], json!({}));
    assert_eq!(spec["properties"]["port"], json!({"x-kubernetes-int-or-string": true}));
}

#[test]
fn a_hash_changes_only_with_its_own_group_version() {
    let fingerprint = |kind: &Kind| json!(kind.openapi).to_string().len() as u64;
    let urls = |widget: Kind| {
        let index = v3::index(&[&binding(), &widget], fingerprint);
        ["api/v1", "apis/example.com/v1"]
            .map(|path| index["paths"][path]["serverRelativeURL"].clone())
    };
    let [core, custom] = urls(widget("v1"));
    let hash = v3::hash(&[&binding()], "", "v1", fingerprint).unwrap();
    assert_eq!(core, format!("/openapi/v3/api/v1?hash={hash}"));
    let reshaped = Kind { openapi: Some(json!({"type": "object"})), ..widget("v1") };
    for changed in [reshaped, Kind { has_status: true, ..widget("v1") }] {
        let [same, different] = urls(changed);
        assert_eq!(same, core);
        assert_ne!(different, custom);
    }
}

/// Follows the first field of each number through nested messages.
fn follow<'a>(mut message: &'a [u8], numbers: &[u32]) -> &'a [u8] {
    let Some((wanted, rest)) = numbers.split_first() else { return message };
    loop {
        let (number, wire_type) = decode_key(&mut message).unwrap();
        let length = decode_varint(&mut message).unwrap() as usize;
        if wire_type == WireType::LengthDelimited {
            let content = message.split_off(..length).unwrap();
            if number == *wanted {
                return follow(content, rest);
            }
        }
    }
}

#[test]
fn the_protobuf_form_has_gnostics_layout() {
    let encoded = v2::to_protobuf(&v2::document(&[&binding()]));
    let text = |numbers: &[u32]| str::from_utf8(follow(&encoded, numbers)).unwrap();
    assert_eq!(text(&[1]), "2.0");
    assert_eq!(text(&[8, 2, 1]), "/api/v1/namespaces/{namespace}/bindings");
    assert_eq!(text(&[8, 2, 2, 4, 5]), "createCoreV1NamespacedBinding");
    assert_eq!(text(&[8, 2, 2, 4, 8, 1, 1, 5, 1]), "#/definitions/io.k8s.api.core.v1.Binding");
    assert_eq!(text(&[9, 1, 2, 31, 2, 2]), "- group: \"\"\n  kind: Binding\n  version: v1\n");
}
