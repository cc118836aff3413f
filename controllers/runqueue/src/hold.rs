//! The field that keeps an object from running.

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Kind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Of the path, and of the value: together they must not make an object too deep to read.
const MOST_LEVELS: usize = 16;
const MOST_VALUE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// A JSON pointer through objects.
    pub path: String,
    pub value: Value,
    /// What the object's writer had put there.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    instead_of: Value,
}

impl Hold {
    pub fn read(spec: Cursor, errors: &mut FieldErrors) -> Self {
        let (path, value) = (spec.at("hold.path"), spec.at("hold.value"));
        let hold =
            Self { path: path.text().into(), value: value.value.clone(), instead_of: Value::Null };
        let names: Vec<_> = hold.names().collect();
        let selects_by = |label: &str| {
            let expressions = spec.value.at("selector.matchExpressions").items();
            spec.value["groupByLabel"] == label
                || spec.value.at("selector.matchLabels").get(label).is_some()
                || expressions.iter().any(|expression| expression["key"] == label)
        };
        match *names.iter().map(String::as_str).collect::<Vec<_>>() {
            _ if !hold.path.starts_with('/') || names.iter().any(String::is_empty) => {
                errors.invalid(path, "must be a JSON pointer, such as /spec/suspend");
            }
            _ if names.len() > MOST_LEVELS => {
                errors.invalid(path, format_args!("may have at most {MOST_LEVELS} levels"));
            }
            ["metadata", "labels", label] if selects_by(label) => {
                errors.invalid(path, "must not be a label that the queue selects or groups by");
            }
            ["metadata", "labels" | "annotations", key] if !key.starts_with("insula.dev/") => {}
            ["apiVersion" | "kind" | "metadata" | "status", ..] => errors.invalid(
                path,
                "must be outside apiVersion, kind, status and metadata, or a label or annotation",
            ),
            _ => {}
        }
        let text = hold.value.to_string();
        if text.len() > MOST_VALUE_BYTES || text.matches(['[', '{']).count() > MOST_LEVELS {
            let limits = format!("{MOST_VALUE_BYTES} bytes and {MOST_LEVELS} lists or objects");
            errors.forbidden(value, format_args!("may have at most {limits}"));
        }
        hold
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.path.split('/').skip(1).map(|name| name.replace("~1", "/").replace("~0", "~"))
    }

    pub fn is_on(&self, object: &Value) -> bool {
        object.pointer(&self.path) == Some(&self.value)
    }

    /// Whether the kind's schema lets an object keep it.
    pub fn fits(&self, kind: &Kind) -> bool {
        let mut probe = json!({});
        self.put_on(&mut probe);
        kind.schema.decode(&mut probe).is_ok() && self.is_on(&probe)
    }

    /// Returns the hold that remembers what it replaced; `None` if a scalar or list is in the way.
    pub fn put_on(&self, object: &mut Value) -> Option<Self> {
        let field = self.names().try_fold(object, |parent, name| {
            let has_room = parent.is_object() || parent.is_null();
            has_room.then(|| parent.make_object().entry(name).or_insert(Value::Null))
        })?;
        let replaced = std::mem::replace(field, self.value.clone());
        // These say no more than an absent field does.
        let instead_of = if replaced == false || replaced == "" { Value::Null } else { replaced };
        Some(Self { instead_of, ..self.clone() })
    }

    /// Leaves the field as the object's writer wanted it.
    pub fn take_off(&self, object: &mut Value) {
        let parent = self.path.rsplit_once('/').filter(|_| self.is_on(object));
        let fields = parent.and_then(|(parent, _)| object.pointer_mut(parent)?.as_object_mut());
        if let Some((fields, name)) = fields.zip(self.names().last()) {
            match &self.instead_of {
                Value::Null => fields.remove(&name),
                wanted => fields.insert(name, wanted.clone()),
            };
        }
    }
}
