//! Volumes whose files come from API objects.

use foldhash::HashSet;
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors};

use super::{environment, present, require};
use crate::common::Checks;

const FILE_FIELDS: &[&str] = &[
    "metadata.annotations",
    "metadata.labels",
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
];

/// A `secret` or `configMap` source.
pub fn keys(source: Cursor, errors: &mut FieldErrors) {
    mode(source.at("defaultMode"), errors);
    for item in source.at("items").items() {
        errors.has_text(item.at("key"));
        file(item, errors);
    }
}

pub fn downward_api(source: Cursor, errors: &mut FieldErrors) {
    mode(source.at("defaultMode"), errors);
    for item in source.value["items"].items().iter().map(|item| source.holding(item)) {
        file(item, errors);
        match (item.at("fieldRef").set(), item.at("resourceFieldRef").set()) {
            (Some(field), resource) => {
                environment::field_reference(field, FILE_FIELDS, errors);
                if resource.is_some() {
                    let detail =
                        "fieldRef and resourceFieldRef can not be specified simultaneously";
                    errors.invalid_as(item, "resource", detail);
                }
            }
            (None, Some(resource)) => environment::resource_reference(resource, true, errors),
            (None, None) => {
                errors.required(item, "one of fieldRef and resourceFieldRef is required")
            }
        }
    }
}

pub fn projected(volume: Cursor, errors: &mut FieldErrors) {
    mode(volume.at("defaultMode"), errors);
    let mut paths = HashSet::default();
    for projection in volume.at("sources").items() {
        for source in present(&projection, &["secret", "configMap"]) {
            require(source, &["name"], errors);
            keys(source, errors);
        }
        downward_api(projection.at("downwardAPI"), errors);
        let files = projection.value.entries().flat_map(|(_, source)| source["items"].items());
        for path in files.map(|file| file["path"].text()) {
            if !path.is_empty() && !paths.insert(path) {
                errors.invalid_as(volume, path, "conflicting duplicate paths");
            }
        }
        if let Some(token) = projection.at("serviceAccountToken").set() {
            errors.token_lifetime(token.at("expirationSeconds"));
            file(volume.holding(token.value), errors);
        }
        if projection.count() > 1 {
            errors.forbidden(projection, "may not specify more than 1 volume type per source");
        }
    }
}

fn file(file: Cursor, errors: &mut FieldErrors) {
    let path = file.at("path");
    errors.has_text(path);
    errors.descending_path(path);
    // The kubelet keeps its own bookkeeping under such names.
    if path.text().starts_with("..") && !path.text().starts_with("../") {
        errors.invalid(path, "must not start with '..'");
    }
    mode(file.at("mode"), errors);
}

fn mode(mode: Cursor, errors: &mut FieldErrors) {
    if !(0..=0o777).contains(&mode.int()) {
        errors.invalid(mode, "must be a number between 0 and 0777 (octal), both inclusive");
    }
}
