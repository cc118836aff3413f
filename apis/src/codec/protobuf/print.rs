//! JSON of a built-in kind, written as protobuf.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::encoding::{WireType, double, encode_key, encode_varint, int64};
use serde_json::Value;

use super::MAGIC;
use crate::json::Json;
use crate::schema::{self, Field, Schema, Type};
use crate::time;

/// An object in its envelope. `None` if its kind has no protobuf form.
pub fn print(object: &Value) -> Option<Vec<u8>> {
    let (api_version, kind) = (object["apiVersion"].text(), object["kind"].text());
    let message = message(api_version, kind, object)?;
    Some([envelope(api_version, kind, message.len()), message].concat())
}

/// An object without an envelope, as it is in a list.
pub fn message(api_version: &str, kind: &str, object: &Value) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    match kind {
        "PartialObjectMetadata" => value(1, &schema::object_meta(), &object["metadata"], &mut out),
        _ => fields(&schema::builtin(api_version, kind)?.fields, object, &mut out),
    }
    Some(out)
}

/// What comes before a message of this length.
pub fn envelope(api_version: &str, kind: &str, length: usize) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    nested(1, &mut out, |out| {
        delimited(1, api_version.as_bytes(), out);
        delimited(2, kind.as_bytes(), out);
    });
    encode_key(2, WireType::LengthDelimited, &mut out);
    encode_varint(length as u64, &mut out);
    out
}

/// A list's message is this, and then each [`list_item`].
pub fn list_metadata(metadata: &Value, out: &mut Vec<u8>) {
    value(1, &schema::list_meta(), metadata, out);
}

pub fn list_item(message: &[u8], out: &mut Vec<u8>) {
    delimited(2, message, out);
}

/// A watch event, after its length.
pub fn print_event(event: &Value) -> Option<Vec<u8>> {
    let (object, mut message) = (print(&event["object"])?, Vec::new());
    delimited(1, event["type"].text().as_bytes(), &mut message);
    nested(2, &mut message, |out| delimited(1, &object, out));
    Some([&u32::try_from(message.len()).ok()?.to_be_bytes(), &*message].concat())
}

/// Writes a field of bytes or text.
pub fn delimited(number: u32, content: &[u8], out: &mut Vec<u8>) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(content.len() as u64, out);
    out.extend_from_slice(content);
}

/// Writes a field that holds the message which `write` writes.
pub fn nested(number: u32, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let mut content = Vec::new();
    write(&mut content);
    delimited(number, &content, out);
}

fn fields(fields: &[Field], object: &Value, out: &mut Vec<u8>) {
    for field in fields {
        if let Some(present) = object.get(field.name.as_str()).filter(|it| !it.is_null()) {
            inlined(&field.go.numbers, &field.schema, present, out);
        }
    }
}

/// Each field of an inlined struct gets a message of its own, since readers merge them.
fn inlined(numbers: &[u32], schema: &Schema, json: &Value, out: &mut Vec<u8>) {
    match numbers {
        [] => {}
        [own] => value(*own, schema, json, out),
        [outer, rest @ ..] => nested(*outer, out, |out| inlined(rest, schema, json, out)),
    }
}

fn value(number: u32, schema: &Schema, json: &Value, out: &mut Vec<u8>) {
    match (schema.kind, &schema.element) {
        (Type::Array, Some(item)) => {
            json.items().iter().for_each(|json| value(number, item, json, out));
        }
        (Type::Object, Some(element)) => json.entries().for_each(|(key, json)| {
            nested(number, out, |out| entry(key, element, json, out));
        }),
        (Type::Object, None) => nested(number, out, |out| fields(&schema.fields, json, out)),
        (Type::Any, _) => nested(number, out, |out| free_form(schema.alternatives(), json, out)),
        (kind, _) => scalar(number, kind, json, out),
    }
}

fn entry(key: &str, element: &Schema, json: &Value, out: &mut Vec<u8>) {
    delimited(1, key.as_bytes(), out);
    let wrapped_if_list: &[u32] = if element.kind == Type::Array { &[2, 1] } else { &[2] };
    inlined(wrapped_if_list, element, json, out);
}

/// Writes a union, or JSON text if there are no alternatives.
fn free_form(alternatives: &[Field], json: &Value, out: &mut Vec<u8>) {
    if alternatives.is_empty() {
        return delimited(1, json.to_string().as_bytes(), out);
    }
    for Field { go, schema, .. } in alternatives {
        match (schema.kind, json) {
            (Type::Array, Value::Array(_))
            | (Type::Object, Value::Object(_))
            | (Type::Boolean, Value::Bool(_)) => inlined(&go.numbers, schema, json, out),
            // A schema for additional properties also allows them.
            (Type::Boolean, _) => inlined(&go.numbers, schema, &true.into(), out),
            _ => {}
        }
    }
}

fn scalar(number: u32, kind: Type, json: &Value, out: &mut Vec<u8>) {
    let text = json.text().as_bytes();
    match kind {
        Type::Boolean => int64::encode(number, &json.flag().into(), out),
        Type::Int32 | Type::Int64 => int64::encode(number, &json.int(), out),
        Type::Number => double::encode(number, &json.as_f64().unwrap_or_default(), out),
        Type::Bytes => delimited(number, &STANDARD.decode(text).unwrap_or_default(), out),
        Type::IntOrString => nested(number, out, |out| {
            int64::encode(1, &json.is_string().into(), out);
            int64::encode(2, &json.int(), out);
            delimited(3, text, out);
        }),
        Type::Quantity => nested(number, out, |out| delimited(1, text, out)),
        Type::Time | Type::MicroTime => nested(number, out, |out| {
            if let Some(time) = time::parse(json.text()) {
                int64::encode(1, &time.as_second(), out);
                int64::encode(2, &time.subsec_nanosecond().into(), out);
            }
        }),
        _ => delimited(number, text, out),
    }
}
