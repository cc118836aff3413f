//! A default has to be a value that its own schema would accept and keep whole.

use insula_apis::json::Json;
use insula_apis::schema::Schema;
use insula_apis::{Cursor, FieldErrors};
use serde_json::{Value, json};

use crate::keyword::{self, EMBEDDED, Link, RESOURCE_FIELDS, each_child};
use crate::tree::{Node, shape_of, validate_resource};

/// What is known of the place that a default goes.
#[derive(Clone, Copy)]
enum Place<'a> {
    Content(&'a Schema),
    /// Within `apiVersion`, `kind` or `metadata`. The function puts a value there in a resource.
    ResourceField(&'a dyn Fn(Value) -> Value),
}

/// `steps` counts the work on all the defaults of a definition.
pub fn validate(root: Cursor, steps: &mut usize, errors: &mut FieldErrors) {
    if keyword::uses(root.value, "default") {
        walk(root, &Node::new(root.value), Place::Content(&shape_of(root.value)), steps, errors);
    }
}

fn walk(schema: Cursor, node: &Node, place: Place, steps: &mut usize, errors: &mut FieldErrors) {
    if let Some(default) = schema.field("default").set() {
        check(schema, default, node, place, steps, errors);
    }
    let is_resource = matches!(place, Place::Content(shape) if shape.embedded_resource);
    each_child(schema, |link, child| {
        let (node, name) = match link {
            Link::Property(name) => (node.property(name), Some(name)),
            Link::Items => (node.items(), None),
            _ => return,
        };
        let Some(node) = node else { return };
        let nest = |value: Value| name.map_or(json!([value]), |name| json!({name: value}));
        match (place, name) {
            (Place::ResourceField(outer), _) => {
                walk(child, node, Place::ResourceField(&|value| outer(nest(value))), steps, errors);
            }
            (_, Some(name)) if is_resource && RESOURCE_FIELDS.contains(&name) => {
                let surround = |value| {
                    let mut resource = json!({"apiVersion": "validation/v1", "kind": "Validation"});
                    resource[name] = value;
                    resource
                };
                walk(child, node, Place::ResourceField(&surround), steps, errors);
            }
            (Place::Content(shape), _) => {
                if let Some(shape) = name.map_or(shape.element.as_deref(), |name| shape.entry(name))
                {
                    walk(child, node, Place::Content(shape), steps, errors);
                }
            }
        }
    });
}

fn check(
    schema: Cursor,
    default: Cursor,
    node: &Node,
    place: Place,
    steps: &mut usize,
    errors: &mut FieldErrors,
) {
    let mut found = FieldErrors::default();
    match place {
        Place::ResourceField(surround) => {
            if let Err(why) = check_metadata(surround(default.value.clone())) {
                found.invalid(default, format_args!("must result in valid metadata: {why}"));
            }
        }
        Place::Content(shape) => match shape.decode(&mut default.value.clone()) {
            Err(why) => found.invalid(default, why),
            Ok(unknown) => {
                if !unknown.is_empty() {
                    errors.invalid(default, "must not have unknown fields");
                }
                node.validate_embedded(default, &mut found);
                let is_root = shape.embedded_resource && !schema.value[EMBEDDED].flag();
                if is_root && default.value.is_object() {
                    validate_resource(default, &mut found);
                }
            }
        },
    }
    if found.is_empty() {
        node.validate_counting(&default, default.value, None, steps, &mut found);
    }
    errors.append(found);
}

fn check_metadata(mut resource: Value) -> Result<(), String> {
    shape_of(&Value::Null).decode(&mut resource)?;
    let mut errors = FieldErrors::default();
    validate_resource(Cursor::root(&resource), &mut errors);
    if errors.is_empty() { Ok(()) } else { Err(errors.to_string()) }
}
