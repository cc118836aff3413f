//! PersistentVolumeClaims.

use insula_apis::quantity::Quantity;

use super::{CLASS_ANNOTATION, access_modes_cell, class_annotation_warning, class_of, phase_cell};
use crate::common::prelude::*;
use crate::common::{claim, resources};

const SIZE: &str = "spec.resources.requests.storage";
const ATTRIBUTES_CLASS: &str = "spec.volumeAttributesClassName";
const RESIZE_STATES: &[&str] = &[
    "ControllerResizeInProgress",
    "ControllerResizeInfeasible",
    "NodeResizeInProgress",
    "NodeResizeInfeasible",
    "NodeResizePending",
];

pub fn kind() -> Kind {
    builtin("v1", "PersistentVolumeClaim", "persistentvolumeclaims", Claim)
        .short(&["pvc"])
        .with_status()
        .conduct(|conduct| conduct.returns_deleted = true)
}

struct Claim;

impl Rules for Claim {
    fn default(&self, claim: &mut Value) {
        claim::default_spec(claim.slot("spec"));
        claim.set_default("status.phase", "Pending");
        resources::round_up(claim.at_mut("status.capacity"));
        resources::round_up(claim.at_mut("status.allocatedResources"));
    }

    fn prepare(&self, claim: &mut Value, write: &Write) {
        claim.set_default("status.phase", "Pending");
        let had_source = write.old.is_some_and(|old| !old.at("spec.dataSourceRef").is_null());
        pair_sources(claim.slot("spec"), had_source);
    }

    fn validate(&self, claim: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(claim);
        if write.subresource == "status" {
            return validate_status(root.at("status"), errors);
        }
        claim::validate_spec(root.at("spec"), errors);
        if let Some(old) = write.old {
            validate_change(claim, old, errors);
        }
    }

    fn warnings(&self, claim: &Value, write: &Write) -> Vec<String> {
        if write.subresource == "status" {
            return Vec::new();
        }
        let of_spec = claim::spec_warnings(Cursor::named("spec", &claim["spec"]));
        class_annotation_warning(claim).into_iter().chain(of_spec).collect()
    }

    fn columns(&self) -> Vec<Column> {
        let mut columns = table::between([
            table::text("Status", "Whether the claim is bound."),
            table::text("Volume", "The volume that it is bound to."),
            table::text("Capacity", "The size of that volume."),
            table::text("Access Modes", "How that volume can be mounted."),
            table::text("StorageClass", "The class of storage asked for."),
            table::text("VolumeAttributesClass", "The class of attributes asked for."),
        ]);
        columns.push(table::text("VolumeMode", "A filesystem or a block device.").wide());
        columns
    }

    fn cells(&self, claim: &Value, now: Timestamp) -> Vec<Value> {
        let volume = claim.at("spec.volumeName").text();
        let (capacity, modes) = match volume {
            "" => Default::default(),
            _ => (
                Quantity::of(claim.at("status.capacity.storage")).to_string(),
                access_modes_cell(claim.at("status.accessModes")),
            ),
        };
        row![
            table::name(claim),
            phase_cell(claim),
            volume,
            capacity,
            modes,
            class_of(claim).unwrap_or_default(),
            claim.at(ATTRIBUTES_CLASS).as_str().unwrap_or(table::UNSET),
            age_cell(claim, now),
            claim.at("spec.volumeMode").text(),
        ]
    }
}

/// Keeps `dataSource` and `dataSourceRef` alike, after dropping what a new one may not name:
/// another namespace, or in the older field, anything but a claim or a snapshot.
fn pair_sources(spec: &mut Value, had_source: bool) {
    let is_remote = |spec: &Value| !spec.at("dataSourceRef.namespace").text().is_empty();
    if !had_source && is_remote(spec) {
        spec.remove_at("dataSourceRef");
    }
    if spec["dataSourceRef"].is_null() {
        let source = &spec["dataSource"];
        let known = matches!(
            (source["apiGroup"].text(), source["kind"].text()),
            ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot")
        );
        if !known && !had_source {
            spec.remove_at("dataSource");
        }
        spec.set("dataSourceRef", spec["dataSource"].clone());
    } else if spec["dataSource"].is_null() && !is_remote(spec) {
        spec.set("dataSource", spec["dataSourceRef"].clone());
        spec.remove_at("dataSource.namespace");
    }
}

