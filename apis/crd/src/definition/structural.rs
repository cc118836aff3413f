//! What makes a schema structural: every field has a type outside `allOf`, `anyOf`, `oneOf` and
//! `not`, and the branches of those only constrain values.

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors};
use serde_json::{Value, json};

use super::keywords::require_value;
use super::schema::Patterns;
use crate::keyword::{
    ADDITIONAL, EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, Link, MAP_TYPE, PRESERVE_UNKNOWN,
    RULES, each_child,
};

/// The keywords that a branch may not have, and what each must be instead.
const NOT_IN_BRANCHES: [(&str, &str); 13] = [
    ("type", "empty"),
    (ADDITIONAL, "undefined"),
    ("default", "undefined"),
    ("title", "empty"),
    ("description", "empty"),
    ("nullable", "false"),
    (PRESERVE_UNKNOWN, "false"),
    (EMBEDDED, "false"),
    (INT_OR_STRING, "false"),
    (LIST_KEYS, "empty"),
    (LIST_TYPE, "undefined"),
    (MAP_TYPE, "undefined"),
    (RULES, "empty"),
];

pub fn validate(root: Cursor, patterns: &mut Patterns, errors: &mut FieldErrors) {
    let int_or_string = json!([{"type": "integer"}, {"type": "string"}]);
    let mut checker = Checker { patterns, errors, int_or_string };
    checker.check_node(root, None);
    each_child(root, |link, branch| {
        if link == Link::Branch {
            require_declared(branch, root, errors);
        }
    });
    errors.0.sort_by_cached_key(ToString::to_string);
}

struct Checker<'a> {
    patterns: &'a mut Patterns,
    errors: &'a mut FieldErrors,
    /// The one `anyOf` whose branches may state types.
    int_or_string: Value,
}

impl Checker<'_> {
    /// Checks a schema outside any branch. The root has no link.
    fn check_node(&mut self, schema: Cursor, link: Option<Link>) {
        check_type(schema, link, self.errors);
        if link.is_none() || schema.field(EMBEDDED).flag() {
            check_resource(schema, link.is_none(), self.errors);
        }
        self.check_values(schema, true, true);
        each_child(schema, |link, child| {
            if link != Link::Branch {
                self.check_node(child, Some(link));
            }
        });
    }

    /// Checks the pattern and the branches. `int_or_string` may be a node's `anyOf`, or that of the
    /// first branch of its `allOf`.
    fn check_values(&mut self, schema: Cursor, is_node: bool, may_state_types: bool) {
        let pattern = schema.field("pattern");
        if let Some(Err(why)) = pattern.value.as_str().map(|text| self.patterns.check(text)) {
            let detail = format_args!("must be a valid regular expression, but isn't: {why}");
            self.errors.invalid(pattern, detail);
        }
        for junctor in ["allOf", "anyOf", "oneOf"] {
            let branches = schema.field(junctor);
            if junctor == "anyOf" && may_state_types && *branches.value == self.int_or_string {
                continue;
            }
            for (index, branch) in branches.items().enumerate() {
                self.check_branch(branch, is_node && junctor == "allOf" && index == 0);
            }
        }
        if let Some(not) = schema.field("not").set() {
            self.check_branch(not, false);
        }
    }

    fn check_branch(&mut self, branch: Cursor, may_state_types: bool) {
        self.check_values(branch, false, may_state_types);
        for (keyword, wanted) in NOT_IN_BRANCHES {
            let field = branch.field(keyword);
            if field.is_set() && (*field.value != false || keyword == "default") {
                self.errors.forbidden(field, format_args!("must be {wanted} to be structural"));
            }
        }
        each_child(branch, |link, child| {
            if link == Link::Property("metadata") {
                self.errors.forbidden(child, "must not be specified in a nested context");
            }
            if matches!(link, Link::Property(_) | Link::Items) {
                self.check_branch(child, false);
            }
        });
    }
}

fn check_type(schema: Cursor, link: Option<Link>, errors: &mut FieldErrors) {
    let [kind, embedded, int_or_string, preserves] =
        ["type", EMBEDDED, INT_OR_STRING, PRESERVE_UNKNOWN].map(|keyword| schema.field(keyword));
    if kind.text() == "array" && !schema.value["items"].is_object() {
        errors.required(schema.field("items"), "must be specified");
    }
    for other in [preserves, embedded].into_iter().filter(|it| it.flag() && int_or_string.flag()) {
        errors.invalid(other, format_args!("must be false if {INT_OR_STRING} is true"));
    }
    if embedded.flag() {
        require_value(kind, "object", format_args!("{EMBEDDED} is true"), errors);
    } else if kind.text().is_empty() && !int_or_string.flag() && !preserves.flag() {
        let place = match link {
            None => "at the root",
            Some(Link::Items) => "for specified array items",
            Some(_) => "for specified object fields",
        };
        errors.required(kind, format_args!("must not be empty {place}"));
    }
    if link.is_none() && !matches!(kind.text(), "" | "object") {
        errors.invalid(kind, "must be object at the root");
    }
}

/// Checks the root, or an embedded resource.
fn check_resource(schema: Cursor, is_root: bool, errors: &mut FieldErrors) {
    let (properties, additional) = (schema.field("properties"), schema.field(ADDITIONAL));
    for (name, wanted) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        let property = properties.key(name);
        if property.is_set() && property.value["type"] != wanted {
            errors.invalid(property.field("type"), format_args!("must be {wanted}"));
        }
    }
    if schema.field(EMBEDDED).flag() {
        if additional.is_set() {
            errors.forbidden(additional, format_args!("must not be used if {EMBEDDED} is set"));
        }
        if properties.count() == 0 && !schema.field(PRESERVE_UNKNOWN).flag() {
            let condition = format_args!("{EMBEDDED} is true without {PRESERVE_UNKNOWN}");
            errors.required(properties, format_args!("must not be empty if {condition}"));
        }
    }
    if !is_root {
        return;
    }
    if additional.is_set() {
        errors.forbidden(additional, "must not be used at the root");
    }
    let metadata = properties.key("metadata");
    let is_allowed = |(keyword, value): (&str, &Value)| match keyword {
        "properties" => value.entries().all(|(name, _)| matches!(name, "name" | "generateName")),
        _ => matches!(keyword, "type" | "default" | "example" | "externalDocs"),
    };
    if !metadata.value.entries().all(is_allowed) {
        let rule = "must not specify anything other than name and generateName, but metadata is \
            implicitly specified";
        errors.forbidden(metadata, rule);
    }
}

/// Whatever a branch of the root names has to be declared outside it too.
fn require_declared(branch: Cursor, declared: Cursor, errors: &mut FieldErrors) {
    if !declared.value.is_object() {
        return errors.required(declared, format_args!("because it is defined in {branch}"));
    }
    let properties = declared.field("properties");
    each_child(branch, |link, child| match link {
        Link::Branch => require_declared(child, declared, errors),
        Link::Items => require_declared(child, declared.field("items"), errors),
        Link::Property(name) => require_declared(child, properties.key(name), errors),
        Link::Additional | Link::Unsupported => {}
    });
}
