//! The engine's view of a structural schema, by which it prunes and merges.

use insula_apis::json::Json;
use insula_apis::schema::{self, Field, Schema, Type};
use serde_json::Value;

use super::list_type;
use crate::keyword::{
    ADDITIONAL, EMBEDDED, INT_OR_STRING, MAP_TYPE, PRESERVE_UNKNOWN, RESOURCE_FIELDS,
};

/// The shape of a whole resource.
pub fn shape_of(openapi: &Value) -> Schema {
    shape(openapi, true)
}

fn shape(openapi: &Value, is_root: bool) -> Schema {
    let embedded_resource = is_root || openapi[EMBEDDED].flag();
    let mut fields: Vec<_> = (openapi["properties"].entries())
        .filter(|(name, _)| !(embedded_resource && RESOURCE_FIELDS.contains(name)))
        .map(|(name, property)| Field {
            default: property.get("default").cloned(),
            ..Field::new(name, shape(property, false))
        })
        .collect();
    if embedded_resource {
        let text = || Schema { kind: Type::String, ..Schema::default() };
        fields.extend([Field::new("apiVersion", text()), Field::new("kind", text())]);
        fields.push(Field::new("metadata", schema::object_meta()));
    }
    fields.sort_by(|a, b| a.name.cmp(&b.name));
    let kind = match openapi["type"].text() {
        _ if openapi[INT_OR_STRING].flag() => Type::IntOrString,
        "object" => Type::Object,
        "array" => Type::Array,
        "string" => Type::String,
        "boolean" => Type::Boolean,
        "integer" => Type::Int64,
        "number" => Type::Number,
        _ if !fields.is_empty() || !openapi[ADDITIONAL].is_null() => Type::Object,
        _ if openapi["items"].is_object() => Type::Array,
        _ => Type::Any,
    };
    let element = openapi.get(if kind == Type::Array { "items" } else { ADDITIONAL });
    Schema {
        kind,
        fields,
        element: element.map(|element| shape(element, false).into()),
        list_type: list_type(openapi),
        atomic: openapi[MAP_TYPE] == "atomic",
        nullable: openapi["nullable"].flag(),
        preserves_unknown_fields: openapi[PRESERVE_UNKNOWN].flag(),
        embedded_resource,
        ..Schema::default()
    }
}