fn validate_change(claim: &Value, old: &Value, errors: &mut FieldErrors) {
    let old_annotation = annotation(old, CLASS_ANNOTATION);
    let class = claim.at("spec.storageClassName").as_str();
    // A class may be named once, and must then agree with the annotation that it replaces.
    let names_class = old.at("spec.storageClassName").is_null()
        && class.is_some_and(|class| old_annotation.is_none_or(|old| old == class));
    let new_annotation = annotation(claim, CLASS_ANNOTATION);
    let replaced = names_class && new_annotation.is_none();
    if !replaced && new_annotation.unwrap_or_default() != old_annotation.unwrap_or_default() {
        let field = format_args!("metadata.annotations.{CLASS_ANNOTATION}");
        errors.invalid_as(field, new_annotation.unwrap_or_default(), "field is immutable");
    }

    let bound = old.at("status.phase") == "Bound";
    let mutable = [
        ("volumeName", old.at("spec.volumeName").is_null()),
        ("storageClassName", names_class),
        ("resources.requests.storage", bound),
        ("volumeAttributesClassName", bound),
    ];
    let mut rest = claim["spec"].clone();
    for (path, _) in mutable.into_iter().filter(|(_, may_change)| *may_change) {
        rest.set(path, old["spec"].at(path).clone());
    }
    for list in ["resources.requests", "resources.limits"] {
        if resources::same_amounts(rest.at(list), old["spec"].at(list)) {
            rest.set(list, old["spec"].at(list).clone());
        }
    }
    if rest != old["spec"] {
        let detail = "spec is immutable after creation except resources.requests and \
            volumeAttributesClassName for bound claims";
        errors.forbidden("spec", detail);
    }

    let size = Quantity::of(claim.at(SIZE));
    if size < Quantity::of(old.at(SIZE)) && size <= Quantity::of(old.at("status.capacity.storage"))
    {
        errors.forbidden(SIZE, "field can not be less than status.capacity");
    }
    errors.immutable(
        Cursor::named("volumeMode", claim.at("spec.volumeMode")),
        old.at("spec.volumeMode"),
    );
    let attributes = claim.at(ATTRIBUTES_CLASS);
    if attributes.text().is_empty() && !old.at("status.currentVolumeAttributesClassName").is_null()
    {
        let to = if attributes.is_null() { "nil" } else { "empty string" };
        let when = "when status.currentVolumeAttributesClassName is not nil";
        errors.unchanged(
            ATTRIBUTES_CLASS,
            claim,
            old,
            format_args!("update to {to} is forbidden {when}"),
        );
    }
}

fn validate_status(status: Cursor, errors: &mut FieldErrors) {
    let (states, allocated) =
        (status.at("allocatedResourceStatuses"), status.at("allocatedResources"));
    for (resource, state) in states.value.entries() {
        validate_resource(resource, states, errors);
        errors.one_of(Cursor::named("status.allocatedResourceStatuses", state), RESIZE_STATES);
    }
    let capacity = status.at("capacity");
    let allocated = allocated.entries().filter(|(it, _)| validate_resource(it, allocated, errors));
    for (_, amount) in allocated.collect::<Vec<_>>().into_iter().chain(capacity.entries()) {
        if Quantity::of(amount.value).nanos < 0 {
            errors.invalid(amount, "must be a valid resource quantity");
        }
    }
}

/// Whether a claim can have this resource; blames its list if not.
fn validate_resource(resource: &str, list: Cursor, errors: &mut FieldErrors) -> bool {
    let well_formed = name::qualified(resource).is_empty();
    let supported = resource == "storage" || !resources::is_native(resource);
    errors.named_as(list, resource, name::qualified);
    if well_formed && !supported {
        errors.add_with(Problem::NotSupported, list, resource, r#"supported values: "storage""#);
    }
    well_formed && supported
}
