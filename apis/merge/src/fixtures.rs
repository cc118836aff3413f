//! Kinds for the tests.

use insula_apis::json::Json;
use insula_apis::kind::Scale;
use insula_apis::schema::{self, Field, ListType, Schema, Type};
use insula_apis::time::Timestamp;
use insula_apis::{Kind, Rules};
use serde_json::{Value, json};

use crate::Manager;

struct Plain;

impl Rules for Plain {}

fn kind(api_version: &str, name: &str, schema: schema::SchemaRef) -> Kind {
    let has = |path: &str| path.split('.').try_fold(&*schema, Schema::entry).is_some();
    let scale = has("spec.replicas").then(|| Scale {
        spec_replicas: "spec.replicas".into(),
        status_replicas: "status.replicas".into(),
        selector: None,
    });
    Kind {
        has_status: has("status"),
        scale,
        ..Kind::new(api_version, name, "things", schema, Plain)
    }
}

pub fn builtin(api_version: &str, name: &str) -> Kind {
    kind(api_version, name, schema::builtin(api_version, name).unwrap())
}

/// `example.com/v1`, `Thing`.
pub fn custom(openapi: &Value) -> Kind {
    let schema = Schema { embedded_resource: true, ..schema_of(openapi) };
    let mut kind = kind("example.com/v1", "Thing", schema.into());
    kind.conduct.custom = true;
    kind
}

/// A custom kind with every sort of list and map in its `spec`.
pub fn thing() -> Kind {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let pair = json!({"a": text, "b": text});
    let item = json!({"name": text, "port": {"type": "integer", "default": 80}, "a": text});
    let spec = json!({
        "replicas": number,
        "struct": {"type": "object", "properties": pair},
        "atomic": {"type": "object", "properties": pair, "x-kubernetes-map-type": "atomic"},
        "map": {"type": "object", "additionalProperties": text},
        "list": {"type": "array", "items": text},
        "set": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "items": {
            "type": "array",
            "items": {"type": "object", "properties": item},
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["port", "name"],
        },
        "free": {"x-kubernetes-preserve-unknown-fields": true, "nullable": true},
    });
    custom(&json!({"type": "object", "properties": {
        "spec": {"type": "object", "properties": spec},
        "status": {"type": "object", "properties": pair},
    }}))
}

/// `name`, or `name/subresource`, writing this many seconds into 1970.
pub fn manager(name: &str, second: i64) -> Manager<'_> {
    let (name, subresource) = name.split_once('/').unwrap_or((name, ""));
    Manager { name, subresource, now: Timestamp::from_second(second).unwrap() }
}

/// Completes an object of `kind` with its type and a name.
pub fn object(kind: &Kind, mut content: Value) -> Value {
    content.set("apiVersion", kind.api_version.as_str());
    content.set("kind", kind.name.as_str());
    content.set("metadata.name", "x");
    content
}

fn schema_of(openapi: &Value) -> Schema {
    let extension = |name: &str| &openapi[format!("x-kubernetes-{name}")];
    let field = |(name, openapi): (&str, &Value)| Field {
        default: openapi.get("default").cloned(),
        ..Field::new(name, schema_of(openapi))
    };
    let mut fields: Vec<_> = openapi["properties"].entries().map(field).collect();
    fields.sort_by(|a, b| a.name.cmp(&b.name));
    let element = openapi.get("items").or(openapi.get("additionalProperties"));
    Schema {
        kind: match openapi["type"].text() {
            "object" => Type::Object,
            "array" => Type::Array,
            "string" => Type::String,
            "integer" => Type::Int64,
            "number" => Type::Number,
            "boolean" => Type::Boolean,
            _ if extension("int-or-string").flag() => Type::IntOrString,
            _ => Type::Any,
        },
        fields,
        element: element.map(|element| schema_of(element).into()),
        list_type: match extension("list-type").text() {
            "set" => ListType::Set,
            "map" => ListType::Map(extension("list-map-keys").texts().map(Into::into).collect()),
            _ => ListType::Atomic,
        },
        nullable: openapi["nullable"].flag(),
        atomic: extension("map-type") == "atomic",
        preserves_unknown_fields: extension("preserve-unknown-fields").flag(),
        embedded_resource: extension("embedded-resource").flag(),
        ..Schema::default()
    }
}
