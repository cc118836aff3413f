//! Other writes drop the nulls that a custom kind's schema does not allow. An apply is refused for
//! them, whether it states one or leaves one by taking the last field out of a map.

use insula_apis::schema::{Schema, Type};
use insula_apis::{ApiError, Cursor, FieldErrors, Kind, Problem};
use serde_json::Value;

/// Looks at all of `object` but the top-level fields that the write cannot change.
pub fn refuse(kind: &Kind, object: &Value, reset: &[&str]) -> Result<(), ApiError> {
    let (root, mut errors) = (Cursor::root(object), FieldErrors::default());
    for (name, entry) in root.fields() {
        if name != "metadata" && !reset.contains(&name) {
            check_entry(&kind.schema, name, entry, &mut errors);
        }
    }
    if errors.is_empty() {
        Ok(())
    } else {
        Err(kind.invalid(root.at("metadata.name").text(), &errors))
    }
}

fn check_entry(parent: &Schema, name: &str, entry: Cursor, errors: &mut FieldErrors) {
    let Some(schema) = parent.entry(name).filter(|schema| schema.go.is_none()) else { return };
    if entry.is_set() {
        return check_below(schema, entry, errors);
    }
    let expected = match schema.kind {
        _ if schema.nullable || parent.field(name).is_some_and(|field| field.default.is_some()) => {
            return;
        }
        Type::Any => return,
        Type::Object => "object",
        Type::Array => "array",
        Type::Boolean => "boolean",
        Type::Int32 | Type::Int64 => "integer",
        Type::Number => "number",
        Type::IntOrString => "integer,string",
        _ => "string",
    };
    let detail = format_args!("{entry} in body must be of type {expected}: \"null\"");
    errors.add_with(Problem::TypeInvalid, entry, "null", detail);
}

fn check_below(schema: &Schema, at: Cursor, errors: &mut FieldErrors) {
    at.fields().for_each(|(name, entry)| check_entry(schema, name, entry, errors));
    if let Some(element) = &schema.element {
        at.items().for_each(|item| check_below(element, item, errors));
    }
}
