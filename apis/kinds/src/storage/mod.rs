//! Volumes, claims on them, and the kinds that CSI drivers use. Nothing here binds or attaches.

mod attachment;
mod claim;
mod class;
mod csi;
mod volume;
mod volume_spec;

pub use class::is_default_class;

use crate::common::prelude::*;

const API_VERSION: &str = "storage.k8s.io/v1";
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

pub fn kinds() -> impl Iterator<Item = Kind> {
    let others = [attachment::kind(), claim::kind(), volume::kind()];
    others.into_iter().chain(class::kinds()).chain(csi::kinds())
}

/// The storage class that a claim or a volume names.
pub fn class_of(object: &Value) -> Option<&str> {
    annotation(object, CLASS_ANNOTATION).or(object.at("spec.storageClassName").as_str())
}

fn class_annotation_warning(object: &Value) -> Option<String> {
    let advice = r#"deprecated since v1.8; use "storageClassName" attribute instead"#;
    let annotated = annotation(object, CLASS_ANNOTATION);
    annotated.map(|_| format!("metadata.annotations[{CLASS_ANNOTATION}]: {advice}"))
}

fn phase_cell(object: &Value) -> &str {
    match object.at("metadata.deletionTimestamp") {
        Value::Null => object.at("status.phase").text(),
        _ => "Terminating",
    }
}

fn access_modes_cell(modes: &Value) -> String {
    let short = [
        ("ReadWriteOnce", "RWO"),
        ("ReadOnlyMany", "ROX"),
        ("ReadWriteMany", "RWX"),
        ("ReadWriteOncePod", "RWOP"),
    ];
    let present = short.into_iter().filter(|(long, _)| modes.texts().any(|mode| mode == *long));
    table::join(present.map(|(_, short)| short))
}

fn validate_driver_name(driver: Cursor, errors: &mut FieldErrors) {
    errors.has_text(driver);
    errors.at_most_bytes(driver, 63);
    errors.named(driver, crate::common::names::csi_driver);
}

/// The bytes of all the keys and values of a map of strings.
fn size_of_map(map: &Value) -> usize {
    map.entries().map(|(key, value)| key.len() + value.text().len()).sum()
}
