//! Whether a configuration has the structure that its schema gives.

use std::collections::HashSet;

use insula_apis::schema::Type;
use serde_json::Value;

use super::{Shape, Unkeyed, step};
use crate::go;

const MOST_COMPLAINTS: usize = 16;

/// Refuses unknown fields, wrong types, and list items with a missing or repeated key.
pub fn check(shape: Shape, config: &Value) -> Result<(), String> {
    let mut complaints = Complaints { found: Vec::new(), is_secret: crate::is_secret(config) };
    complaints.visit(shape, config);
    let line = |(path, text): (String, String)| match path.as_str() {
        "" => text,
        _ => format!("{path}: {text}"),
    };
    match complaints.found.into_iter().map(line).collect::<Vec<_>>().as_slice() {
        [] => Ok(()),
        [only] => Err(only.clone()),
        all => Err(format!("errors:\n  {}", all.join("\n  "))),
    }
}

struct Complaints {
    /// Paths and texts. A path is built on the way back up, so that a sound value needs none.
    found: Vec<(String, String)>,
    is_secret: bool,
}

impl Complaints {
    fn add(&mut self, path: String, text: impl FnOnce() -> String) {
        if self.found.len() < MOST_COMPLAINTS {
            self.found.push((path, text()));
        }
    }

    fn visit_below(&mut self, shape: Shape, value: &Value, step: impl Fn() -> String) {
        let known = self.found.len();
        self.visit(shape, value);
        self.found[known..].iter_mut().for_each(|(path, _)| path.insert_str(0, &step()));
    }

    fn visit(&mut self, shape: Shape, value: &Value) {
        let untyped = matches!(shape.kind(), Type::Any | Type::IntOrString);
        match value {
            Value::Object(entries) if untyped || shape.kind() == Type::Object => {
                for (name, value) in entries {
                    let inner = match shape.named(name) {
                        Some(inner) => inner,
                        None if shape.allows_unnamed() => shape.element(),
                        None => {
                            let text = || "field not declared in schema".into();
                            return self.add(format!(".{name}"), text);
                        }
                    };
                    self.visit_below(inner, value, || format!(".{name}"));
                }
            }
            Value::Array(items) if shape.is_keyed() => self.visit_keyed(shape, items),
            Value::Array(items) if shape.kind() == Type::Array => {
                for (index, item) in items.iter().enumerate() {
                    self.visit_below(shape.element(), item, || format!("[{index}]"));
                }
            }
            _ if value.is_null() || fits(shape.kind(), value) => {}
            _ => {
                let is_secret = self.is_secret;
                self.add(String::new(), || mismatch(shape.kind(), value, is_secret));
            }
        }
    }

    fn visit_keyed(&mut self, shape: Shape, items: &[Value]) {
        let mut seen = HashSet::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            let key = match shape.key(item) {
                Ok(key) => key,
                Err(Unkeyed(why)) => {
                    return self.add(String::new(), || format!("element {index}: {why}"));
                }
            };
            if seen.contains(&key) {
                self.add(String::new(), || {
                    format!("duplicate entries for key {}", step::show(&key))
                });
            }
            self.visit_below(shape.element(), item, || step::show(&key));
            seen.insert(key);
        }
    }
}

fn fits(kind: Type, value: &Value) -> bool {
    match kind {
        Type::Any | Type::IntOrString => true,
        Type::Object | Type::Array => false,
        Type::String | Type::Bytes => value.is_string(),
        Type::Boolean => value.is_boolean(),
        Type::Int32 | Type::Int64 | Type::Number => value.is_number(),
        _ => !value.is_object() && !value.is_array(),
    }
}

fn mismatch(kind: Type, value: &Value, is_secret: bool) -> String {
    let show =
        |print: fn(&Value) -> String| if is_secret { crate::REDACTED.into() } else { print(value) };
    let expected = match kind {
        Type::String | Type::Bytes => {
            let value = show(go::literal);
            return format!("expected string, got &value.valueUnstructured{{Value:{value}}}");
        }
        Type::Int32 | Type::Int64 | Type::Number => {
            return format!("expected numeric (int or float), got {}", go::type_name(value));
        }
        Type::Object => "map",
        Type::Array => "list",
        Type::Boolean => "boolean",
        _ => "any scalar",
    };
    format!("expected {expected}, got &{{{}}}", show(go::plain))
}
