//! Ownership after a write that is not an apply: the writer takes what it changed.

use std::collections::HashMap;
use std::mem;

use insula_apis::Kind;
use insula_apis::json::Json;
use serde_json::Value;

use super::entry::{self, Entry, Identity, UPDATE};
use super::{Manager, Target};
use crate::fields::{Unkeyed, set};
use crate::go;

const MOST_UPDATERS: usize = 10;

/// Sets the `managedFields` of a created, updated or patched object that has been decoded and
/// defaulted. An existing object that has none stays so until it is first applied to.
pub fn record_update(kind: &Kind, live: Option<&Value>, new: &mut Value, manager: &Manager) {
    let target = Target::new(kind, manager);
    let mut entries = starting_entries(target, live, entry::take(new), manager);
    if entries.is_empty() && live.is_some() {
        return;
    }
    if target.custom || entries.iter().any(|entry| entry.api_version() != target.api_version) {
        target.adopt(&mut entries);
    }
    // An object that does not fit its schema goes untracked; validation is what refuses it.
    if record(target, &mut entries, &target.or_blank(live), new, manager).is_ok() {
        entry::store(new, entries);
    }
}

/// A client may rewrite the entries, or clear them with `[]` or `[{}]`, but not in a subresource.
fn starting_entries(
    target: Target,
    live: Option<&Value>,
    sent: Option<Vec<Value>>,
    manager: &Manager,
) -> Vec<Entry> {
    let stored = live.map(entry::stored).unwrap_or_default();
    let chosen = match sent {
        Some(sent) if sent == stored => Some(entry::trusted(sent)),
        Some(sent) if manager.subresource.is_empty() => match sent.as_slice() {
            [only] if only.count() == 0 => Some(Vec::new()),
            _ => entry::read(sent).map(|mut entries| {
                target.adopt(&mut entries);
                entries
            }),
        },
        _ => None,
    };
    chosen.unwrap_or_else(|| entry::trusted(stored.to_vec()))
}

pub(super) fn record(
    target: Target,
    entries: &mut Vec<Entry>,
    old: &Value,
    new: &Value,
    manager: &Manager,
) -> Result<(), Unkeyed> {
    let changes = target.changes(old, new)?;
    let writer = Identity::new(manager, UPDATE, target.api_version);
    let own = entries.iter().position(|entry| entry.identity() == writer);
    for (index, entry) in entries.iter_mut().enumerate() {
        set::subtract(entry.fields_mut(), &changes.removed);
        if Some(index) != own {
            set::subtract(entry.fields_mut(), &changes.written);
        }
    }
    if !changes.written.is_empty() {
        let own = match own {
            Some(index) => {
                set::add(entries[index].fields_mut(), changes.written);
                &mut entries[index]
            }
            None => entries.push_mut(Entry::new(writer, target.api_version, changes.written)),
        };
        own.stamp(manager.now);
    }
    if entries.len() > MOST_UPDATERS {
        fold_oldest_updaters(entries);
    }
    Ok(())
}

/// Merges the oldest updaters of each version into one entry, until few enough are left.
fn fold_oldest_updaters(entries: &mut Vec<Entry>) {
    entries.retain(|entry| !entry.fields().is_empty());
    let mut updaters: Vec<_> =
        entries.extract_if(.., |entry| entry.identity().operation == UPDATE).collect();
    updaters.sort_by(|a, b| (a.time(), a.identity()).cmp(&(b.time(), b.identity())));
    let mut excess = updaters.len().saturating_sub(MOST_UPDATERS);
    let mut oldest: HashMap<String, Entry> = HashMap::new();
    for mut updater in updaters {
        let version = updater.api_version().to_owned();
        match oldest.get_mut(&version) {
            Some(older) if excess > 0 || updater.identity() == ancient(&version) => {
                let mut fields = mem::take(older.fields_mut());
                set::add(&mut fields, mem::take(updater.fields_mut()));
                *older = Entry::new(ancient(&version), &version, fields);
                older.copy_time(&updater);
                excess = excess.saturating_sub(1);
            }
            None if excess > 0 => drop(oldest.insert(version, updater)),
            _ => entries.push(updater),
        }
    }
    entries.extend(oldest.into_values());
}

fn ancient(api_version: &str) -> Identity<'_> {
    Identity { name: "ancient-changes", operation: UPDATE, api_version, subresource: "" }
}

/// Restores the times in `managedFields` if nothing else tells `new` from `live`, so that a write
/// which defaults or preparation undid makes no revision. Call it once `new` is prepared.
pub fn keep_times_if_unchanged(live: &Value, new: &mut Value) {
    let (before, after) = (entry::stored(live), entry::stored(new));
    let pairs = || before.iter().zip(after);
    let only_times_differ = before.len() == after.len()
        && pairs().any(|(before, after)| before["time"] != after["time"])
        && equal_but_for_entries(live, new)
        && pairs().all(|(before, after)| equal_but_for(&["time"], before, after));
    if only_times_differ {
        new.set("metadata.managedFields", before);
    }
}

pub(super) fn equal_but_for_entries(a: &Value, b: &Value) -> bool {
    equal_but_for(&["metadata"], a, b)
        && equal_but_for(&["managedFields", "resourceVersion"], &a["metadata"], &b["metadata"])
}

fn equal_but_for(ignored: &[&str], a: &Value, b: &Value) -> bool {
    let counts = |(name, _): &(&str, &Value)| !ignored.contains(name);
    let matches = |(name, a)| b.get(name).is_some_and(|b| go::same(a, b));
    a.entries().filter(counts).count() == b.entries().filter(counts).count()
        && a.entries().filter(counts).all(matches)
}
