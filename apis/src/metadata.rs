//! Edits to the `metadata` of an object that is being written.

use serde_json::Value;

use crate::json::Json;

const ANNOTATIONS: &str = "metadata.annotations";
const FINALIZERS: &str = "metadata.finalizers";

pub fn is_terminating(object: &Value) -> bool {
    !object.at("metadata.deletionTimestamp").is_null()
}

pub fn set_label(object: &mut Value, key: &str, value: impl Into<Value>) {
    object.slot("metadata.labels").make_object().insert(key.into(), value.into());
}

pub fn set_annotation(object: &mut Value, key: &str, value: impl Into<Value>) {
    object.slot(ANNOTATIONS).make_object().insert(key.into(), value.into());
}

/// Returns whether it was there. The last one leaves no empty map behind.
pub fn remove_annotation(object: &mut Value, key: &str) -> bool {
    let annotations = object.at_mut(ANNOTATIONS).and_then(Value::as_object_mut);
    let left = annotations.and_then(|it| it.remove(key).map(|_| it.len()));
    if left == Some(0) {
        object.remove_at(ANNOTATIONS);
    }
    left.is_some()
}

/// Undoes whatever a writer did to these annotations.
pub fn keep_annotations(object: &mut Value, old: &Value, keys: &[&str]) {
    for key in keys {
        match old.at(ANNOTATIONS).get(key) {
            Some(kept) => set_annotation(object, key, kept.clone()),
            None => _ = remove_annotation(object, key),
        }
    }
}

pub fn add_finalizer(object: &mut Value, finalizer: &str) {
    if !has_finalizer(object, finalizer) {
        object.slot(FINALIZERS).make_list().push(finalizer.into());
    }
}

/// The last one leaves no empty list behind.
pub fn drop_finalizer(object: &mut Value, finalizer: &str) {
    let finalizers = object.slot(FINALIZERS).make_list();
    finalizers.retain(|held| held != finalizer);
    if finalizers.is_empty() {
        object.remove_at(FINALIZERS);
    }
}

/// Puts a finalizer back that a writer has taken off.
pub fn keep_finalizer(object: &mut Value, old: &Value, finalizer: &str) {
    if has_finalizer(old, finalizer) {
        add_finalizer(object, finalizer);
    }
}

fn has_finalizer(object: &Value, finalizer: &str) -> bool {
    object.at(FINALIZERS).texts().any(|held| held == finalizer)
}
