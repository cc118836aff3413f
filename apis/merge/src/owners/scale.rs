//! Writes through `scale`. The owners of the replica count are lent to a `Scale`, which is written
//! like any object, and whoever owns its count afterwards owns the parent's.

use std::collections::HashSet;
use std::sync::LazyLock;

use insula_apis::json::Json;
use insula_apis::schema::{self, SchemaRef};
use insula_apis::{ApiError, Cursor, FieldErrors, Kind};
use serde_json::{Value, json};

use super::apply::apply_to;
use super::entry::{self, Entry};
use super::{Manager, Target, update};
use crate::fields::set;

const API_VERSION: &str = "autoscaling/v1";
const REPLICAS: &str = "spec.replicas";
/// Stands for the count of a custom object that has none.
const UNSET: i64 = i32::MIN as i64;
const IDENTITY: [&str; 4] = ["name", "namespace", "uid", "resourceVersion"];

static SCALE: LazyLock<Option<SchemaRef>> = LazyLock::new(|| schema::builtin(API_VERSION, "Scale"));

/// Sets the `managedFields` of `new`, a copy of `live` whose replicas a write to `scale` has set.
pub fn record_scale(kind: &Kind, live: &Value, new: &mut Value, manager: &Manager) {
    let Some(scaling) = Scaling::new(kind, live) else { return };
    let mut owners = scaling.lend_owners();
    let (before, after) = (scaling.scale_of(live), scaling.scale_of(new));
    if !owners.is_empty()
        && before["spec"] != after["spec"]
        && update::record(scaling.target, &mut owners, &before, &after, manager).is_ok()
    {
        scaling.return_owners(new, &owners);
    }
}

/// Applies a `Scale`, and returns the parent with the resulting replicas and owners. The parent
/// takes the name, UID and `resourceVersion` that `config` states, for the caller to check.
pub fn apply_scale(
    kind: &Kind,
    live: &Value,
    config: Value,
    manager: &Manager,
    force: bool,
) -> Result<Value, ApiError> {
    let name = live.at("metadata.name").text();
    let scaling =
        Scaling::new(kind, live).ok_or_else(|| ApiError::not_found(&kind.resource, name))?;
    let mut before = scaling.scale_of(live);
    entry::store(&mut before, scaling.lend_owners());
    let mut scale = apply_to(scaling.target, Some(&before), config, manager, force)?;

    let mut parent = live.clone();
    parent.set(scaling.path, scaling.replicas_in(&scale)?);
    for field in IDENTITY.into_iter().filter(|field| !scale["metadata"][field].is_null()) {
        parent.slot("metadata").set(field, scale["metadata"][field].clone());
    }
    scaling
        .return_owners(&mut parent, &entry::trusted(entry::take(&mut scale).unwrap_or_default()));
    Ok(parent)
}

struct Scaling<'a> {
    kind: &'a Kind,
    /// Where the parent keeps its count.
    path: &'a str,
    entries: Vec<Entry>,
    target: Target<'a>,
}

impl<'a> Scaling<'a> {
    fn new(kind: &'a Kind, live: &Value) -> Option<Self> {
        let path = &kind.scale.as_ref()?.spec_replicas;
        let schema = SCALE.as_deref()?;
        let target =
            Target { api_version: API_VERSION, kind: "Scale", schema, custom: false, reset: &[] };
        Some(Self { kind, path, entries: entry::trusted(entry::stored(live).to_vec()), target })
    }

    /// A `Scale` omits a count of zero, so scaling to zero leaves the field with no owner.
    fn scale_of(&self, parent: &Value) -> Value {
        let mut scale = json!({"apiVersion": API_VERSION, "kind": "Scale", "spec": {}});
        for field in IDENTITY {
            scale.slot("metadata").set(field, parent["metadata"][field].clone());
        }
        let absent = if self.kind.conduct.custom { UNSET } else { 0 };
        let replicas = parent.at(self.path).as_i64().unwrap_or(absent);
        scale.set(REPLICAS, Some(replicas).filter(|replicas| *replicas != 0));
        scale
    }

    fn replicas_in(&self, scale: &Value) -> Result<i64, ApiError> {
        let replicas = scale.at(REPLICAS);
        let count = if replicas.is_null() { Some(0) } else { replicas.as_i64() };
        match count.filter(|count| i32::try_from(*count).is_ok()) {
            None => Err(ApiError::unclassified(format_args!(
                "failed to convert new object to proper version: {REPLICAS}: {replicas} is no int32"
            ))),
            Some(UNSET) if self.kind.conduct.custom => Err(ApiError::bad_request(format_args!(
                "the spec replicas field \".{}\" cannot be empty",
                self.path
            ))),
            Some(..0) if !self.kind.conduct.custom => {
                let mut errors = FieldErrors::default();
                errors.invalid(
                    Cursor::named(REPLICAS, replicas),
                    "must be greater than or equal to 0",
                );
                Err(ApiError::invalid(
                    "autoscaling",
                    "Scale",
                    scale.at("metadata.name").text(),
                    &errors,
                ))
            }
            Some(count) => Ok(count),
        }
    }

    fn lend_owners(&self) -> Vec<Entry> {
        let count = set::single(self.path);
        let owners = self.entries.iter().filter(|entry| set::is_subset(&count, entry.fields()));
        owners
            .map(|entry| Entry::new(entry.identity(), API_VERSION, set::single(REPLICAS)))
            .collect()
    }

    /// New owners get no time, as upstream gives them none.
    fn return_owners(&self, parent: &mut Value, owners: &[Entry]) {
        let (count, in_scale) = (set::single(self.path), set::single(REPLICAS));
        let version = self.kind.api_version.as_str();
        let mut owners: HashSet<_> = owners
            .iter()
            .filter(|owner| set::is_subset(&in_scale, owner.fields()))
            .map(|owner| owner.identity().in_version(version))
            .collect();
        let mut entries = self.entries.clone();
        for (entry, original) in entries.iter_mut().zip(&self.entries) {
            if owners.remove(&original.identity()) {
                set::add(entry.fields_mut(), count.clone());
            } else {
                set::subtract(entry.fields_mut(), &count);
            }
        }
        entries.extend(owners.into_iter().map(|owner| Entry::new(owner, version, count.clone())));
        entry::take(parent);
        entry::store(parent, entries);
    }
}
