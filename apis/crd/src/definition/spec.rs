//! A definition's group, scope and names, and what an update may not change.

use insula_apis::json::Json;
use insula_apis::name::{self, Complaints};
use insula_apis::{Cursor, FieldErrors};
use serde_json::Value;

use super::{conversion, versions};
use crate::keyword;
use crate::naming::is_established;
use crate::place::SHORT_GROUPS;

/// Whether a definition leaves its group empty on purpose.
fn is_core(crd: Cursor) -> bool {
    crd.at("spec.group").text().is_empty() && crd.at("metadata.name").text().ends_with(".core")
}

pub fn validate_object_name(crd: Cursor, errors: &mut FieldErrors) {
    let group = if is_core(crd) { "core" } else { crd.at("spec.group").text() };
    let wanted = format!("{}.{group}", crd.at("spec.names.plural").text());
    for name in [crd.at("metadata.generateName"), crd.at("metadata.name")] {
        if !name.text().is_empty() && name.text() != wanted {
            errors.invalid(name, r#"must be spec.names.plural+"."+spec.group"#);
        }
    }
}

fn validate_group(group: Cursor, errors: &mut FieldErrors) {
    if group.text().is_empty() {
        errors.required(group, "");
    } else if !refuse(group, name::subdomain(group.text()), errors) && !group.text().contains('.') {
        errors.invalid(group, "should be a domain with at least one dot");
    }
}

pub fn validate(crd: Cursor, old_crd: Option<&Value>, errors: &mut FieldErrors) {
    let spec = crd.field("spec");
    if !is_core(crd) && !SHORT_GROUPS.contains(&spec.field("group").text()) {
        validate_group(spec.field("group"), errors);
    }
    require_one_of(spec.field("scope"), &["Cluster", "Namespaced"], errors);

    let (preserves, strategy) =
        (spec.field("preserveUnknownFields"), spec.at("conversion.strategy"));
    if preserves.flag() {
        let mut versions = spec.value["versions"].items().iter();
        if versions.any(|it| keyword::uses(it.at("schema.openAPIV3Schema"), "default")) {
            errors.invalid(preserves, "must be false in order to use defaults in the schema");
        }
        if strategy.text() != "None" {
            errors.invalid(strategy, "must be None if spec.preserveUnknownFields is true");
        }
    }

    versions::validate_list(spec, errors);
    let names = spec.field("names");
    for field in ["plural", "singular", "kind", "listKind"].map(|field| names.field(field)) {
        if field.text().is_empty() {
            errors.required(field, "");
        }
    }
    validate_names(names, errors);
    versions::validate_content(spec, errors);
    conversion::validate(spec.field("conversion"), old_crd, errors);

    if let Some(old) = old_crd {
        let once_served = if is_established(old) { &["scope", "names.kind"][..] } else { &[] };
        for field in once_served.iter().chain(&["group", "names.plural"]) {
            errors.immutable(spec.at(field), old["spec"].at(field));
        }
    }
}

pub fn validate_names(names: Cursor, errors: &mut FieldErrors) {
    let [plural, singular, kind, list_kind] =
        ["plural", "singular", "kind", "listKind"].map(|field| names.field(field));
    let is_given = |name: &Cursor| !name.text().is_empty();
    [plural, singular].into_iter().filter(is_given).for_each(|name| check_label(name, errors));
    [kind, list_kind].into_iter().filter(is_given).for_each(|name| check_kind_name(name, errors));
    names.field("shortNames").items().for_each(|name| check_label(name, errors));
    if is_given(&kind) && kind.value == list_kind.value {
        errors.invalid(list_kind, "kind and listKind may not be the same");
    }
    names.field("categories").items().for_each(|name| check_label(name, errors));
}

/// Makes one error of any complaints, and tells whether there were some.
fn refuse(at: Cursor, complaints: Complaints, errors: &mut FieldErrors) -> bool {
    if !complaints.is_empty() {
        errors.invalid(at, complaints.join(","));
    }
    !complaints.is_empty()
}

pub fn check_label(at: Cursor, errors: &mut FieldErrors) {
    refuse(at, name::rfc1035_label(at.text()), errors);
}

pub fn check_kind_name(at: Cursor, errors: &mut FieldErrors) {
    let mut complaints = name::rfc1035_label(&at.text().to_lowercase());
    if let Some(first) = complaints.first_mut() {
        first.insert_str(0, "may have mixed case, but should otherwise match: ");
    }
    refuse(at, complaints, errors);
}

pub fn require_one_of(at: Cursor, supported: &[&str], errors: &mut FieldErrors) {
    match at.text() {
        "" => errors.required(at, ""),
        _ => errors.one_of(at, supported),
    }
}
