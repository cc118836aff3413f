//! Validation of pods and pod templates.
//!
//! Some blamed paths do not exist in the object, or lack an index. They are upstream's, and clients
//! match on them.

mod annotations;
mod containers;
mod environment;
mod files;
mod probes;
mod requirements;
mod scheduling;
mod security;
mod spec;
mod status;
mod update;
mod volumes;
mod windows;

use insula_apis::{Cursor, FieldErrors, Write, meta};
pub use scheduling::tolerations;
pub use security::apparmor_profile;
pub use volumes::source as volume_source;
pub use windows::is_host_label;

use crate::common::Checks;

/// The field that upstream blames when the whole request is at fault.
const WHOLE_POD: &str = "[]";

pub(super) fn pod(pod: Cursor, write: &Write, errors: &mut FieldErrors) {
    let (meta, spec) = (pod.at("metadata"), pod.at("spec"));
    annotations::validate(meta.at("annotations"), spec.value, errors);
    if write.subresource != "status" {
        spec::validate(spec, Some(meta.value), errors);
        validate_as_pod(spec, errors);
    }
    let Some(old) = write.old else {
        if spec.at("ephemeralContainers").count() > 0 {
            errors.forbidden(spec.at("ephemeralContainers"), "cannot be set on create");
        }
        if spec.at("nodeName").is_set() && spec.at("schedulingGates").count() > 0 {
            let detail = "cannot be set until all schedulingGates have been cleared";
            errors.forbidden(spec.at("nodeName"), detail);
        }
        return annotations::match_fields(&meta.value["annotations"], spec, errors);
    };
    annotations::validate_change(meta.at("annotations"), &old["metadata"]["annotations"], errors);
    match write.subresource {
        "status" => status::validate(pod.at("status"), old, errors),
        "ephemeralcontainers" => update::ephemeral_containers(spec, old, errors),
        "resize" => update::resize(spec, old, errors),
        _ => update::spec(spec, &old["spec"], errors),
    }
}

/// What a template may leave for admission to put right.
fn validate_as_pod(spec: Cursor, errors: &mut FieldErrors) {
    for volume in spec.at("volumes").items().filter(|_| !spec.at("serviceAccountName").is_set()) {
        for source in volume.at("projected.sources").items() {
            let detail = "must not be specified when serviceAccountName is not set";
            forbid(source, &["serviceAccountToken"], detail, errors);
        }
    }
    for list in ["containers", "initContainers"] {
        spec.at(list).items().for_each(|container| containers::trimmed_image(container, errors));
    }
}

/// Checks a `PodTemplateSpec`.
pub fn template(template: Cursor, errors: &mut FieldErrors) {
    let (meta, spec) = (&template.value["metadata"], template.at("spec"));
    template_metadata(template, errors);
    spec::validate(spec, None, errors);
    annotations::match_fields(&meta["annotations"], spec, errors);
    if spec.at("ephemeralContainers").count() > 0 {
        let detail = "ephemeral containers not allowed in pod template";
        errors.forbidden(spec.at("ephemeralContainers"), detail);
    }
}

fn template_metadata(template: Cursor, errors: &mut FieldErrors) {
    let (meta, spec) = (&template.value["metadata"], &template.value["spec"]);
    let blamed = |field| template.at(field).holding(&meta[field]);
    meta::validate_labels(blamed("labels"), errors);
    meta::validate_annotations(blamed("annotations"), errors);
    annotations::validate(blamed("annotations"), spec, errors);
}

/// Refuses each of these fields that is present.
pub fn forbid(parent: Cursor, fields: &[&str], detail: &str, errors: &mut FieldErrors) {
    present(&parent, fields).for_each(|field| errors.forbidden(field, detail));
}

/// Those of these fields that are present.
pub fn present<'v, 'p>(
    parent: &'p Cursor<'v, '_>,
    fields: &'p [&str],
) -> impl Iterator<Item = Cursor<'v, 'p>> {
    fields.iter().filter_map(|field| parent.at(field).set())
}

/// Requires each of these strings or lists to be non-empty.
pub fn require(parent: Cursor, fields: &[&str], errors: &mut FieldErrors) {
    for field in fields.iter().map(|field| parent.at(field)).filter(|field| field.count() == 0) {
        errors.has_text(field);
    }
}

pub fn non_negative(parent: Cursor, fields: &[&str], errors: &mut FieldErrors) {
    fields.iter().for_each(|field| errors.non_negative(parent.at(field)));
}
