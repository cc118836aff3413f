//! JSON merge patch, RFC 7396.

use insula_apis::ApiError;
use serde_json::Value;

use crate::go;

/// Applies an `application/merge-patch+json` body, which must be an object.
pub fn merge_patch(object: &mut Value, patch: Value) -> Result<(), ApiError> {
    match patch {
        Value::Object(_) => {
            merge(object, patch);
            Ok(())
        }
        Value::Null => Err(ApiError::bad_request("Invalid JSON Patch")),
        _ => Err(ApiError::bad_request(format_args!(
            "error decoding patch: {}",
            go::cannot_unmarshal(&patch, go::A_MAP)
        ))),
    }
}

fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(entries), Value::Object(patch)) => {
            for (name, value) in patch {
                match value {
                    Value::Null => drop(entries.remove(&name)),
                    _ => merge(entries.entry(name).or_insert(Value::Null), value),
                }
            }
        }
        (target, mut patch) => {
            if !target.is_object() {
                drop_null_entries(&mut patch);
            }
            *target = patch;
        }
    }
}

/// Unlike the RFC, upstream also looks inside lists.
pub(super) fn drop_null_entries(value: &mut Value) {
    match value {
        Value::Object(entries) => entries.retain(|_, value| {
            drop_null_entries(value);
            !value.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_null_entries),
        _ => {}
    }
}
