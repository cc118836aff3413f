//! Reading and carrying over parts of whole objects.

use insula_apis::Write;
use insula_apis::json::Json;
use serde_json::Value;

pub fn annotation<'o>(object: &'o Value, key: &str) -> Option<&'o str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn label<'o>(object: &'o Value, key: &str) -> Option<&'o str> {
    object["metadata"]["labels"][key].as_str()
}

/// Undoes whatever this write did at `path`.
pub fn keep(object: &mut Value, path: &str, write: &Write) {
    object.set(path, write.old.map(|old| old.at(path).clone()));
}

/// Undoes this write's changes to the metadata that clients own.
pub fn keep_metadata(object: &mut Value, write: &Write) {
    for path in [
        "metadata.labels",
        "metadata.annotations",
        "metadata.finalizers",
        "metadata.ownerReferences",
    ] {
        keep(object, path, write);
    }
}
