//! Patches, server-side apply and field ownership, with Kubernetes' results and errors.
//!
//! - `patch` has the three patches that know nothing of owners.
//! - `fields` has sets of fields, and the walks over objects that make and use them.
//! - `owners` keeps `metadata.managedFields` with those.

mod fields;
#[cfg(test)]
mod fixtures;
mod go;
mod owners;
mod patch;
#[cfg(test)]
mod properties;

pub use owners::{
    Manager, apply, apply_scale, keep_times_if_unchanged, record_scale, record_update,
    restore_malformed_owners,
};
pub use patch::{json_patch, merge_patch, strategic_merge_patch};

/// How deep a result may nest. serde_json reads 127 levels, and `managedFields` and lists add some.
const DEEPEST: usize = 120;

/// Stands for the values that an error would quote, if they are a Secret's.
const REDACTED: &str = "<secret contents redacted>";

fn is_secret(object: &serde_json::Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}
