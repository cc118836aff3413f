//! Resources within resources, which need a type and valid metadata of their own.

use insula_apis::name::{self, NameRule};
use insula_apis::{Cursor, FieldErrors, meta};

use super::Node;
use crate::definition::check_kind_name;

impl Node {
    pub fn validate_embedded(&self, at: Cursor, errors: &mut FieldErrors) {
        self.visit(at, |node| node.holds_resources, &mut |node, at| {
            if node.embedded && at.value.is_object() {
                validate_resource(at, errors);
            }
        });
    }
}

pub fn validate_resource(resource: Cursor, errors: &mut FieldErrors) {
    for name in ["apiVersion", "kind"] {
        let field = resource.field(name);
        match resource.value.get(name).map(|value| value.as_str()) {
            None => errors.required(field, ""),
            Some(None) => errors.invalid(field, "must be a string"),
            Some(Some("")) => errors.invalid(field, "must not be empty"),
            Some(Some(_)) if name == "kind" => check_kind_name(field, errors),
            Some(Some(text)) if text.matches('/').count() > 1 => {
                errors.invalid(field, format_args!("unexpected GroupVersion string: {text}"));
            }
            Some(Some(_)) => {}
        }
    }
    let metadata = resource.field("metadata");
    let checks: [(_, fn(&str) -> _); 3] = [
        ("generateName", |prefix| NameRule::PathSegment.check_prefix(prefix)),
        ("name", name::path_segment),
        ("namespace", name::label),
    ];
    for (name, check) in checks {
        let field = metadata.field(name);
        if !field.text().is_empty() {
            errors.invalid_each(field, check(field.text()));
        }
    }
    meta::validate_content(metadata, errors);
}
