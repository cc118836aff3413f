//! CustomResourceDefinition itself.
//!
//! Upstream validates an older form of it and names fields as that form does, such as
//! `spec.validation` and `JSONPath`. The errors here use the same paths.

mod approval;
mod conversion;
mod defaults;
mod keywords;
mod schema;
mod spec;
mod structural;
#[cfg(test)]
mod tests;
mod versions;

use std::collections::HashSet;

use insula_apis::json::Json;
use insula_apis::kind::{Column, Conduct};
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write, format};
use serde_json::Value;

pub use self::approval::Approval;
pub use self::spec::check_kind_name;
use crate::keyword;

/// CustomResourceDefinition, in `apiextensions.k8s.io/v1`.
pub fn crd_kind() -> Kind {
    let (api_version, name) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let schema = insula_apis::schema::builtin(api_version, name).expect("it is a built-in kind");
    Kind {
        short_names: vec!["crd".into(), "crds".into()],
        categories: vec!["api-extensions".into()],
        namespaced: false,
        conduct: Conduct {
            has_generation: true,
            requires_version: true,
            takes_any_finalizer: true,
            ..Conduct::default()
        },
        has_status: true,
        ..Kind::new(api_version, name, "customresourcedefinitions", schema, DefinitionRules)
    }
}

struct DefinitionRules;

/// Adds the storage version to those that objects may be stored in.
fn record_storage_version(crd: &mut Value) {
    let storage = crd.at("spec.versions").items().iter().find(|it| it["storage"].flag());
    if let Some(name) = storage.map(|version| version["name"].clone()) {
        let stored = crd.slot("status.storedVersions").make_list();
        if !stored.contains(&name) {
            stored.push(name);
        }
    }
}

fn unrecognized_formats(crd: &Value) -> Vec<&str> {
    let mut formats = Vec::new();
    for version in crd.at("spec.versions").items() {
        keyword::find(version.at("schema.openAPIV3Schema"), &mut |schema| {
            let name = schema["format"].as_str().filter(|_| schema["type"] == "string");
            formats.extend(name.filter(|name| format::named(name).is_none()));
            None::<()>
        });
    }
    formats
}

impl Rules for DefinitionRules {
    fn default(&self, crd: &mut Value) {
        let names = crd.slot("spec.names");
        let kind = names["kind"].text().to_owned();
        for (field, name) in
            [("singular", kind.to_lowercase()), ("listKind", format!("{kind}List"))]
        {
            if !kind.is_empty() && names[field].text().is_empty() {
                names.set(field, name);
            }
        }
        conversion::default(crd.slot("spec.conversion"));
        if crd.at("status.storedVersions").count() == 0 {
            record_storage_version(crd);
        }
    }

    fn prepare(&self, crd: &mut Value, write: &Write) {
        if write.subresource.is_empty() {
            record_storage_version(crd);
        }
    }

    fn validate(&self, crd: &Value, write: &Write, errors: &mut FieldErrors) {
        let crd = Cursor::root(crd);
        if write.subresource == "status" {
            return spec::validate_names(crd.at("status.acceptedNames"), errors);
        }
        if write.old.is_none() {
            spec::validate_object_name(crd, errors);
        }
        // Compiling rules and patterns is too slow to repeat for a change of labels or finalizers.
        if write.old.is_none_or(|old| old["spec"] != crd.value["spec"]) {
            spec::validate(crd, write.old, errors);
        }
        versions::validate_stored(crd, errors);
        approval::validate(crd, write.old, errors);
        let preserves = crd.at("spec.preserveUnknownFields");
        if preserves.flag() {
            let advice = "set x-kubernetes-preserve-unknown-fields to true in \
                spec.versions[*].schema instead";
            errors.invalid(preserves, format_args!("cannot set to true, {advice}"));
        }
    }

    fn warnings(&self, crd: &Value, write: &Write) -> Vec<String> {
        let mut known: HashSet<_> = write.old.into_iter().flat_map(unrecognized_formats).collect();
        let added = unrecognized_formats(crd).into_iter().filter(|name| known.insert(name));
        added.map(|name| format!("unrecognized format {name:?}")).collect()
    }

    fn reset_fields(&self, subresource: &str) -> &'static [&'static str] {
        if subresource == "status" { &["metadata", "spec"] } else { &["status"] }
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::name(), Column::new("Created At", "date", "When the object was created.")]
    }

    fn cells(&self, crd: &Value, _now: Timestamp) -> Vec<Value> {
        vec![crd.at("metadata.name").clone(), crd.at("metadata.creationTimestamp").clone()]
    }
}
