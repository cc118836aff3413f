//! Go's zero values, and which of them a struct leaves out of its JSON.

use serde_json::Value;

use super::{Field, Schema, Type};

impl Schema {
    /// What an empty object of this schema decodes to.
    pub fn empty_value(&self) -> Value {
        let written =
            self.fields.iter().filter(|field| self.go.is_some() && field.always_written());
        Value::Object(written.map(|field| (field.name.to_string(), field.zero_value())).collect())
    }

    /// Go's zero value of this type, as JSON.
    pub(super) fn zero_value(&self) -> Value {
        match self.kind {
            Type::Object if self.element.is_none() => self.empty_value(),
            Type::String | Type::Bytes => "".into(),
            Type::Boolean => false.into(),
            Type::Int32 | Type::Int64 | Type::Number | Type::IntOrString => 0.into(),
            Type::Quantity => "0".into(),
            Type::Any | Type::Object | Type::Array | Type::Time | Type::MicroTime => Value::Null,
        }
    }

    /// Whether Go holds it in a struct, to which `omitempty` does not apply.
    fn is_struct(&self) -> bool {
        match self.kind {
            Type::Any | Type::IntOrString | Type::Quantity | Type::Time | Type::MicroTime => true,
            Type::Object => self.element.is_none(),
            _ => false,
        }
    }
}

impl Field {
    pub(super) fn always_written(&self) -> bool {
        !self.go.omit_empty || (!self.go.pointer && self.schema.is_struct())
    }

    pub(super) fn zero_value(&self) -> Value {
        let nil = self.go.pointer || self.schema.kind == Type::Bytes;
        if nil { Value::Null } else { self.schema.zero_value() }
    }

    /// Whether a decoded value is the same as none.
    pub(crate) fn is_unset(&self, value: &Value) -> bool {
        match value {
            Value::Null => true,
            _ if self.go.pointer || self.schema.is_struct() => false,
            Value::Array(items) => items.is_empty(),
            Value::Object(entries) => entries.is_empty(),
            _ if !self.go.omit_empty => false,
            Value::Bool(flag) => !flag,
            Value::Number(number) => number.as_i64() == Some(0),
            Value::String(text) => text.is_empty(),
        }
    }
}
