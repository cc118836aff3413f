//! JSON values as Go compares and prints them, where clients can see the difference.

use std::fmt::Write;

pub use insula_apis::json::go_type as type_name;
use serde_json::{Map, Number, Value};

/// Equality under which `1` is `1.0`.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() != b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => same_items(a, b),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

pub fn same_items(a: &[Value], b: &[Value]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

fn sorted(entries: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_unstable_by_key(|(name, _)| *name);
    entries
}

/// Appends compact JSON with sorted keys, HTML escaped.
pub fn write_json(out: &mut String, value: &Value) {
    match value {
        Value::String(text) => write_string(out, text),
        Value::Number(number) => write_number(out, number),
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                write_json(out, item);
            }
            out.push(']');
        }
        Value::Object(entries) => write_object(out, sorted(entries)),
        Value::Null | Value::Bool(_) => _ = write!(out, "{value}"),
    }
}

pub fn write_object<'a>(
    out: &mut String,
    entries: impl IntoIterator<Item = (impl AsRef<str>, &'a Value)>,
) {
    out.push('{');
    for (index, (name, value)) in entries.into_iter().enumerate() {
        out.push_str(if index > 0 { "," } else { "" });
        write_string(out, name.as_ref());
        out.push(':');
        write_json(out, value);
    }
    out.push('}');
}

fn write_string(out: &mut String, text: &str) {
    out.push('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                _ = write!(out, "\\u{:04x}", u32::from(letter));
            }
            _ => out.push(letter),
        }
    }
    out.push('"');
}

fn write_number(out: &mut String, number: &Number) {
    _ = match number.as_f64().filter(|_| number.is_f64()) {
        Some(float) if float == 0.0 || (1e-6..1e21).contains(&float.abs()) => {
            write!(out, "{float}")
        }
        _ => write!(out, "{number}"),
    };
}

/// What `%v` prints.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(" "))
        }
        Value::Object(entries) => {
            let pair = |(name, value)| format!("{name}:{}", plain(value));
            format!("map[{}]", sorted(entries).into_iter().map(pair).collect::<Vec<_>>().join(" "))
        }
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// What `%#v` prints.
pub fn literal(value: &Value) -> String {
    let parts: Vec<_> = match value {
        Value::Null => return "interface {}(nil)".into(),
        Value::Array(items) => items.iter().map(literal).collect(),
        Value::Object(entries) => {
            let pair = |(name, value)| format!("{name:?}:{}", literal(value));
            sorted(entries).into_iter().map(pair).collect()
        }
        scalar => return scalar.to_string(),
    };
    format!("{}{{{}}}", type_name(value), parts.join(", "))
}

/// What the JSON decoder says of a value that does not fit its target.
pub fn cannot_unmarshal(value: &Value, target: &str) -> String {
    format!("json: cannot unmarshal {} into Go {target}", insula_apis::json::type_name(value))
}

pub const A_MAP: &str = "value of type map[string]interface {}";
