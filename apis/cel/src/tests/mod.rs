//! Tests through [`RuleSet`]. The expected values are those of Kubernetes 1.34.

mod expressions;
mod limits;
mod rules;

use insula_apis::{Cursor, FieldErrors};
use serde_json::{Value, json};

use crate::RuleSet;

fn with_rules(mut schema: Value, rules: Value) -> Value {
    schema["x-kubernetes-validations"] = rules;
    schema
}

fn with_rule(schema: Value, rule: &str) -> Value {
    with_rules(schema, json!([{"rule": rule}]))
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn list(items: Value, most: u64) -> Value {
    json!({"type": "array", "items": items, "maxItems": most})
}

fn keyed_list(items: Value) -> Value {
    json!({
        "type": "array", "items": items, "maxItems": 10,
        "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"],
    })
}

fn int() -> Value {
    json!({"type": "integer"})
}

fn text(most: u64) -> Value {
    json!({"type": "string", "maxLength": most})
}

/// Compiles a schema whose one property, `spec`, has the schema `spec`.
fn compile(spec: Value) -> (Option<RuleSet>, FieldErrors) {
    let mut errors = FieldErrors::default();
    let rules = RuleSet::compile(
        Cursor::named("schema", &object(json!({"spec": spec}))),
        &mut Default::default(),
        &mut errors,
    );
    (rules, errors)
}

/// What is wrong with the schema, each with its path from `spec`.
fn refusals(spec: Value) -> Vec<String> {
    let shorten = |error: String| {
        error.replace("schema.properties[spec]", "").replace(".x-kubernetes-validations", "")
    };
    compile(spec).1.0.iter().map(|error| shorten(error.to_string())).collect()
}

/// The errors and the warnings for an object with this `spec`, whatever the rules may cost.
fn validate(schema: Value, spec: Value, old: Option<Value>) -> (Vec<String>, Vec<String>) {
    let (rules, mut errors) = (compile(schema).0.expect("it has rules"), FieldErrors::default());
    let old = old.map(|old| json!({"spec": old}));
    let warnings = rules.validate(&json!({"spec": spec}), old.as_ref(), &mut errors);
    (errors.0.iter().map(ToString::to_string).collect(), warnings)
}

#[track_caller]
fn assert_one(found: Vec<String>, expected: &str, case: &str) {
    assert!(matches!(&found[..], [only] if only.contains(expected)), "{case}: {found:?}");
}

/// A schema with a field of each kind, and a value for it.
fn sample() -> (Value, Value) {
    let pairs = keyed_list(object(json!({"k": text(20), "v": int()})));
    let formatted = |format: &str| json!({"type": "string", "format": format, "maxLength": 40});
    let either = json!({"x-kubernetes-int-or-string": true, "maxLength": 9});
    let schema = object(json!({
        "i": int(), "d": {"type": "number"}, "s": text(20), "u": text(20), "absent": text(20),
        "none": {"type": "string", "nullable": true}, "share": either, "count": either,
        "blob": formatted("byte"), "wait": formatted("duration"), "day": formatted("date"),
        "time": formatted("date-time"), "ints": list(int(), 10), "words": list(text(20), 10),
        "set": {"type": "array", "items": text(20), "maxItems": 9, "x-kubernetes-list-type": "set"},
        "keyed": list(pairs, 3), "o": object(json!({"a": int(), "n": object(json!({"x": int()}))})),
        "m": {"type": "object", "additionalProperties": int(), "maxProperties": 10},
        "any": {"x-kubernetes-preserve-unknown-fields": true},
        "inner": {"type": "object", "x-kubernetes-embedded-resource": true},
        "a-b.c/d__e": int(), "namespace": text(20),
    }));
    let pair = |k: &str, v: i64| json!({"k": k, "v": v});
    let value = json!({
        "i": 7, "d": 2, "s": "hello world", "u": "héllo ✓", "none": null, "share": "50%",
        "count": 3, "blob": "aGk=", "wait": "3 days 2h", "day": "2024-02-29",
        "time": "2024-03-10T01:02:03.5+02:00", "ints": [3, 1, 2], "words": ["b", "a", "b"],
        "set": ["x", "y"], "o": {"a": 1}, "m": {"a": 1}, "any": 1, "a-b.c/d__e": 1,
        "keyed": [
            [pair("a", 1), pair("b", 2)], [pair("b", 2), pair("a", 1)], [pair("b", 3), pair("c", 4)],
        ],
        "inner": {"apiVersion": "v1", "kind": "K", "metadata": {"name": "n"}}, "namespace": "ns",
    });
    (schema, value)
}
