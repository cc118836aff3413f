//! VolumeAttachments.

use super::{API_VERSION, size_of_map, validate_driver_name, volume_spec};
use crate::common::prelude::*;

const ERRORS: [&str; 2] = ["status.attachError", "status.detachError"];
const MOST_METADATA_BYTES: usize = 256 * 1024;

pub fn kind() -> Kind {
    builtin(API_VERSION, "VolumeAttachment", "volumeattachments", Attachment)
        .cluster_scoped()
        .with_status()
        .conduct(|conduct| {
            conduct.requires_version = true;
            conduct.returns_deleted = true;
        })
}

struct Attachment;

impl Rules for Attachment {
    fn default(&self, attachment: &mut Value) {
        if let Some(spec) = attachment.at_mut("spec.source.inlineVolumeSpec") {
            volume_spec::default(spec);
        }
    }

    fn prepare(&self, attachment: &mut Value, write: &Write) {
        if write.subresource == "status" {
            keep_metadata(attachment, write);
            // Error codes belong to a feature that is off.
            for error in ERRORS {
                attachment.at_mut(error).and_then(|error| error.remove_at("errorCode"));
            }
        }
    }

    fn validate(&self, attachment: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(attachment);
        let spec = root.at("spec");
        errors.has_text(spec.at("attacher"));
        errors.named(spec.at("nodeName"), name::subdomain);
        validate_source(spec.at("source"), errors);
        if write.old.is_none() {
            validate_driver_name(spec.at("attacher"), errors);
            errors.named_if_set(spec.at("source.persistentVolumeName"), name::subdomain);
        }
        errors.all_immutable(attachment, write, &["spec"]);
        let metadata = root.at("status.attachmentMetadata");
        if size_of_map(metadata.value) > MOST_METADATA_BYTES {
            errors.too_long(metadata, MOST_METADATA_BYTES);
        }
        ERRORS.iter().for_each(|error| errors.at_most_bytes(root.at(error).at("message"), 1024));
    }

    fn reset_fields(&self, subresource: &str) -> &'static [&'static str] {
        if subresource == "status" { &["metadata", "spec"] } else { &["status"] }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            Column {
                format: "name".into(),
                ..table::text("Attacher", "The driver that attaches it.")
            },
            table::text("PV", "The volume to attach."),
            table::text("Node", "The node to attach it to."),
            table::boolean("Attached", "Whether it is attached."),
        ])
    }

    fn cells(&self, attachment: &Value, now: Timestamp) -> Vec<Value> {
        let spec = &attachment["spec"];
        row![
            table::name(attachment),
            spec["attacher"].text(),
            spec.at("source.persistentVolumeName").text(),
            spec["nodeName"].text(),
            attachment.at("status.attached").flag(),
            age_cell(attachment, now),
        ]
    }
}

fn validate_source(source: Cursor, errors: &mut FieldErrors) {
    let exactly_one = "must specify exactly one of inlineVolumeSpec and persistentVolumeName";
    match (source.at("inlineVolumeSpec").set(), source.at("persistentVolumeName").set()) {
        (None, None) => errors.required(source, exactly_one),
        (Some(_), Some(_)) => errors.forbidden(source, exactly_one),
        (Some(inline), None) => volume_spec::validate_inline(inline, errors),
        (None, Some(name)) if name.text().is_empty() => {
            errors.required(name, "must specify non empty persistentVolumeName");
        }
        (None, Some(_)) => {}
    }
}
