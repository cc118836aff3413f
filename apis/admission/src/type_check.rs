//! Finds a policy's mistakes about the kinds that it names, for its `status.typeChecking`.

use std::collections::BTreeMap;
use std::sync::Arc;

use insula_apis::Kind;
use insula_apis::json::Json;
use insula_apis::schema::{Schema, Type};
use insula_cel::policy::{Compiler, Purpose};
use serde_json::{Map, Value, json};

use crate::notes::clipped;

const MOST_KINDS: usize = 10;
const MOST_LOOKUPS: usize = 1000;
const MOST_WARNINGS: usize = 20;

/// `find` takes a group, a version and a plural. Wildcards name no kind.
pub fn type_check(
    spec: &Value,
    params: Option<&Kind>,
    find: impl Fn(&str, &str, &str) -> Option<Arc<Kind>>,
) -> Value {
    let params = spec["paramKind"].is_object().then(|| params.map_or(Value::Null, schema_of));
    let mut compiler = Compiler::checking(params.as_ref());
    let mut warnings = BTreeMap::<_, Vec<String>>::new();
    for kind in named_kinds(spec.at("matchConstraints.resourceRules"), find) {
        compiler.turn_to(&schema_of(&kind));
        for variable in spec["variables"].items() {
            compiler.define(variable["name"].text(), variable["expression"].text());
        }
        for (index, validation) in spec["validations"].items().iter().enumerate() {
            for (field, purpose) in
                [("expression", Purpose::Validation), ("messageExpression", Purpose::Message)]
            {
                let source = validation[field].as_str();
                if let Some(mistake) = source.and_then(|it| compiler.mistake_in(it, purpose)) {
                    let Kind { group, version, name, .. } = &*kind;
                    let warning = format!("{group}/{version}, Kind={name}: {mistake}\n");
                    warnings.entry((index, field)).or_default().push(warning);
                }
            }
        }
    }
    let entry = |((index, field), texts): ((usize, &str), Vec<String>)| json!({"fieldRef": format!("spec.validations[{index}].{field}"), "warning": clipped(&texts.join("\n"))});
    let warnings: Vec<_> = warnings.into_iter().take(MOST_WARNINGS).map(entry).collect();
    if warnings.is_empty() { json!({}) } else { json!({"expressionWarnings": warnings}) }
}

fn named_kinds(
    rules: &Value,
    find: impl Fn(&str, &str, &str) -> Option<Arc<Kind>>,
) -> Vec<Arc<Kind>> {
    let named = rules.items().iter().flat_map(|rule| {
        rule["apiGroups"].texts().flat_map(move |group| {
            rule["apiVersions"].texts().flat_map(move |version| {
                rule["resources"].texts().map(move |plural| (group, version, plural))
            })
        })
    });
    let found = named
        .take(MOST_LOOKUPS)
        .filter_map(|(group, version, plural)| find(group, version, plural));
    let sorted: BTreeMap<_, _> =
        found.map(|it| ((it.group.clone(), it.version.clone(), it.name.clone()), it)).collect();
    sorted.into_values().take(MOST_KINDS).collect()
}

/// The part of a kind's OpenAPI schema that decides CEL's types.
fn schema_of(kind: &Kind) -> Value {
    let Some(stated) = &kind.openapi else { return outline(&kind.schema) };
    let mut schema = stated.clone();
    schema.set("properties.metadata", outline(&insula_apis::schema::object_meta()));
    for field in ["properties.apiVersion.type", "properties.kind.type"] {
        schema.set(field, "string");
    }
    schema
}

fn outline(schema: &Schema) -> Value {
    let dynamic = || json!({"x-kubernetes-int-or-string": true});
    match (schema.kind, &schema.element) {
        // The one built-in schema that contains itself.
        _ if schema.name().is_some_and(|name| name.ends_with(".JSONSchemaProps")) => dynamic(),
        (Type::Array, Some(items)) => json!({"type": "array", "items": outline(items)}),
        (Type::Object, Some(values)) => {
            json!({"type": "object", "additionalProperties": outline(values)})
        }
        (Type::Object, None) => {
            let fields = schema.fields.iter().map(|it| (it.name.to_string(), outline(&it.schema)));
            json!({"type": "object", "properties": fields.collect::<Map<_, _>>()})
        }
        (Type::String, _) => json!({"type": "string"}),
        (Type::Bytes, _) => json!({"type": "string", "format": "byte"}),
        (Type::Time | Type::MicroTime, _) => json!({"type": "string", "format": "date-time"}),
        (Type::Boolean, _) => json!({"type": "boolean"}),
        (Type::Int32 | Type::Int64, _) => json!({"type": "integer"}),
        (Type::Number, _) => json!({"type": "number"}),
        _ => dynamic(),
    }
}
