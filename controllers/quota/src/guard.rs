use std::cell::LazyCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use insula_apis::{ApiError, ClusterId, Resource};
use insula_storage::{Change, Entries, Guard, Intent, Object, RESERVED, Snapshot};

use crate::demand::Demand;
use crate::limits::{self, Quota};
use crate::logical_cluster::{self, object_limit, path_of};
use crate::{Capacity, Refusals, bounds, capacity, charges};

/// Refuses a transaction that takes usage past a limit. One that adds no usage always passes.
pub struct QuotaGuard {
    pub capacity: Capacity,
    pub refusals: Arc<Refusals>,
}

fn counted(count: &AtomicU64, why: Option<String>) -> Option<String> {
    why.inspect(|_| _ = count.fetch_add(1, Relaxed))
}

fn forbidden(object: &Object, why: Option<String>) -> Result<(), ApiError> {
    let key = object.key();
    why.map_or(Ok(()), |why| Err(ApiError::forbidden(&key.resource, &key.name, why)))
}

impl Guard for QuotaGuard {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        let resource = &object.key().resource;
        entries.overhead += capacity::overhead(object);
        if limits::is_quota(resource) {
            entries.tags.push(Quota::of(object).tag());
        } else if charges::is_metered(resource) {
            entries.charges.extend(charges::of(object));
        } else if resource.identity().is_some() {
            entries.charges.extend(charges::of_stand_in(resource));
        } else if *resource == Resource::LOGICAL_CLUSTERS {
            logical_cluster::prepare(object, entries);
        }
    }

    fn admit(&self, state: &Snapshot, old: Option<&Object>, new: &Object) -> Result<(), ApiError> {
        forbidden(new, bounds::refusal(state, old, new))
    }

    fn review(
        &self,
        state: &Snapshot,
        changes: &[Arc<Change>],
        intent: Intent,
    ) -> Result<(), ApiError> {
        let Some(first) = changes.first().filter(|_| intent != Intent::Upkeep) else {
            return Ok(());
        };
        let Refusals { resource_quota, object_limit, workspace_quota, capacity } = &*self.refusals;
        let arrived = changes.iter().find_map(|it| it.arrival()).map(|it| it.top());
        let mut runs = changes.chunk_by(|a, b| a.object().cluster() == b.object().cluster());
        let why = runs.find_map(|run| {
            let id = run[0].object().cluster();
            // As upstream, a ResourceQuota charges a status for what it reports but accepts it.
            let binds = intent != Intent::Report && arrived != Some(id);
            let local = || binds.then(|| in_namespaces(state, id, run))?;
            counted(resource_quota, local())
                .or_else(|| counted(object_limit, in_cluster(state, id, run)))
                .or_else(|| counted(workspace_quota, in_subtrees(state, id, changes, arrived)))
                .or_else(|| counted(capacity, self.capacity.refusal(state, id, run)))
        });
        forbidden(first.object(), why)
    }
}

fn in_namespaces(state: &Snapshot, id: ClusterId, changes: &[Arc<Change>]) -> Option<String> {
    let view = state.cluster(id)?;
    let namespaces = changes.iter().map(|change| &change.object().key().namespace);
    let quotas = namespaces.flat_map(|namespace| limits::over_namespace(view, namespace));
    let whole = LazyCell::new(|| Demand::of(changes.iter()));
    // A quota binds from the write after its own.
    quotas.filter(|quota| quota.created() < changes[0].revision).find_map(|quota| {
        let target = &Quota::of(quota).target;
        let is_covered =
            |it: &&Arc<Change>| target.is_empty() || it.object().key().namespace == *target;
        if changes.iter().all(|change| is_covered(&change)) {
            return whole.refusal(quota, view.usage(target));
        }
        Demand::of(changes.iter().filter(is_covered)).refusal(quota, view.usage(target))
    })
}

fn in_cluster(state: &Snapshot, id: ClusterId, changes: &[Arc<Change>]) -> Option<String> {
    let (count, limit) = object_limit(state.cluster(id)?)?;
    let is_counted =
        |it: &&Arc<Change>| it.before.is_none() && it.object().key().resource != Resource::EVENTS;
    let added = changes.iter().filter(is_counted).count() as i64;
    (added > 0 && count > limit).then(|| {
        format!(
            "logical cluster \"{id}\" has reached its total object count limit ({}/{limit} objects); \
             delete objects to free up capacity",
            count - added
        )
    })
}

/// A transaction writes to one workspace and to new ones below it, which are part of its demand.
/// So is all that has `arrived` with it. Their own quotas bind from the next write on.
fn in_subtrees(
    state: &Snapshot,
    id: ClusterId,
    changes: &[Arc<Change>],
    arrived: Option<ClusterId>,
) -> Option<String> {
    let home = changes.iter().map(|it| it.object().cluster()).find(|it| !it.is_system())?;
    let is_within = |change: &&Arc<Change>| {
        let cluster = change.object().cluster();
        cluster == id || state.lineage(cluster).any(|(above, _)| above == id)
    };
    let demand = LazyCell::new(|| {
        let within = changes.iter().filter(is_within);
        if let Some(top) = arrived {
            let others = within.filter(|it| it.object().cluster() != top);
            return Demand::of(others).with(state.subtree(top));
        }
        let demand = Demand::of(within);
        // A pod is the last write of its transaction.
        let pod = changes.last().map(|it| it.object().key());
        let pod = pod.filter(|key| key.resource == Resource::PODS);
        let usage = pod.zip(state.cluster(id)).map(|(pod, view)| view.usage(&pod.namespace));
        match usage.filter(|usage| usage.charges(RESERVED).next().is_some()) {
            Some(usage) => demand.beyond_reserved(usage),
            None => demand,
        }
    });
    let quotas = limits::over_cluster(state, id).take_while(|(top, _)| id == home || *top == id);
    quotas.filter(|(_, quota)| quota.created() < changes[0].revision).find_map(|(top, quota)| {
        let why = demand.refusal(quota, state.subtree(top))?;
        Some(format!("{why} (the WorkspaceQuota over {})", path_of(state, top)))
    })
}
