//! Parts of an OpenAPI schema. Each has the description that `kubectl explain` shows.

use serde_json::{Value, json};

pub fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

pub fn texts(description: &str) -> Value {
    list(description, json!({"type": "string"}))
}

pub fn flag(description: &str) -> Value {
    json!({"type": "boolean", "description": description})
}

pub fn one_of(values: &[&str], description: &str) -> Value {
    with(text(description), "enum", values)
}

/// Adds a keyword, such as `default` or `maxItems`.
pub fn with(mut schema: Value, keyword: &str, value: impl Into<Value>) -> Value {
    schema[keyword] = value.into();
    schema
}

/// A whole number that is not negative.
pub fn count(description: &str) -> Value {
    json!({"type": "integer", "format": "int64", "minimum": 0, "description": description})
}

pub fn list(description: &str, items: Value) -> Value {
    json!({"type": "array", "items": items, "description": description})
}

pub fn map(description: &str, values: Value) -> Value {
    json!({"type": "object", "additionalProperties": values, "description": description})
}

pub fn fields(description: &str, properties: Value) -> Value {
    json!({"type": "object", "description": description, "properties": properties})
}

/// Makes these fields of an object mandatory.
pub fn requiring(names: &[&str], mut object: Value) -> Value {
    object["required"] = names.into();
    object
}

pub fn quantities(description: &str) -> Value {
    let forms = json!([{"type": "integer"}, {"type": "string"}]);
    map(description, json!({"anyOf": forms, "x-kubernetes-int-or-string": true}))
}

pub fn label_selector(description: &str) -> Value {
    let requirement = json!({
        "key": text("The label to test."),
        "operator": text("In, NotIn, Exists or DoesNotExist."),
        "values": texts("The values for In and NotIn."),
    });
    let requirement = requiring(&["key", "operator"], fields("A test of one label.", requirement));
    let properties = json!({
        "matchLabels": map("Labels that must have these values.", json!({"type": "string"})),
        "matchExpressions": list("Tests that must all pass.", requirement),
    });
    let mut selector = fields(description, properties);
    selector["x-kubernetes-map-type"] = "atomic".into();
    selector
}

pub(crate) fn conditions() -> Value {
    let mut time = text("When the status last changed.");
    time["format"] = "date-time".into();
    let properties = json!({
        "type": text("Which aspect this is."),
        "status": text("True, False or Unknown."),
        "lastTransitionTime": time,
        "severity": text("Error, Warning or Info."),
        "reason": text("Why, in one word."),
        "message": text("Why, for people."),
    });
    let condition = requiring(&["type", "status"], fields("One aspect of its state.", properties));
    list("What holds, and what is wrong.", condition)
}
