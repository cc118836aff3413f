//! The keywords that no schema may use, and the rules of the list and map extensions.

use std::collections::HashSet;
use std::fmt::Display;

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem};

use crate::keyword::{
    ADDITIONAL, EMBEDDED, LIST_KEYS, LIST_TYPE, Link, MAP_TYPE, PRESERVE_UNKNOWN, RESOURCE_FIELDS,
    each_child,
};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
const UNSUPPORTED: [&str; 6] =
    ["id", "additionalItems", "patternProperties", "definitions", "dependencies", "$ref"];

/// Where a schema is, as far as that limits it.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    is_root: bool,
    /// Within the `apiVersion`, `kind` or `metadata` of a resource.
    in_resource_field: bool,
    /// Why there may be no default, in two parts.
    bars_defaults: Option<(&'static str, &'a str)>,
}

pub fn validate(root: Cursor, errors: &mut FieldErrors) {
    check(root, Place { is_root: true, ..Place::default() }, errors);
}

fn check(schema: Cursor, place: Place, errors: &mut FieldErrors) {
    check_support(schema, errors);
    let (default, embedded) = (schema.field("default"), schema.field(EMBEDDED));
    if let Some((why, name)) = place.bars_defaults.filter(|_| default.is_set()) {
        errors.forbidden(default, format_args!("must not be set {why}{name}"));
    }
    if place.in_resource_field && embedded.flag() {
        errors.forbidden(embedded, "must not be used inside of resource meta");
    }
    each_child(schema, |link, child| {
        let mut within = Place { is_root: false, ..place };
        match link {
            Link::Property(name) if RESOURCE_FIELDS.contains(&name) => {
                within.in_resource_field |= place.is_root || embedded.flag();
                if place.is_root {
                    within.bars_defaults = Some(("in top-level ", name));
                }
            }
            Link::Additional if place.in_resource_field => {
                let why = "inside additionalProperties applying to object metadata";
                within.bars_defaults = Some((why, ""));
            }
            _ => {}
        }
        check(child, within, errors);
    });
    check_extensions(schema, errors);
}

fn check_support(schema: Cursor, errors: &mut FieldErrors) {
    let [kind, items, unique, additional] =
        ["type", "items", "uniqueItems", ADDITIONAL].map(|keyword| schema.field(keyword));
    if !kind.text().is_empty() {
        errors.one_of(kind, &TYPES);
    }
    for keyword in UNSUPPORTED.into_iter().filter(|keyword| schema.field(keyword).is_set()) {
        errors.forbidden(schema.field(keyword), format_args!("{keyword} is not supported"));
    }
    if kind.text() == "null" {
        errors.forbidden(kind, "type cannot be set to null, use nullable as an alternative");
    }
    if !items.value.items().is_empty() {
        errors.forbidden(items, "items must be a schema object and not an array");
    }
    if unique.flag() {
        let why = "since the runtime complexity becomes quadratic";
        errors.forbidden(unique, format_args!("uniqueItems cannot be set to true {why}"));
    }
    if additional.is_set() && !additional.flag() && schema.field("properties").count() > 0 {
        errors.forbidden(additional, "additionalProperties and properties are mutual exclusive");
    }
}

/// Demands that a keyword be `wanted` under some condition, and tells whether it is.
pub fn require_value(
    at: Cursor,
    wanted: &str,
    condition: impl Display,
    errors: &mut FieldErrors,
) -> bool {
    let detail = format_args!("must be {wanted} if {condition}");
    match at.value.as_str() {
        Some(text) if text == wanted => return true,
        Some(_) => errors.invalid(at, detail),
        None => errors.required(at, detail),
    }
    false
}

fn check_extensions(schema: Cursor, errors: &mut FieldErrors) {
    let [kind, items, preserves, map_type, list_type] =
        ["type", "items", PRESERVE_UNKNOWN, MAP_TYPE, LIST_TYPE]
            .map(|keyword| schema.field(keyword));
    if *preserves.value == false {
        errors.invalid(preserves, "must be true or undefined");
    }
    if map_type.is_set() {
        require_value(kind, "object", format_args!("{MAP_TYPE} is specified"), errors);
        errors.one_of(map_type, &["atomic", "granular"]);
    }
    if list_type.is_set() {
        let is_list =
            require_value(kind, "array", format_args!("{LIST_TYPE} is specified"), errors);
        if is_list && list_type.text() == "set" {
            check_set_items(items, errors);
        }
        errors.one_of(list_type, &["atomic", "set", "map"]);
    }
    if schema.field(LIST_KEYS).count() > 0 {
        require_value(list_type, "map", format_args!("{LIST_KEYS} is non-empty"), errors);
    }
    if list_type.text() == "map" {
        check_keyed_list(items, schema.field(LIST_KEYS), errors);
    }
    if matches!(list_type.text(), "set" | "map") && items.field("nullable").flag() {
        let detail = format_args!("cannot be nullable when {LIST_TYPE} is {}", list_type.text());
        errors.forbidden(items.field("nullable"), detail);
    }
}

fn check_set_items(items: Cursor, errors: &mut FieldErrors) {
    let merging = match items.field("type").text() {
        "array" if items.field(LIST_TYPE).is_set() => items.field(LIST_TYPE),
        "object" => items.field(MAP_TYPE),
        _ => return,
    };
    if merging.text() != "atomic" {
        let detail = format_args!("must be atomic as item of a list with {LIST_TYPE}=set");
        errors.add_with(Problem::Invalid, merging, merging.value, detail);
    }
}

fn check_keyed_list(items: Cursor, keys: Cursor, errors: &mut FieldErrors) {
    let condition = format_args!("{LIST_TYPE} is map");
    if keys.count() == 0 {
        errors.required(keys, format_args!("must not be empty if {condition}"));
    }
    if !items.is_set() {
        return errors.required(items, format_args!("must have a schema if {condition}"));
    } else if !items.value.is_object() {
        return errors
            .invalid(items, format_args!("must only have a single schema if {condition}"));
    }
    let (kind, properties) = (items.field("type"), items.field("properties"));
    let holds_objects = kind.text() == "object";
    if !holds_objects {
        errors.invalid(kind, format_args!("must be object if parent array's {condition}"));
    }
    let required: HashSet<_> = items.value["required"].texts().collect();
    let mut seen = HashSet::new();
    for name in keys.value.texts() {
        let key = properties.key(name);
        if holds_objects && !key.is_set() {
            errors.invalid(keys, "entries must all be names of item properties");
        }
        if holds_objects && matches!(key.field("type").text(), "array" | "object") {
            let detail = format_args!("must be a scalar type if parent array's {condition}");
            errors.invalid(key.field("type"), detail);
        }
        if holds_objects && !seen.insert(name) {
            errors.invalid(keys, "must not contain duplicate entries");
        }
        let since = format_args!("this property is in {LIST_KEYS}, so it");
        if key.is_set() && !required.contains(name) && !key.field("default").is_set() {
            let detail = format_args!("{since} must have a default or be a required property");
            errors.required(key.field("default"), detail);
        }
        if key.field("nullable").flag() {
            errors.forbidden(key.field("nullable"), format_args!("{since} cannot be nullable"));
        }
    }
}
