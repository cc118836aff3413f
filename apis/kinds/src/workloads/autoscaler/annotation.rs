//! The text of the annotations in which `v1` carries the fields of `v2`.

use insula_apis::json::{Json, escape_html};
use serde_json::Value;

/// One order that agrees with each of upstream's structs, so that the text is the same as theirs.
const FIELD_ORDER: &str = "type status lastTransitionTime reason message kind name apiVersion \
    target metricName metricSelector targetValue currentValue targetAverageUtilization \
    currentAverageUtilization targetAverageValue currentAverageValue selector averageValue \
    container matchLabels matchExpressions key operator values ScaleUp ScaleDown \
    StabilizationWindowSeconds SelectPolicy Policies Tolerance Type Value PeriodSeconds";

pub fn text(value: &Value) -> String {
    escape_html(&ordered(value, true))
}

fn ordered(value: &Value, is_struct: bool) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| ordered(item, true)).collect();
            format!("[{}]", items.join(","))
        }
        Value::Object(_) => {
            let rank = |key| FIELD_ORDER.split(' ').position(|it| it == key).filter(|_| is_struct);
            let mut fields: Vec<_> = value.entries().collect();
            fields.sort_by_cached_key(|(key, _)| (rank(*key).unwrap_or(usize::MAX), *key));
            let field = |(key, inner)| {
                format!("{}:{}", Value::from(key), ordered(inner, key != "matchLabels"))
            };
            format!("{{{}}}", fields.into_iter().map(field).collect::<Vec<_>>().join(","))
        }
        scalar => scalar.to_string(),
    }
}

/// A `behavior` as upstream's internal type has it: capitalised, and with null for what is absent.
pub fn from_behavior(behavior: &Value) -> Value {
    let mut carried = recase(behavior, |first| first.to_ascii_uppercase());
    for rules in carried.as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
        for field in ["StabilizationWindowSeconds", "SelectPolicy", "Policies", "Tolerance"] {
            rules.set_default(field, Value::Null);
        }
    }
    carried
}

pub fn to_behavior(carried: &Value) -> Value {
    recase(carried, |first| first.to_ascii_lowercase())
}

fn recase(value: &Value, first: fn(char) -> char) -> Value {
    let rename =
        |key: &str| key.chars().take(1).map(first).chain(key.chars().skip(1)).collect::<String>();
    match value {
        Value::Object(_) => {
            let stated = value.entries().filter(|(_, inner)| !inner.is_null());
            stated.map(|(key, inner)| (rename(key), recase(inner, first))).collect()
        }
        Value::Array(items) => items.iter().map(|item| recase(item, first)).collect(),
        scalar => scalar.clone(),
    }
}
