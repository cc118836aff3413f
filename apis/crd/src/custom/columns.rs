//! `additionalPrinterColumns`.

use insula_apis::json::{Json, escape_html, go_float};
use insula_apis::kind::{Column, scalar_text};
use insula_apis::time::{self, Timestamp};
use serde_json::{Value, json};

use crate::jsonpath::{JsonPath, Room};

/// Any number of columns can show the same large value. Past this, the rest of a row is empty.
const MOST_ROW_BYTES: usize = 4 << 20;

pub struct Table(Vec<(Column, JsonPath)>);

impl Table {
    /// As upstream, a path that does not parse drops its column and those after it.
    pub fn new(declared: &[Value]) -> Self {
        let age = [json!({
            "name": "Age",
            "type": "date",
            "description": Column::age().description,
            "jsonPath": ".metadata.creationTimestamp",
        })];
        let declared = if declared.is_empty() { &age } else { declared };
        let columns = declared.iter().map_while(|declared| {
            let text = |field: &str| declared[field].text();
            let path = text("jsonPath");
            let mut column = Column::new(text("name"), text("type"), text("description"));
            (column.format, column.priority) = (text("format").into(), declared["priority"].int());
            if column.description.is_empty() {
                column.description =
                    format!("Custom resource definition column (in JSONPath format): {path}");
            }
            Some((column, JsonPath::parse(path)?))
        });
        Self(columns.collect())
    }

    pub fn columns(&self) -> Vec<Column> {
        let declared = self.0.iter().map(|(column, _)| column.clone());
        [Column::name()].into_iter().chain(declared).collect()
    }

    pub fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let (mut room, mut bytes) = (Room::default(), 0);
        let declared = self.0.iter().map(|(column, path)| {
            let found = path.first(object, &mut room).filter(|_| bytes < MOST_ROW_BYTES);
            let shown = found.and_then(|value| cell(&column.kind, value, now)).unwrap_or_default();
            bytes += shown.text().len();
            shown
        });
        [object.at("metadata.name").clone()].into_iter().chain(declared).collect()
    }
}

fn cell(column_type: &str, value: &Value, now: Timestamp) -> Option<Value> {
    Some(match (column_type, value) {
        ("string", Value::Null) => "<no value>".into(),
        ("string", _) if value.is_f64() => go_float(value.as_f64()?).into(),
        ("string", Value::Array(_) | Value::Object(_)) => escape_html(&value.to_string()).into(),
        ("string", _) => scalar_text(value).into(),
        ("integer", _) => value.as_i64().or(value.as_f64().map(|float| float as i64))?.into(),
        ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => value.clone(),
        ("date", Value::String(text)) if text.is_empty() || time::parse(text).is_some() => {
            time::age(text, now).into()
        }
        ("date", Value::String(_)) => "<invalid>".into(),
        _ => return None,
    })
}
