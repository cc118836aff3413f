//! Server-side apply.

use std::mem::take;

use insula_apis::json::Json;
use insula_apis::kind::group_version;
use insula_apis::{ApiError, Kind};
use serde_json::Value;

use super::conflict::Conflicts;
use super::entry::{self, APPLY, Entry, Identity};
use super::{Manager, Target, last_applied, nulls, update};
use crate::fields::check::check;
use crate::fields::merge::fill;
use crate::fields::prune::prune;
use crate::fields::{Fields, Unkeyed, set};
use crate::go;

/// Merges `config` into the live object, or into a blank one, and records who owns what.
///
/// The result is still to be decoded, defaulted, prepared and validated. Changing a field that
/// another manager owns is a conflict, unless `force` takes it over.
pub fn apply(
    kind: &Kind,
    live: Option<&Value>,
    config: Value,
    manager: &Manager,
    force: bool,
) -> Result<Value, ApiError> {
    let target = Target::new(kind, manager);
    let object = apply_to(target, live, config, manager, force)?;
    if target.custom {
        nulls::refuse(kind, &object, target.reset)?;
    }
    Ok(object)
}

pub(super) fn apply_to(
    target: Target,
    live: Option<&Value>,
    config: Value,
    manager: &Manager,
    force: bool,
) -> Result<Value, ApiError> {
    check_config(target, &config)?;
    let shape = target.shape();
    let old = target.or_blank(live);
    let annotation = last_applied::next(&old, &config, manager);
    let mut stated = set::stated(shape, &config);
    target.exclude_reset(&mut stated);

    let mut object = config;
    fill(shape, &mut object, &old)?;
    let mut entries = entry::trusted(entry::take(&mut object).unwrap_or_default());
    if entries.is_empty() && live.is_some() {
        let unknown = Manager { name: "before-first-apply", ..*manager };
        update::record(target, &mut entries, &target.or_blank(None), &old, &unknown)?;
    }
    target.adopt(&mut entries);

    let applier = Identity::new(manager, APPLY, target.api_version);
    let mut own = match entries.iter().position(|entry| entry.identity() == applier) {
        Some(index) => entries.swap_remove(index),
        None => Entry::new(applier, target.api_version, Fields::new()),
    };
    let last = take(own.fields_mut());
    if !set::is_subset(&last, &stated) {
        let mut owned = stated.clone();
        entries.iter().for_each(|entry| set::add(&mut owned, entry.fields().clone()));
        prune(shape, &mut object, last, owned);
    }

    let changed = !update::equal_but_for_entries(&old, &object);
    if changed && !entries.is_empty() {
        let changes = target.changes(&old, &object)?;
        if !force {
            let mut conflicts = Conflicts::find(&entries, &changes.written);
            if !conflicts.is_empty() && manager.name == last_applied::KUBECTL {
                conflicts.excuse(&last_applied::untouched_fields(target, &old).unwrap_or_default());
            }
            conflicts.refuse()?;
        }
        for entry in &mut entries {
            set::subtract(entry.fields_mut(), &changes.written);
            set::subtract(entry.fields_mut(), &changes.removed);
        }
    }

    set::drop_untracked(shape, &mut stated);
    *own.fields_mut() = stated;
    if own.api_version() != target.api_version {
        own.set_api_version(target.api_version);
    }
    if changed {
        own.stamp(manager.now);
    }
    entries.push(own);
    entry::store(&mut object, entries);
    if let Some(annotation) = annotation {
        last_applied::refresh(&mut object, annotation);
    }
    Ok(object)
}

fn check_config(target: Target, config: &Value) -> Result<(), ApiError> {
    if !config.is_object() && !config.is_null() {
        let cause = go::cannot_unmarshal(config, go::A_MAP);
        return Err(ApiError::bad_request(format_args!(
            "error decoding YAML: error unmarshaling JSON: while decoding JSON: {cause}"
        )));
    }
    let (api_version, kind) = (config["apiVersion"].text(), config["kind"].text());
    let stated_type = || {
        let (group, version) = group_version(api_version);
        format!("{group}/{version}, Kind={kind}")
    };
    if (api_version, kind) != (target.api_version, target.kind) {
        return Err(ApiError::bad_request(format_args!("invalid object type: {}", stated_type())));
    }
    let meta = &config["metadata"];
    if meta["managedFields"].is_array() {
        return Err(ApiError::bad_request("metadata.managedFields must be nil"));
    }
    check(target.shape(), config).map_err(|complaints| {
        let (namespace, name) = (meta["namespace"].text(), meta["name"].text());
        ApiError::unclassified(format_args!(
            "failed to create typed patch object ({namespace}/{name}; {}): {complaints}",
            stated_type()
        ))
    })
}

/// A configuration is checked first, so only the live object can be at fault.
impl From<Unkeyed> for ApiError {
    fn from(Unkeyed(why): Unkeyed) -> Self {
        Self::unclassified(format_args!("failed to create typed live object: {why}"))
    }
}
