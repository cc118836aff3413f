//! Lets kubectl move between client-side and server-side apply.

use insula_apis::json::Json;
use insula_apis::meta::MOST_ANNOTATION_BYTES;
use serde_json::Value;

use super::{Manager, Target};
use crate::fields::check::check;
use crate::fields::diff::diff;
use crate::fields::{Fields, set};
use crate::go;

pub const KUBECTL: &str = "kubectl";
const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn annotation(object: &Value) -> &str {
    object["metadata"]["annotations"][ANNOTATION].text()
}

/// The fields that are still as client-side apply left them, which kubectl may take over.
pub fn untouched_fields(target: Target, live: &Value) -> Option<Fields> {
    let last: Value = serde_json::from_str(annotation(live)).ok()?;
    let shape = target.shape();
    if last["apiVersion"] != target.api_version || last["kind"] != target.kind {
        return None;
    }
    check(shape, &last).and_then(|()| check(shape, live)).ok()?;
    let mut fields = set::stated(shape, &last);
    let changes = diff(shape, &last, live).ok()?;
    set::subtract(&mut fields, &changes.written);
    set::subtract(&mut fields, &changes.removed);
    Some(fields)
}

/// The annotation that describes `config`, if this apply may have to update one.
pub fn next(live: &Value, config: &Value, manager: &Manager) -> Option<String> {
    if manager.name != KUBECTL || annotation(live).is_empty() && annotation(config).is_empty() {
        return None;
    }
    let mut config = config.clone();
    match config.at_mut("metadata.annotations") {
        Some(Value::Object(annotations)) => drop(annotations.remove(ANNOTATION)),
        _ => drop(config.remove_at("metadata.annotations")),
    }
    let mut text = String::new();
    go::write_json(&mut text, &config);
    Some(text + "\n")
}

/// Replaces the annotation if the object still has one, or drops it if it no longer fits.
pub fn refresh(object: &mut Value, text: String) {
    if annotation(object).is_empty() {
        return;
    }
    let annotations = object.slot("metadata.annotations").make_object();
    annotations.insert(ANNOTATION.into(), text.into());
    let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.text().len()).sum();
    if bytes > MOST_ANNOTATION_BYTES {
        annotations.remove(ANNOTATION);
    }
}
