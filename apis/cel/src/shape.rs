//! What CEL needs to know of a schema: how to read each value, and how large it can be.

use std::collections::BTreeMap;
use std::sync::Arc;

use insula_apis::json::Json;
use serde_json::{Value, json};

use crate::escape::{escape, unescape};

/// What bounds a value whose schema does not.
pub const REQUEST_BYTES: u64 = 3 << 20;

/// The shape of JSON without a schema.
pub static ANY: Shape = Shape { form: Form::Any, nullable: true, most: u64::MAX, least_bytes: 1 };

pub struct Shape {
    pub form: Form,
    pub nullable: bool,
    /// The most bytes, items or entries. Zero for what has none of them.
    pub most: u64,
    /// The length of the shortest JSON that fits.
    pub least_bytes: u64,
}

pub enum Form {
    Any,
    IntOrString,
    Bool,
    Int,
    Double,
    String,
    Bytes,
    Duration,
    Date,
    DateTime,
    List(Arc<Shape>, Identity),
    Map(Arc<Shape>),
    Object(BTreeMap<String, Arc<Shape>>),
}

/// What tells the items of a list apart.
pub enum Identity {
    Position,
    Value,
    Keys(Vec<String>),
}

impl Identity {
    pub fn of(list_schema: &Value) -> Self {
        match list_schema["x-kubernetes-list-type"].text() {
            "set" => Self::Value,
            "map" => {
                let keys = list_schema["x-kubernetes-list-map-keys"].texts();
                Self::Keys(keys.map(str::to_owned).collect())
            }
            _ => Self::Position,
        }
    }
}

/// The value of a keyword such as `maxItems`.
pub fn limit(schema: &Value, keyword: &str) -> Option<u64> {
    schema[keyword].as_i64().map(|most| most.max(0).unsigned_abs())
}

impl Shape {
    pub fn of(schema: &Value, is_root: bool) -> Arc<Self> {
        let room = REQUEST_BYTES - 2;
        let length = limit(schema, "maxLength");
        let utf8_length = length.map(|characters| characters.saturating_mul(4));
        let (form, most, least_bytes) = match (schema["type"].text(), schema["format"].text()) {
            _ if schema["x-kubernetes-int-or-string"].flag() => {
                (Form::IntOrString, utf8_length.unwrap_or(room), 1)
            }
            ("boolean", _) => (Form::Bool, 0, 4),
            ("integer", _) => (Form::Int, 0, 1),
            ("number", _) => (Form::Double, 0, 1),
            ("string", "byte") => (Form::Bytes, length.unwrap_or(room), 2),
            ("string", "duration") => (Form::Duration, 32, 3),
            ("string", "date") => (Form::Date, 12, 12),
            ("string", "date-time") => (Form::DateTime, 32, 21),
            ("string", _) => {
                let longest = schema["enum"].texts().map(|choice| choice.len() as u64).max();
                (Form::String, utf8_length.or(longest).unwrap_or(room), 2)
            }
            ("array", _) => {
                let items = Self::of(&schema["items"], false);
                let most = limit(schema, "maxItems").unwrap_or(room / (items.least_bytes + 1));
                (Form::List(items, Identity::of(schema)), most, 2)
            }
            ("object", _) if schema["additionalProperties"].is_object() => {
                let values = Self::of(&schema["additionalProperties"], false);
                let fitting = room / (values.least_bytes + 6);
                (Form::Map(values), limit(schema, "maxProperties").unwrap_or(fitting), 2)
            }
            ("object", _) => {
                let fields = fields_of(schema, is_root);
                let least_bytes = least_object_bytes(schema, &fields);
                (Form::Object(fields), 0, least_bytes)
            }
            _ => (Form::Any, 0, 1),
        };
        Arc::new(Self { form, nullable: schema["nullable"].flag(), most, least_bytes })
    }

    /// Whether expressions can name a value of this shape.
    pub fn is_typed(&self) -> bool {
        !matches!(self.form, Form::Any) && self.element().is_none_or(|element| element.is_typed())
    }

    /// The shape of a list's items or a map's values.
    pub fn element(&self) -> Option<&Arc<Self>> {
        match &self.form {
            Form::List(element, _) | Form::Map(element) => Some(element),
            _ => None,
        }
    }

    pub fn property(&self, name: &str) -> Option<&Arc<Self>> {
        match &self.form {
            Form::Object(fields) => fields.get(name),
            _ => None,
        }
    }

    /// The property whose escaped name is `spelling`.
    pub fn field(&self, spelling: &str) -> Option<&Arc<Self>> {
        let name = unescape(spelling);
        self.property(&name).filter(|field| field.is_typed() && escape(&name) == spelling)
    }

    /// The shape of what an object or map holds under `key`, if the schema gives one.
    pub fn entry(&self, key: &str) -> Option<&Self> {
        match &self.form {
            Form::Any => Some(self),
            _ => self.element().or_else(|| self.property(key)).map(Arc::as_ref),
        }
    }

    pub fn identity(&self) -> &Identity {
        match &self.form {
            Form::List(_, identity) => identity,
            _ => &Identity::Position,
        }
    }
}

fn fields_of(schema: &Value, is_root: bool) -> BTreeMap<String, Arc<Shape>> {
    let properties = &schema["properties"];
    let field = |(name, property): (&str, _)| (name.to_owned(), Shape::of(property, false));
    let mut fields: BTreeMap<_, _> = properties.entries().map(field).collect();
    let declares_all = || {
        ["apiVersion", "kind", "metadata.properties.name", "metadata.properties.generateName"]
            .iter()
            .all(|path| properties.at(path)["type"] == "string")
    };
    if (is_root || schema["x-kubernetes-embedded-resource"].flag()) && !declares_all() {
        let text = json!({"type": "string"});
        let names = json!({"type": "object", "properties": {"name": text, "generateName": text}});
        fields.extend([("apiVersion", &text), ("kind", &text), ("metadata", &names)].map(field));
    }
    fields
}

fn least_object_bytes(schema: &Value, fields: &BTreeMap<String, Arc<Shape>>) -> u64 {
    let required: BTreeMap<_, _> = schema["required"]
        .texts()
        .filter(|name| schema["properties"][name]["default"].is_null())
        .filter_map(|name| fields.get_key_value(name).filter(|(_, field)| field.is_typed()))
        .collect();
    2 + required.iter().map(|(name, field)| name.len() as u64 + field.least_bytes + 4).sum::<u64>()
}
