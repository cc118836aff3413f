//! The entries of `metadata.managedFields`.

use std::collections::HashSet;

use insula_apis::json::Json;
use insula_apis::time::{self, Timestamp};
use serde_json::{Map, Value};

use super::Manager;
use crate::fields::{Fields, set};

pub const APPLY: &str = "Apply";
pub const UPDATE: &str = "Update";
const MANAGED_FIELDS: &str = "managedFields";

/// One manager's entry, edited in its stored form.
#[derive(Clone)]
pub struct Entry(Value);

/// What makes two entries the same manager's. An applier is one manager across versions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity<'a> {
    pub name: &'a str,
    pub operation: &'a str,
    pub api_version: &'a str,
    pub subresource: &'a str,
}

impl<'a> Identity<'a> {
    pub fn new(manager: &Manager<'a>, operation: &'a str, api_version: &'a str) -> Self {
        let name = if manager.name.is_empty() { "unknown" } else { manager.name };
        Self { name, operation, api_version, subresource: manager.subresource }
            .in_version(api_version)
    }

    pub fn in_version(self, api_version: &'a str) -> Self {
        Self { api_version: if self.operation == APPLY { "" } else { api_version }, ..self }
    }
}

impl Entry {
    /// An entry with no time.
    pub fn new(identity: Identity, api_version: &str, fields: Fields) -> Self {
        let mut entry = Map::new();
        entry.insert("apiVersion".into(), api_version.into());
        entry.insert("fieldsType".into(), "FieldsV1".into());
        entry.insert("fieldsV1".into(), fields.into());
        let Identity { name, operation, subresource, .. } = identity;
        for (key, text) in
            [("manager", name), ("operation", operation), ("subresource", subresource)]
        {
            if !text.is_empty() {
                entry.insert(key.into(), text.into());
            }
        }
        Self(entry.into())
    }

    /// Reads an entry that a client wrote.
    fn read(mut sent: Value) -> Option<Self> {
        let fields = set::read(sent.remove_at("fieldsV1").unwrap_or_default())?;
        let sent = Self(sent);
        let identity = sent.identity();
        let sound = matches!(identity.operation, APPLY | UPDATE)
            && !sent.api_version().is_empty()
            && sent.0["fieldsType"] == "FieldsV1";
        let mut entry = Self::new(identity, sent.api_version(), fields);
        if let Some(time) = time::parse(sent.time()) {
            entry.stamp(time);
        }
        sound.then_some(entry)
    }

    pub fn identity(&self) -> Identity<'_> {
        let [name, operation, subresource] =
            ["manager", "operation", "subresource"].map(|key| self.0[key].text());
        Identity { name, operation, api_version: "", subresource }.in_version(self.api_version())
    }

    pub fn api_version(&self) -> &str {
        self.0["apiVersion"].text()
    }

    /// Empty if there is none. Times are all in UTC, so they sort as text.
    pub fn time(&self) -> &str {
        self.0["time"].text()
    }

    pub fn stamp(&mut self, now: Timestamp) {
        self.set("time", time::format(now));
    }

    pub fn copy_time(&mut self, other: &Self) {
        self.0.set("time", other.0["time"].clone());
    }

    pub fn set_api_version(&mut self, api_version: &str) {
        self.set("apiVersion", api_version.into());
    }

    fn set(&mut self, key: &str, text: String) {
        self.0.make_object().insert(key.into(), text.into());
    }

    pub fn fields(&self) -> &Fields {
        self.0["fieldsV1"].as_object().unwrap_or(&set::NONE)
    }

    pub fn fields_mut(&mut self) -> &mut Fields {
        self.0.slot("fieldsV1").make_object()
    }
}

pub fn stored(object: &Value) -> &[Value] {
    object["metadata"][MANAGED_FIELDS].items()
}

/// Entries that the server wrote, and that therefore need no checks.
pub fn trusted(entries: Vec<Value>) -> Vec<Entry> {
    entries.into_iter().map(Entry).collect()
}

/// Entries that a client wrote, unless one is malformed. A manager's last entry counts.
pub fn read(sent: Vec<Value>) -> Option<Vec<Entry>> {
    let entries: Vec<_> = sent.into_iter().rev().map(Entry::read).collect::<Option<_>>()?;
    let mut seen = HashSet::new();
    Some(entries.iter().filter(|entry| seen.insert(entry.identity())).cloned().collect())
}

pub fn take(object: &mut Value) -> Option<Vec<Value>> {
    match object.get_mut("metadata")?.as_object_mut()?.remove(MANAGED_FIELDS)? {
        Value::Array(entries) => Some(entries),
        _ => None,
    }
}

/// Gives an object that has no entries those that own something: appliers first, oldest first.
pub fn store(object: &mut Value, mut entries: Vec<Entry>) {
    fn rank(entry: &Entry) -> impl Ord {
        let Identity { name, operation, subresource, .. } = entry.identity();
        (operation, entry.time(), name, entry.api_version(), subresource)
    }
    entries.retain(|entry| !entry.fields().is_empty());
    entries.sort_by(|a, b| rank(a).cmp(&rank(b)));
    if !entries.is_empty() {
        let entries = entries.into_iter().map(|entry| entry.0).collect();
        object.slot("metadata").make_object().insert(MANAGED_FIELDS.into(), entries);
    }
}
