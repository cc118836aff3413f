//! The values that the `scale` subresource reads, which every write has to keep readable.

use insula_apis::json::{Json, go_type};
use insula_apis::kind::{Scale, scalar_text};
use insula_apis::{FieldErrors, Problem};
use serde_json::Value;

pub fn paths(declared: &Value) -> Option<Scale> {
    let path = |field: &str| Some(declared[field].text().strip_prefix('.')?.to_owned());
    Some(Scale {
        spec_replicas: path("specReplicasPath")?,
        status_replicas: path("statusReplicasPath")?,
        selector: path("labelSelectorPath"),
    })
}

pub fn validate(scale: &Scale, object: &Value, status_only: bool, errors: &mut FieldErrors) {
    let replicas = [&scale.spec_replicas, &scale.status_replicas];
    for path in &replicas[usize::from(status_only)..] {
        let (count, detail) = match read(object, path, "int64").map(|count| count.map(Json::int)) {
            Err(detail) => (0, detail),
            Ok(Some(count @ ..0)) => (count, "should be a non-negative integer".into()),
            Ok(Some(count)) if count > i32::MAX.into() => {
                (count, format!("should be less than or equal to {}", i32::MAX))
            }
            Ok(_) => continue,
        };
        errors.add_with(Problem::Invalid, format_args!(".{path}"), count, detail);
    }
    if let Some(path) = &scale.selector
        && let Err(detail) = read(object, path, "string")
    {
        errors.add_with(Problem::Invalid, format_args!(".{path}"), "", detail);
    }
}

/// The value at a path, which has to be of the type that Go calls `wanted`.
fn read<'v>(object: &'v Value, path: &str, wanted: &str) -> Result<Option<&'v Value>, String> {
    let mut value = object;
    for (depth, name) in path.split('.').enumerate() {
        match value.get(name) {
            Some(field) => value = field,
            None if value.is_object() || value.is_null() => return Ok(None),
            None => {
                let parent = path.split('.').take(depth + 1).collect::<Vec<_>>().join(".");
                return Err(mismatch(&parent, value, "map[string]interface{}"));
            }
        }
    }
    if go_type(value) == wanted { Ok(Some(value)) } else { Err(mismatch(path, value, wanted)) }
}

fn mismatch(path: &str, value: &Value, wanted: &str) -> String {
    let shown = if value.is_null() { "<nil>".into() } else { scalar_text(value) };
    format!(".{path} accessor error: {shown} is of the type {}, expected {wanted}", go_type(value))
}
