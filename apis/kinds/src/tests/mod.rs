//! Runs whole writes, and compares them with the answers of kube-apiserver 1.34.
//!
//! `objects.txt` has a paragraph for each sample: its key, the object as written, the edits that
//! turn it into the stored object, and its table row. `cases.txt` has a line for each write: a
//! sample's key, a verb or subresource, edits, and the outcome. The `workload_` files continue both.
//!
//! An edit is `/json/pointer=value`, or just the pointer to remove what is there.

mod admission;
mod recorded;
mod workloads;

use insula_apis::{ApiError, Resource};

use crate::common::prelude::*;
use crate::{Lookup, admit, service};

/// The objects that admission can see, whatever their namespace.
#[derive(Default)]
pub struct Cluster(pub Vec<Value>);

impl Lookup for Cluster {
    fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Option<Value> {
        self.list(resource, namespace).into_iter().find(|object| table::name(object) == name)
    }

    fn list(&self, resource: &Resource, _: &str) -> Vec<Value> {
        self.0.iter().filter(|object| kind_of(object).resource == *resource).cloned().collect()
    }
}

pub fn kind_of(object: &Value) -> &'static Kind {
    static KINDS: std::sync::LazyLock<Vec<Kind>> = std::sync::LazyLock::new(crate::all);
    let matches =
        |kind: &&Kind| object["kind"] == *kind.name && object["apiVersion"] == *kind.api_version;
    KINDS.iter().find(matches).unwrap()
}

pub fn now() -> Timestamp {
    "2025-01-01T00:00:00Z".parse().unwrap()
}

impl Cluster {
    /// The stored object and the warnings.
    pub fn write(
        &self,
        mut object: Value,
        old: Option<&Value>,
        subresource: &str,
    ) -> Result<(Value, Vec<String>), ApiError> {
        let (kind, write) = (kind_of(&object), Write { old, subresource, now: now() });
        kind.schema.decode(&mut object).map_err(ApiError::bad_request)?;
        kind.rules.default(&mut object);
        if subresource.is_empty() {
            admit(kind, &mut object, old, self)?;
            if kind.resource == Resource::SERVICES {
                service::allocate(&mut object, old, |_| false)?;
            }
        }
        match old {
            None => kind.prepare_create(&mut object, "uid", &write),
            Some(old) => kind.prepare_update(&mut object, old, &write),
        }
        let warnings = kind.validate(&object, &write)?;
        Ok((object, warnings))
    }

    pub fn create(&self, object: Value) -> Value {
        self.write(object, None, "").unwrap().0
    }
}

/// Applies edits that are separated by ` & `.
pub fn edited(object: &Value, edits: &str) -> Value {
    let mut object = object.clone();
    for edit in edits.split(" & ").filter(|edit| !edit.is_empty()) {
        let (pointer, value) = edit.split_once('=').unzip();
        let (parent, last) = pointer.unwrap_or(edit).rsplit_once('/').unwrap();
        let (parent, key) = (object.pointer_mut(parent).unwrap(), last.replace("~1", "/"));
        match (parent, value.map(|json| serde_json::from_str(json).unwrap())) {
            (Value::Array(items), value) => {
                let index: usize = key.parse().unwrap();
                items.splice(index..items.len().min(index + 1), value);
            }
            (parent, Some(value)) => parent[key] = value,
            (parent, None) => _ = parent.make_object().remove(&key),
        }
    }
    object
}

/// The object as written under this key in `objects.txt`.
pub fn sample(key: &str) -> Value {
    recorded::samples().find(|sample| sample.key == key).unwrap().written
}
