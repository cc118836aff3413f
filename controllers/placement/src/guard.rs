//! What every commit keeps: slices within capacity and quota, and pods within slices.

use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Resource};
use insula_quota::reserve;
use insula_storage::{Entries, Guard, Object, Snapshot};
use serde_json::Value;

use crate::placement::{Assignment, Placement};
use crate::pods::{self, room};
use crate::target::Target;
use crate::{PLACEMENTS, SYNC_TARGETS, TargetId, placements_on, target_of};

/// It reads the charges that the quota's guard gives a pod, so it comes after that.
pub struct PlacementGuard;

impl Guard for PlacementGuard {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        let resource = &object.key().resource;
        if *resource == Resource::PODS {
            pods::index(object, entries);
        } else if *resource == PLACEMENTS {
            Placement::of(object).assignment.index(entries);
            entries.overhead += 4 * object.size();
        } else if *resource == SYNC_TARGETS {
            Target::of(object);
            entries.overhead += 2 * object.size();
        }
    }

    fn admit(&self, state: &Snapshot, old: Option<&Object>, new: &Object) -> Result<(), ApiError> {
        let (resource, name) = (&new.key().resource, &new.key().name);
        let outdated = match old {
            _ if *resource == Resource::PODS => return admit_pod(state, old, new),
            Some(old) if *resource == PLACEMENTS => check_slices(state, old, new).err(),
            Some(old) if *resource == SYNC_TARGETS => {
                check_report(state, &TargetId::of(new), Target::of(old), Target::of(new)).err()
            }
            _ => None,
        };
        outdated.map_or(Ok(()), |why| Err(ApiError::conflict(resource, name, why)))
    }
}

fn admit_pod(state: &Snapshot, old: Option<&Object>, new: &Object) -> Result<(), ApiError> {
    let (key, earlier) = (new.key(), old.and_then(target_of));
    let forbid = |why: &str| Err(ApiError::forbidden(&key.resource, &key.name, why));
    let target = match target_of(new) {
        target if earlier.is_some() && target != earlier => return forbid("its target is final"),
        Some(target) => target,
        None => return Ok(()),
    };
    let held = old.filter(|_| earlier.is_some()).map(pods::requests).unwrap_or_default();
    let growth = pods::requests(new).beyond(&held);
    let Some(view) = state.cluster(new.cluster()).filter(|_| !growth.is_empty()) else {
        return Ok(());
    };
    let assignment = Placement::find(view, &key.namespace).map(|it| &Placement::of(it).assignment);
    let needed = room::used(view.usage(&key.namespace), target).plus(&growth);
    if assignment.is_some_and(|it| room::fits(&needed, it, target)) {
        Ok(())
    } else if earlier.is_some() {
        forbid(&format!("the namespace's slices on {} have no room for {growth} more", target.name))
    } else {
        Err(ApiError::conflict(&key.resource, &key.name, "its room was taken meanwhile"))
    }
}

fn check_slices(state: &Snapshot, old: &Object, new: &Object) -> Result<(), String> {
    let [before, after]: [&Assignment; 2] = [old, new].map(|it| &Placement::of(it).assignment);
    for (holding, growth) in after.beyond(before) {
        let target = holding.find(state).map(|it| Target::of(it));
        let open = target.filter(|it| !it.is_unschedulable && it.report == holding.report);
        if !open.is_some_and(|it| growth.beyond(&it.free(&holding.target, state)).is_empty()) {
            return Err(format!("{} no longer has that room", holding.target.name));
        }
    }
    let home = (new.cluster(), new.key().namespace.as_str());
    let total = after.total();
    total
        .iter()
        .find_map(|(name, it)| reserve::refusal(state, home, name, it))
        .map_or(Ok(()), Err)?;

    // Only a withdrawal, or the loss of a target, takes slices from under pods.
    let Some(view) = state.cluster(home.0).filter(|_| after.wanted.is_some()) else {
        return Ok(());
    };
    let shrunk = before.beyond(after).filter(|(it, _)| it.find(state).is_some());
    for (holding, _) in shrunk.chain(after.beyond(before)) {
        let used = room::used(view.usage(home.1), &holding.target);
        if !used.is_empty() && !room::fits(&used, after, &holding.target) {
            return Err(format!("pods on {} need more slices than that", holding.target.name));
        }
    }
    Ok(())
}

/// Refuses a SyncTarget's new status at once, where the commit would have it tried again.
pub fn admit_report(
    state: &Snapshot,
    cluster: ClusterId,
    old: &Value,
    new: &Value,
) -> Result<(), ApiError> {
    let id = TargetId { cluster, name: old.at("metadata.name").text().into() };
    check_report(state, &id, &Target::read(old), &Target::read(new))
        .map_err(|why| ApiError::conflict(&SYNC_TARGETS, &id.name, why))
}

/// A new report stands for every slice assigned so far, so it must not have missed any.
fn check_report(state: &Snapshot, id: &TargetId, old: &Target, new: &Target) -> Result<(), String> {
    match new.observed.filter(|_| new.reports_anew(old)) {
        Some(seen) if placements_on(state, id).any(|it| it.revision() > seen) => {
            Err("a Placement on it is newer than status.observedRevision".into())
        }
        _ => Ok(()),
    }
}
