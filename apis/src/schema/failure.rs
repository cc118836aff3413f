//! Why a value does not decode, in the words of Go's decoder.

use serde_json::Value;

use super::{Schema, Type};
use crate::json::type_name;

pub(super) enum Failure {
    /// The struct and its fields, innermost first, are added while the walk unwinds.
    Mismatch {
        found: String,
        wanted: String,
        owner: &'static str,
        fields: Vec<String>,
    },
    Invalid(String),
}

impl Failure {
    pub(super) fn mismatch(value: &Value, schema: &Schema) -> Box<Self> {
        let numeric = matches!(schema.kind, Type::Int32 | Type::Int64 | Type::IntOrString);
        let found = match value {
            Value::Number(number) if numeric => format!("number {number}"),
            other => type_name(other).into(),
        };
        Box::new(Self::Mismatch { found, wanted: schema.go_name(), owner: "", fields: Vec::new() })
    }

    pub(super) fn within(mut self: Box<Self>, schema: &Schema, field: &str) -> Box<Self> {
        if let Self::Mismatch { owner, fields, .. } = &mut *self {
            if fields.is_empty() {
                *owner = schema.name().and_then(|name| name.rsplit('.').next()).unwrap_or_default();
            }
            fields.insert(0, field.into());
        }
        self
    }

    pub(super) fn message(self) -> String {
        match self {
            Self::Invalid(message) => message,
            Self::Mismatch { found, wanted, fields, .. } if fields.is_empty() => {
                format!("json: cannot unmarshal {found} into Go value of type {wanted}")
            }
            Self::Mismatch { found, wanted, owner, fields } => format!(
                "json: cannot unmarshal {found} into Go struct field {owner}.{} of type {wanted}",
                fields.join(".")
            ),
        }
    }
}

impl Schema {
    /// The type as Go's errors name it.
    fn go_name(&self) -> String {
        match (self.kind, self.name(), &self.element) {
            (_, Some(name), _) => {
                let start = name.rmatch_indices('.').nth(1).map_or(0, |(dot, _)| dot + 1);
                name[start..].into()
            }
            (Type::Array, _, Some(item)) => format!("[]{}", item.go_name()),
            (_, _, Some(entry)) => format!("map[string]{}", entry.go_name()),
            (Type::Boolean, ..) => "bool".into(),
            (Type::Int32 | Type::IntOrString, ..) => "int32".into(),
            (Type::Int64, ..) => "int64".into(),
            (Type::Number, ..) => "float64".into(),
            (Type::Bytes, ..) => "[]uint8".into(),
            (Type::Quantity, ..) => "resource.Quantity".into(),
            _ => "string".into(),
        }
    }
}
