//! The keys of `FieldsV1`: `f:name` for an entry, `k:{"port":80}` for a list item with keys,
//! `v:"a"` for an item of a set, and `i:0` for a position.

use std::cmp::Ordering;

use insula_apis::json::Json;
use serde_json::Value;

use crate::go;

pub fn field(name: &str) -> String {
    let mut step = String::with_capacity(name.len() + 2);
    step.push_str("f:");
    step.push_str(name);
    step
}

pub fn field_name(step: &str) -> Option<&str> {
    step.strip_prefix("f:")
}

/// A step that a client wrote.
pub enum Sent {
    /// Spelled as we spell it, so that equal steps are equal strings.
    Known(String),
    /// Perhaps from a later version.
    Unknown,
    Malformed,
}

pub fn read(step: String) -> Sent {
    match (step.as_bytes(), step.get(..2)) {
        (_, Some("f:")) => Sent::Known(step),
        (_, Some(sort @ ("k:" | "v:" | "i:"))) => match serde_json::from_str::<Value>(&step[2..]) {
            Ok(value) if sort == "v:" || value.is_object() == (sort == "k:") => {
                let mut step = sort.to_owned();
                go::write_json(&mut step, &value);
                Sent::Known(step)
            }
            _ => Sent::Malformed,
        },
        ([_, b':', ..], _) => Sent::Unknown,
        _ => Sent::Malformed,
    }
}

fn payload(step: &str) -> Value {
    step.get(2..).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// A step as messages show it: `.name`, `[port=80]`, `[="a"]`.
pub fn show(step: &str) -> String {
    let scalar = |value: &Value| match value {
        Value::String(text) => format!("{text:?}"),
        other => other.to_string(),
    };
    if let Some(name) = field_name(step) {
        return format!(".{name}");
    }
    match payload(step) {
        value if step.starts_with("v:") => format!("[={}]", scalar(&value)),
        keys @ Value::Object(_) => {
            let pair = |(name, value)| format!("{name}={}", scalar(value));
            format!("[{}]", keys.entries().map(pair).collect::<Vec<_>>().join(","))
        }
        index => format!("[{index}]"),
    }
}

/// The order in which messages list siblings: by value, so port 80 precedes port 443.
pub fn compare(a: &str, b: &str) -> Ordering {
    fn by_value(a: &Value, b: &Value) -> Ordering {
        let number = |value: &Value| value.as_f64().unwrap_or(f64::INFINITY);
        number(a).total_cmp(&number(b)).then_with(|| a.text().cmp(b.text()))
    }
    if field_name(a).is_some() || field_name(b).is_some() {
        return field_name(b).is_some().cmp(&field_name(a).is_some()).then_with(|| a.cmp(b));
    }
    let (a, b) = (payload(a), payload(b));
    let mut keys = a.entries().zip(b.entries()).map(|(a, b)| a.0.cmp(b.0).then(by_value(a.1, b.1)));
    let differing = keys.find(|order| order.is_ne());
    by_value(&a, &b).then(differing.unwrap_or(a.count().cmp(&b.count())))
}
