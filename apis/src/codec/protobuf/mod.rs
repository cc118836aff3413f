//! Kubernetes' protobuf encoding of the built-in kinds, read and written as JSON.

mod print;
#[cfg(test)]
mod tests;
mod wire;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::{SignedDuration, civil};
use prost::encoding::WireType;
use serde_json::{Map, Value};

pub use self::print::{
    delimited, envelope, list_item, list_metadata, message, nested, print, print_event,
};
use self::wire::{Result, Wire};
use super::{Builder, MAX_DEPTH, TOO_DEEP, json};
use crate::json::Json;
use crate::schema::{self, Field, Schema, Type, number, rfc3339};

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
const MAGIC: &[u8] = b"k8s\0";
const ABSENT: Wire = Wire::Delimited(&[]);

/// Reads an object from its envelope, which supplies `apiVersion` and `kind`. Once decoded, the
/// result equals the same object sent as JSON. Unknown fields are skipped.
pub fn parse(input: &[u8]) -> Result<Value> {
    let envelope = input.strip_prefix(MAGIC).ok_or(
        "provided data does not appear to be a protobuf message, expected prefix [107 56 115 0]",
    )?;
    let [type_meta, body] = Wire::Delimited(envelope).first_fields()?;
    let [api_version, kind] = type_meta.unwrap_or(ABSENT).first_fields()?;
    let (api_version, kind) = (text(api_version)?, text(kind)?);
    let schema = schema::builtin(&api_version, &kind)
        .ok_or_else(|| format!("no kind {kind:?} is registered for version {api_version:?}"))?;
    let mut object = Map::new();
    let mut reader = Reader { builder: Builder::new(input), depth: 0 };
    reader.message(&schema.fields, &[], body.unwrap_or(ABSENT), &mut object)?;
    object.insert("apiVersion".into(), api_version.into());
    object.insert("kind".into(), kind.into());
    Ok(object.into())
}

fn text(field: Option<Wire>) -> Result<String> {
    field.unwrap_or(ABSENT).text()
}

fn integer(field: Option<Wire>) -> Result<i64> {
    field.map_or(Ok(0), Wire::integer)
}

struct Reader {
    builder: Builder,
    depth: usize,
}

impl Reader {
    /// Reads the fields whose numbers start with `inlined`: the message of a struct that JSON
    /// inlines goes into the same object as the one that holds it.
    fn message(
        &mut self,
        fields: &[Field],
        inlined: &[u32],
        message: Wire,
        object: &mut Map<String, Value>,
    ) -> Result<()> {
        message.fields(|number, wire| {
            let level = inlined.len();
            let found = fields.iter().find(|field| {
                field.go.numbers.get(level) == Some(&number)
                    && field.go.numbers.starts_with(inlined)
            });
            let Some(field) = found else { return Ok(()) };
            if field.go.numbers.len() > level + 1 {
                return self.message(fields, &field.go.numbers[..=level], wire, object);
            }
            if let Some(earlier) = object.get_mut(field.name.as_str()) {
                return self.merge(&field.schema, wire, earlier);
            }
            let mut value = Value::Null;
            self.merge(&field.schema, wire, &mut value)?;
            // Go sends every field that is not a pointer, so most of them are unset.
            if !field.is_unset(&value) {
                self.builder.grow(object)?;
                object.insert(field.name.to_string(), value);
            }
            Ok(())
        })
    }

    /// Reads one occurrence of a field: a scalar replaces `value`, and the rest add to it.
    fn merge(&mut self, schema: &Schema, wire: Wire, value: &mut Value) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(TOO_DEEP.into());
        }
        self.depth += 1;
        match (schema.kind, &schema.element) {
            (Type::Array, Some(item)) => self.items(item, wire, value.make_list())?,
            (Type::Object, Some(element)) => self.entry(element, wire, value.make_object())?,
            (Type::Object, None) => self.message(&schema.fields, &[], wire, value.make_object())?,
            (Type::Any, _) => *value = self.free_form(schema.alternatives(), wire)?,
            (kind, _) => *value = scalar(kind, wire)?,
        }
        self.depth -= 1;
        Ok(())
    }

    fn items(&mut self, item: &Schema, wire: Wire, items: &mut Vec<Value>) -> Result<()> {
        if let (Type::Int32 | Type::Int64, Wire::Delimited(mut packed)) = (item.kind, wire) {
            while !packed.is_empty() {
                items.push(scalar(item.kind, wire::read(WireType::Varint, &mut packed)?)?);
            }
            return Ok(());
        }
        self.merge(item, wire, items.push_mut(Value::Null))
    }

    fn entry(&mut self, element: &Schema, wire: Wire, map: &mut Map<String, Value>) -> Result<()> {
        let [key, wire] = wire.first_fields()?;
        let mut value = Value::Null;
        match wire {
            // A map cannot hold a list, so the list is field 1 of a message of its own.
            Some(wrapper) if element.kind == Type::Array => wrapper.fields(|number, item| {
                if number == 1 { self.merge(element, item, &mut value) } else { Ok(()) }
            })?,
            Some(wire) => self.merge(element, wire, &mut value)?,
            None => {}
        }
        self.builder.grow(map)?;
        map.insert(text(key)?, value);
        Ok(())
    }

    /// Reads a union, or JSON text if there are no alternatives.
    fn free_form(&mut self, alternatives: &[Field], wire: Wire) -> Result<Value> {
        if alternatives.is_empty() {
            let [raw] = wire.first_fields()?;
            return match raw.unwrap_or(ABSENT).bytes()? {
                [] => Ok(Value::Null),
                raw => json::build(raw, &mut self.builder, self.depth),
            };
        }
        let mut present = Map::new();
        self.message(alternatives, &[], wire, &mut present)?;
        let chosen =
            present.into_values().max_by_key(|value| (value.is_array(), value.is_object()));
        Ok(chosen.unwrap_or_default())
    }
}

fn scalar(kind: Type, wire: Wire) -> Result<Value> {
    Ok(match kind {
        Type::Boolean => (wire.integer()? != 0).into(),
        Type::Int32 => (wire.integer()? as i32).into(),
        Type::Int64 => wire.integer()?.into(),
        Type::Number => number(wire.double()?),
        Type::Bytes => STANDARD.encode(wire.bytes()?).into(),
        Type::IntOrString => match wire.first_fields()? {
            [which, int, _] if integer(which)? == 0 => (integer(int)? as i32).into(),
            [_, _, string] => text(string)?.into(),
        },
        Type::Quantity => match wire.first_fields()? {
            [Some(amount)] => amount.text()?.into(),
            [None] => "0".into(),
        },
        Type::Time | Type::MicroTime if wire.bytes()?.is_empty() => Value::Null,
        Type::Time | Type::MicroTime => {
            let [seconds, nanos] = wire.first_fields()?;
            let nanos = SignedDuration::from_nanos((integer(nanos)? as i32).into());
            let time = civil::datetime(1970, 1, 1, 0, 0, 0, 0)
                .checked_add(SignedDuration::from_secs(integer(seconds)?))
                .and_then(|time| time.checked_add(nanos));
            rfc3339(time.map_err(|_| "a time is out of range")?, kind)
        }
        _ => wire.text()?.into(),
    })
}
