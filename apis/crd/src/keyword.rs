//! The vocabulary of an `openAPIV3Schema`.

use insula_apis::Cursor;
use serde_json::Value;

pub const ADDITIONAL: &str = "additionalProperties";
pub const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
pub const LIST_TYPE: &str = "x-kubernetes-list-type";
pub const MAP_TYPE: &str = "x-kubernetes-map-type";
pub const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
pub const RULES: &str = "x-kubernetes-validations";

/// The fields that every resource has, whatever its schema says.
pub const RESOURCE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// How a schema hangs from its parent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link<'a> {
    Property(&'a str),
    Additional,
    Items,
    /// A branch of `allOf`, `anyOf`, `oneOf` or `not`.
    Branch,
    /// Under a keyword that is refused.
    Unsupported,
}

/// Visits the schemas directly within a schema.
pub fn each_child<'v>(schema: Cursor<'v, '_>, mut visit: impl FnMut(Link<'v>, Cursor<'v, '_>)) {
    let mut visit = |link, child: Cursor<'v, '_>| {
        if child.value.is_object() {
            visit(link, child);
        }
    };
    for (name, property) in schema.field("properties").entries() {
        visit(Link::Property(name), property);
    }
    visit(Link::Additional, schema.field(ADDITIONAL));
    visit(Link::Items, schema.field("items"));
    visit(Link::Branch, schema.field("not"));
    for junctor in ["allOf", "anyOf", "oneOf"] {
        schema.field(junctor).items().for_each(|branch| visit(Link::Branch, branch));
    }
    schema.field("items").items().for_each(|item| visit(Link::Unsupported, item));
    for keyword in ["definitions", "dependencies"] {
        schema.field(keyword).entries().for_each(|(_, child)| visit(Link::Unsupported, child));
    }
}

/// The first answer that `test` gives for a schema or any schema within it.
pub fn find<'v, T>(schema: &'v Value, test: &mut impl FnMut(&'v Value) -> Option<T>) -> Option<T> {
    let mut found = test(schema);
    each_child(Cursor::root(schema), |_, child| {
        found = found.take().or_else(|| find(child.value, test));
    });
    found
}

/// Whether a schema, or any within it, has this keyword.
pub fn uses(schema: &Value, keyword: &str) -> bool {
    find(schema, &mut |schema| schema.get(keyword).filter(|value| !value.is_null())).is_some()
}
