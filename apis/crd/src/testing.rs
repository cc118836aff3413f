//! Runs writes as the server does, without a store.

use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{Kind, Write};
use serde_json::{Value, json};

use crate::{compile, crd_kind};

pub const NOW: Timestamp = Timestamp::constant(1_700_000_000, 0);

/// A valid definition of `widgets.example.com`, with `schema` as that of their `spec`.
pub fn definition(schema: Value) -> Value {
    let root = json!({"type": "object", "properties": {"spec": schema}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": root}},
            ],
        },
    })
}

pub fn kinds(crd: Value) -> Vec<Kind> {
    compile(&write(&crd_kind(), crd, None, "").unwrap()["spec"]).unwrap()
}

pub fn widget(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec})
}

/// The object that would be stored, or each cause of its refusal as `field reason`, sorted.
pub fn write(
    kind: &Kind,
    mut object: Value,
    old: Option<&Value>,
    subresource: &str,
) -> Result<Value, Vec<String>> {
    let write = Write { old, subresource, now: NOW };
    kind.schema.decode(&mut object).unwrap();
    kind.rules.default(&mut object);
    match old {
        Some(old) => kind.prepare_update(&mut object, old, &write),
        None => kind.prepare_create(&mut object, "uid", &write),
    }
    let Err(refusal) = kind.validate(&object, &write) else { return Ok(object) };
    let describe = |cause: &Value| {
        let reason = cause["reason"].text().trim_start_matches("FieldValue");
        format!("{} {reason}", cause["field"].text())
    };
    let mut causes: Vec<_> =
        refusal.to_status().at("details.causes").items().iter().map(describe).collect();
    causes.sort();
    causes.dedup();
    Err(causes)
}

/// The causes of a refusal in one line, which is empty if the write is accepted.
pub fn causes(kind: &Kind, object: Value, old: Option<&Value>, subresource: &str) -> String {
    write(kind, object, old, subresource).err().unwrap_or_default().join(", ")
}

/// The rows of a table that has one on each line, with ` | ` between its cells.
pub fn rows<const CELLS: usize>(table: &str) -> impl Iterator<Item = [&str; CELLS]> {
    table.lines().filter(|line| !line.trim().is_empty()).map(|line| {
        let mut cells = line.split(" |").map(str::trim);
        std::array::from_fn(|_| cells.next().unwrap_or_default())
    })
}

/// Reads JSON in which `x-` is short for `x-kubernetes-`.
pub fn parse(text: &str) -> Value {
    serde_json::from_str(&text.replace("\"x-", "\"x-kubernetes-")).expect(text)
}
