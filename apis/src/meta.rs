//! Validation of the metadata that every object has.

use std::collections::HashSet;

use serde_json::Value;

use crate::json::Json;
use crate::kind::group_version;
use crate::name::{self, NameRule};
use crate::{Cursor, FieldErrors, Problem};

pub const ORPHAN_FINALIZER: &str = "orphan";
pub const FOREGROUND_FINALIZER: &str = "foregroundDeletion";
pub const MOST_ANNOTATION_BYTES: usize = 256 * 1024;
pub const MOST_MANAGER_BYTES: usize = 128;
const MOST_SUBRESOURCE_BYTES: usize = 256;

/// Checks the `metadata` of an object that is about to be stored.
pub fn validate(meta: Cursor, rule: NameRule, errors: &mut FieldErrors) {
    let (name, prefix) = (meta.at("name"), meta.at("generateName"));
    if !prefix.text().is_empty() {
        errors.invalid_each(prefix, rule.check_prefix(prefix.text()));
    }
    match name.text() {
        "" => errors.required(name, "name or generateName is required"),
        text => errors.invalid_each(name, rule.check(text)),
    }
    validate_content(meta, errors);
}

/// Checks all of `metadata` but the names.
pub fn validate_content(meta: Cursor, errors: &mut FieldErrors) {
    if meta.at("generation").int() < 0 {
        errors.invalid(meta.at("generation"), "must be greater than or equal to 0");
    }
    validate_labels(meta.at("labels"), errors);
    validate_annotations(meta.at("annotations"), errors);
    validate_owners(meta.at("ownerReferences"), errors);
    validate_finalizers(meta.at("finalizers"), errors);
    for entry in meta.at("managedFields").items() {
        validate_field_manager(entry.at("manager"), errors);
        if entry.at("subresource").text().len() > MOST_SUBRESOURCE_BYTES {
            errors.too_long(entry.at("subresource"), MOST_SUBRESOURCE_BYTES);
        }
    }
}

/// Checks a manager's name, in `managedFields` or as the `fieldManager` option.
pub fn validate_field_manager(name: Cursor, errors: &mut FieldErrors) {
    if name.text().len() > MOST_MANAGER_BYTES {
        return errors.too_long(name, MOST_MANAGER_BYTES);
    }
    for (position, letter) in name.text().char_indices() {
        if letter.is_control() || letter.is_whitespace() && letter != ' ' {
            let code = u32::from(letter);
            errors.invalid(
                name,
                format_args!("invalid character U+{code:04X} (at position {position})"),
            );
        }
    }
}

/// Checks what an update may not do to `metadata`.
pub fn validate_change(meta: Cursor, old: &Value, errors: &mut FieldErrors) {
    if !old["deletionTimestamp"].is_null() {
        let finalizers = meta.at("finalizers");
        let known: HashSet<_> = old["finalizers"].texts().collect();
        let is_new = |finalizer: &&Value| !known.contains(finalizer.text());
        let added: Vec<_> =
            finalizers.value.items().iter().filter(is_new).map(Value::to_string).collect();
        if !added.is_empty() {
            let rule = "no new finalizers can be added if the object is being deleted";
            let found = format_args!("found new finalizers []string{{{}}}", added.join(", "));
            errors.forbidden(finalizers, format_args!("{rule}, {found}"));
        }
    }
    for field in ["uid", "deletionTimestamp", "deletionGracePeriodSeconds"] {
        errors.immutable(meta.at(field), &old[field]);
    }
}

fn blame(field: Cursor, text: &str, complaints: name::Complaints, errors: &mut FieldErrors) {
    for complaint in complaints {
        errors.add_with(Problem::Invalid, field, text, complaint);
    }
}

pub fn validate_labels(labels: Cursor, errors: &mut FieldErrors) {
    for (key, value) in labels.value.entries() {
        blame(labels, key, name::qualified(key), errors);
        blame(labels, value.text(), name::label_value(value.text()), errors);
    }
}

pub fn validate_annotations(annotations: Cursor, errors: &mut FieldErrors) {
    let mut bytes = 0;
    for (key, value) in annotations.value.entries() {
        blame(annotations, key, name::qualified(&key.to_lowercase()), errors);
        bytes += key.len() + value.text().len();
    }
    if bytes > MOST_ANNOTATION_BYTES {
        errors.too_long(annotations, MOST_ANNOTATION_BYTES);
    }
}

fn validate_owners(owners: Cursor, errors: &mut FieldErrors) {
    let mut controller = None;
    for owner in owners.value.items() {
        // Upstream blames these fields without the item's index.
        let mut refuse = |field, detail| {
            errors.add_with(Problem::Invalid, owners.at(field), owner[field].text(), detail);
        };
        let (_, version) = group_version(owner["apiVersion"].text());
        if version.is_empty() || version.contains('/') {
            refuse("apiVersion", "version must not be empty");
        }
        for field in ["kind", "name", "uid"] {
            if owner[field].text().is_empty() {
                refuse(field, "must not be empty");
            }
        }
        if owner["apiVersion"] == "v1" && owner["kind"] == "Event" {
            let detail = "/v1, Kind=Event is disallowed from being an owner";
            errors.add_with(Problem::Invalid, owners, owner, detail);
        }
        if owner["controller"].flag() {
            let this = format!("{}/{}", owner["kind"].text(), owner["name"].text());
            match &controller {
                None => controller = Some(this),
                Some(first) => {
                    let rule = "Only one reference can have Controller set to true.";
                    let found = format_args!("Found \"true\" in references for {first} and {this}");
                    errors.invalid(owners, format_args!("{rule} {found}"));
                }
            }
        }
    }
}

fn validate_finalizers(finalizers: Cursor, errors: &mut FieldErrors) {
    for finalizer in finalizers.value.texts() {
        blame(finalizers, finalizer, name::qualified(finalizer), errors);
    }
    let has = |wanted| finalizers.value.texts().any(|finalizer| finalizer == wanted);
    if has(ORPHAN_FINALIZER) && has(FOREGROUND_FINALIZER) {
        errors.invalid(finalizers, "finalizer orphan and foregroundDeletion cannot be both set");
    }
}

/// Checks a `LabelSelector`: its `matchLabels` and `matchExpressions`.
pub fn validate_selector(selector: Cursor, errors: &mut FieldErrors) {
    validate_labels(selector.at("matchLabels"), errors);
    for expression in selector.at("matchExpressions").items() {
        let (operator, values) = (expression.at("operator"), expression.at("values"));
        match (operator.text(), values.count()) {
            ("In" | "NotIn", 0) => {
                errors.required(values, "must be specified when `operator` is 'In' or 'NotIn'");
            }
            ("Exists" | "DoesNotExist", 1..) => errors.forbidden(
                values,
                "may not be specified when `operator` is 'Exists' or 'DoesNotExist'",
            ),
            ("In" | "NotIn" | "Exists" | "DoesNotExist", _) => {}
            _ => errors.invalid(operator, "not a valid selector operator"),
        }
        errors.invalid_each(expression.at("key"), name::qualified(expression.at("key").text()));
        for value in values.items() {
            errors.invalid_each(value, name::label_value(value.text()));
        }
    }
}
