//! The kinds of `apis.kcp.io`: their schemas, checks and versions.

mod binding;
mod claims;
mod export;
pub(crate) mod schema;
mod slice;
#[cfg(test)]
mod tests;
pub(crate) mod versions;

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Kind, Problem, Write, name};
use insula_native::Definition;
use insula_native::schema::{fields, requiring, text};
use serde_json::{Value, json};

/// `url` is the server's own.
pub fn kinds(url: &str) -> impl Iterator<Item = Kind> + use<> {
    let single = [schema::kind(), slice::kind(url)];
    export::kinds().into_iter().chain(binding::kinds()).chain(single)
}

fn define(kind: &str, plural: &str, description: &str) -> Definition {
    Definition::new(kind, plural, description).of_kcp(crate::GROUP)
}

/// An object whose fields are checked elsewhere.
fn anything(description: &str) -> Value {
    json!({"type": "object", "description": description, "x-kubernetes-preserve-unknown-fields": true})
}

fn export_reference() -> Value {
    let properties = json!({
        "path": text("The workspace that holds the export, such as root:shop. By default, this one."),
        "name": text("The export's name."),
    });
    requiring(&["name"], fields("The APIExport, which cannot change.", properties))
}

fn validate_reference(object: &Value, field: &str, write: &Write, errors: &mut FieldErrors) {
    let reference = Cursor::named(field, object.at(field));
    let (path, export) = (reference.field("path"), reference.field("name"));
    if !path.text().is_empty() && !path.text().split(':').all(name::is_label) {
        errors.invalid(path, "must be a workspace path, such as root:shop");
    }
    errors.invalid_each(export, name::subdomain(export.text()));
    let differs = |old: &Value| {
        ["path", "name"].iter().any(|it| old.at(field)[it].text() != reference.value[it].text())
    };
    if write.old.is_some_and(differs) {
        errors.add_with(
            Problem::Invalid,
            field,
            "object",
            "APIExport reference must not be changed",
        );
    }
}
