//! The `spec` of a PersistentVolumeClaim, which claim templates have too.

use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use insula_apis::{Cursor, FieldErrors, meta, name};
use serde_json::Value;

use super::{Checks, resources};

pub const VOLUME_MODES: &[&str] = &["Block", "Filesystem"];
const ACCESS_MODES: &[&str] =
    &["ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod"];

pub fn default_spec(spec: &mut Value) {
    spec.set_default("volumeMode", "Filesystem");
    resources::round_up(spec.at_mut("resources.limits"));
    resources::round_up(spec.at_mut("resources.requests"));
}

pub fn validate_spec(spec: Cursor, errors: &mut FieldErrors) {
    validate_access_modes(spec.at("accessModes"), "at least 1 access mode is required", errors);
    meta::validate_selector(spec.at("selector"), errors);
    let (amount, blamed) = (spec.value.at("resources.requests.storage"), "resources[storage]");
    if amount.is_null() {
        errors.required(spec.at(blamed), "");
    } else if Quantity::of(amount).nanos <= 0 {
        errors.invalid_as(spec.at(blamed), amount.text(), "must be greater than zero");
    }
    errors.named_if_any(spec.at("storageClassName"), name::subdomain);
    errors.one_of_if_set(spec.at("volumeMode"), VOLUME_MODES);
    validate_sources(spec, errors);
    errors.named_if_any(spec.at("volumeAttributesClassName"), name::subdomain);
}

/// `if_empty` explains the refusal of an empty list.
pub fn validate_access_modes(modes: Cursor, if_empty: &str, errors: &mut FieldErrors) {
    if modes.count() == 0 {
        errors.required(modes, if_empty);
    }
    errors.each_one_of(modes, ACCESS_MODES);
    let has_any = |wanted: &[&str]| modes.value.texts().any(|mode| wanted.contains(&mode));
    let (shared, exclusive) = ACCESS_MODES.split_at(3);
    if has_any(shared) && has_any(exclusive) {
        errors.forbidden(modes, "may not use ReadWriteOncePod with other access modes");
    }
}

fn validate_sources(spec: Cursor, errors: &mut FieldErrors) {
    let (source, reference) = (spec.at("dataSource"), spec.at("dataSourceRef"));
    for source in [source, reference].into_iter().filter(Cursor::is_set) {
        errors.has_text(source.at("name"));
        errors.has_text(source.at("kind"));
        let kind = source.at("kind").text();
        if source.at("apiGroup").text().is_empty() && kind != "PersistentVolumeClaim" {
            let detail = "must be 'PersistentVolumeClaim' when referencing the default apiGroup";
            errors.invalid_as(source, kind, detail);
        }
        errors.named_if_any(source.at("apiGroup"), name::subdomain);
        errors.named_if_any(source.at("namespace"), name::label);
    }
    if !source.is_set() || !reference.is_set() {
        return;
    }
    let differs = |field: &str| source.value[field] != reference.value[field];
    if !reference.at("namespace").text().is_empty() {
        let detail = "may not be specified when dataSourceRef.namespace is specified";
        errors.invalid_as(spec, source.to_string(), detail);
    } else if ["apiGroup", "kind", "name"].into_iter().any(differs) {
        errors.invalid_as(spec, source.to_string(), "must match dataSourceRef");
    }
}

pub fn spec_warnings(spec: Cursor) -> Vec<String> {
    let fractional = ["resources.requests", "resources.limits"].into_iter().filter_map(|list| {
        let list = spec.at(list);
        let amount = list.key("storage");
        (!Quantity::of(amount.value).is_whole()).then(|| {
            format!(
                "{amount}: fractional byte value {} is invalid, must be an integer",
                amount.value
            )
        })
    });
    fractional.collect()
}
