//! The schemas of kinds that are written as an `openAPIV3Schema`.

use insula_apis::json::Json;
use insula_apis::{Kind, schema};
use serde_json::{Value, json};

use super::definitions::Definitions;
use super::{Dialect, GROUP_VERSION_KIND, descriptions};
use crate::catalog::group_version_kind;

const PRESERVES: &str = "x-kubernetes-preserve-unknown-fields";

/// References to the kind's object and to its list.
pub(super) fn define(kind: &Kind, definitions: &mut Definitions) -> (Value, Value) {
    let group: Vec<_> = kind.group.rsplit('.').collect();
    let mut define = |name: &str, build: &dyn Fn(&mut Definitions) -> Value| {
        definitions.define(&format!("{}.{}.{name}", group.join("."), kind.version), |definitions| {
            let mut schema = build(definitions);
            schema[GROUP_VERSION_KIND] = json!([group_version_kind((&kind.api_version, name))]);
            for path in &kind.selectable_fields {
                schema["x-kubernetes-selectable-fields"]
                    .make_list()
                    .push(json!({"fieldPath": path}));
            }
            schema
        })
    };
    let object = define(&kind.name, &|definitions| root(kind, definitions));
    let list = define(&kind.list_name, &|definitions| list(kind, &object, definitions));
    (object, list)
}

fn root(kind: &Kind, definitions: &mut Definitions) -> Value {
    // Clients of version 2 would refuse the fields that a list of properties leaves out.
    let is_v2 = definitions.dialect == Dialect::V2;
    let written = kind.openapi.as_ref().filter(|root| root.is_object());
    let Some(mut root) = written.filter(|root| !(is_v2 && root[PRESERVES].flag())).cloned() else {
        return json!({"type": "object"});
    };
    publish(&mut root, definitions);
    let metadata = definitions.go_type(&schema::object_meta());
    add_resource_fields(&mut root, metadata, descriptions::of_object, definitions.dialect);
    root
}

fn list(kind: &Kind, object: &Value, definitions: &mut Definitions) -> Value {
    let mut list = json!({
        "description": format!("{} is a list of {}", kind.list_name, kind.name),
        "type": "object",
        "required": ["items"],
        "properties": {
            "items": {"description": descriptions::of_list("items"), "type": "array", "items": object},
        },
    });
    let metadata = definitions.go_type(&schema::list_meta());
    add_resource_fields(&mut list, metadata, descriptions::of_list, definitions.dialect);
    list
}

fn add_resource_fields(
    schema: &mut Value,
    metadata: Value,
    describe: fn(&str) -> Option<&'static str>,
    dialect: Dialect,
) {
    let text = || json!({"type": "string"});
    for (name, mut property) in [("apiVersion", text()), ("kind", text()), ("metadata", metadata)] {
        dialect.annotate(&mut property, "description", describe(name));
        schema.slot("properties").make_object().insert(name.into(), property);
    }
}

fn publish(schema: &mut Value, definitions: &mut Definitions) {
    if !schema.is_object() {
        return;
    }
    remove(schema, &["example", "externalDocs"]);
    let is_v2 = definitions.dialect == Dialect::V2;
    if is_v2 {
        down_convert(schema);
    } else if schema["x-kubernetes-int-or-string"].flag() {
        spell_out_int_or_string(schema);
    }
    for (key, child) in schema.make_object() {
        match (key.as_str(), child) {
            ("properties", Value::Object(properties)) => {
                properties.values_mut().for_each(|property| publish(property, definitions));
            }
            ("items" | "additionalProperties", child) => publish(child, definitions),
            _ => {}
        }
    }
    if schema["x-kubernetes-embedded-resource"].flag() && !(is_v2 && schema[PRESERVES].flag()) {
        let metadata = definitions.go_type(&schema::object_meta());
        add_resource_fields(schema, metadata, descriptions::of_object, definitions.dialect);
        let required = schema["required"].make_list();
        for name in ["kind", "apiVersion"] {
            if !required.iter().any(|listed| listed == name) {
                required.push(name.into());
            }
        }
    }
}

fn remove(schema: &mut Value, keys: &[&str]) {
    schema.make_object().retain(|key, _| !keys.contains(&key.as_str()));
}

fn spell_out_int_or_string(schema: &mut Value) {
    let either = json!([{"type": "integer"}, {"type": "string"}]);
    if schema["anyOf"].is_null() {
        schema["anyOf"] = either;
    } else if schema["anyOf"] != either && schema["allOf"][0]["anyOf"] != either {
        schema["allOf"].make_list().insert(0, json!({"anyOf": either}));
    }
}

/// Removes what version 2 cannot say, and whatever would then make a client refuse a valid object.
fn down_convert(schema: &mut Value) {
    let (nullable, preserves) = (schema["nullable"].flag(), schema[PRESERVES].flag());
    remove(schema, &["allOf", "anyOf", "default", "not", "nullable", "oneOf"]);
    if nullable || preserves {
        remove(schema, &["items", "properties"]);
    }
    let bare_list = schema["type"] == "array" && schema["items"].is_null();
    if nullable || bare_list || (preserves && schema["type"] == "object") {
        remove(schema, &["type"]);
    }
    let may_be_null = |name: &str| {
        schema["properties"][name]["nullable"].flag()
            || schema["additionalProperties"]["nullable"].flag()
    };
    let required: Vec<Value> =
        schema["required"].texts().filter(|name| !may_be_null(name)).map(Value::from).collect();
    schema.set("required", (!required.is_empty()).then_some(required));
}
