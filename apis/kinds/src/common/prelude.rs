//! What nearly every kind's rules use.

pub use insula_apis::json::Json;
pub use insula_apis::kind::{Column, age_cell};
pub use insula_apis::name::{self, NameRule};
pub use insula_apis::time::{self, Timestamp};
pub use insula_apis::{Cursor, FieldErrors, Kind, Problem, Rules, Write, meta};
pub use serde_json::{Value, json};

pub use super::object::{annotation, keep, keep_metadata, label};
pub use super::{Build, Checks, builtin, table};
pub use crate::row;
