//! ConfigMaps and Secrets.

mod config_map;
mod secret;

use crate::common::prelude::*;

const MOST_BYTES: usize = 1024 * 1024;

pub fn kinds() -> [Kind; 2] {
    [config_map::kind(), secret::kind()]
}

/// How many bytes padded base64 stands for.
fn decoded_length(text: &str) -> usize {
    text.trim_end_matches('=').len() * 3 / 4
}

/// Checks the keys of `data`, and returns the size of its values.
fn validate_keys(data: Cursor, size: fn(&str) -> usize, errors: &mut FieldErrors) -> usize {
    let mut total = 0;
    for (key, entry) in data.entries() {
        errors.named_as(entry, key, crate::common::names::config_key);
        total += size(entry.text());
    }
    total
}

fn validate_frozen(object: &Value, write: &Write, errors: &mut FieldErrors) {
    let Some(old) = write.old.filter(|old| old["immutable"].flag()) else { return };
    for field in ["immutable", "data", "binaryData"] {
        errors.unchanged(field, object, old, "field is immutable when `immutable` is set");
    }
}
