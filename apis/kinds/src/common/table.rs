//! Columns and cells for `kubectl get`.

use insula_apis::json::Json;
use insula_apis::kind::Column;
use insula_apis::selector::LabelSelector;
use serde_json::Value;

pub const NONE: &str = "<none>";
pub const UNSET: &str = "<unset>";

/// A row of cells, from values of mixed types.
#[macro_export]
#[doc(hidden)]
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$(serde_json::Value::from($cell)),*] };
}

pub fn text(name: &str, description: &str) -> Column {
    Column::new(name, "string", description)
}

pub fn integer(name: &str, description: &str) -> Column {
    Column::new(name, "integer", description)
}

pub fn boolean(name: &str, description: &str) -> Column {
    Column::new(name, "boolean", description)
}

/// Name, then `middle`, then Age.
pub fn between(middle: impl IntoIterator<Item = Column>) -> Vec<Column> {
    [Column::name()].into_iter().chain(middle).chain([Column::age()]).collect()
}

pub fn name(object: &Value) -> &str {
    object.at("metadata.name").text()
}

/// `text`, or `placeholder` if it is empty.
pub fn or(text: impl Into<String>, placeholder: &str) -> String {
    Some(text.into()).filter(|text| !text.is_empty()).unwrap_or_else(|| placeholder.into())
}

/// The parts, separated by commas.
pub fn join(parts: impl IntoIterator<Item = impl Into<String>>) -> String {
    parts.into_iter().map(Into::into).collect::<Vec<_>>().join(",")
}

/// A map of labels as `a=b,c=d`, or `<none>`.
pub fn labels(labels: &Value) -> String {
    or(LabelSelector::from_labels(labels).to_string(), NONE)
}

/// A `LabelSelector` in the syntax of `kubectl -l`, or `<none>`.
pub fn selector(selector: &Value) -> String {
    LabelSelector::from_object(selector)
        .map_or_else(|_| "<error>".into(), |selector| or(selector.to_string(), NONE))
}

/// The columns of a kind that has none of its own.
pub(crate) fn plain_columns() -> Vec<Column> {
    vec![Column::name(), Column::new("Created At", "date", "When the object was created.")]
}

pub(crate) fn plain_cells(object: &Value) -> Vec<Value> {
    row![name(object), object.at("metadata.creationTimestamp").text()]
}

/// The first three of `total` parts, and how many more there are.
pub(crate) fn first_few(parts: impl Iterator<Item = impl Into<String>>, total: usize) -> String {
    match (join(parts.take(3)), total.saturating_sub(3)) {
        (shown, 0) => shown,
        (shown, more) => format!("{shown} + {more} more..."),
    }
}
