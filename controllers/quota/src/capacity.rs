//! The limit on the whole store, and each top-level workspace's share of it.

use std::sync::Arc;

use insula_apis::{ClusterId, Resource};
use insula_exports::kept;
use insula_storage::{Change, Object, Size, Snapshot};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::logical_cluster::path_of;

/// This many top-level workspaces have to be full before the others are affected.
const SHARES: i64 = 3;
/// Where the system does not tell.
const ASSUMED_MEMORY: u64 = 8 << 30;

/// The most memory that stored objects may hold, by the store's estimate.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    bytes: i64,
}

/// A top-level workspace's part of the store.
pub(crate) struct Share {
    pub top: ClusterId,
    pub used: i64,
    pub hard: i64,
}

/// The memory that an object makes the server spend outside the store. A workspace needs none: its
/// starting content counts in full, and packing that saves more than its indexes and controllers take.
pub(crate) fn overhead(object: &Object) -> usize {
    let resource = &object.key().resource;
    if *resource == Resource::CRDS {
        insula_exports::compiled_size(object)
    } else if crate::limits::is_quota(resource) {
        // Its parsed limits and scopes.
        2 * object.size()
    } else {
        0
    }
}

fn memory() -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let least = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, least);
    let group = system.process(pid).and_then(|it| it.cgroup_limits()).map(|it| it.total_memory);
    group.into_iter().chain([system.total_memory()]).filter(|bytes| *bytes > 0).min()
}

impl Capacity {
    pub fn new(bytes: u64) -> Self {
        Self { bytes: bytes.try_into().unwrap_or(i64::MAX) }
    }

    /// Half of the memory that this process can have. The rest is for requests and watches.
    pub fn of_this_machine() -> Self {
        Self::new(memory().unwrap_or(ASSUMED_MEMORY) / 2)
    }

    pub fn bytes(self) -> usize {
        self.bytes.try_into().unwrap_or(usize::MAX)
    }

    pub(crate) fn share(self, state: &Snapshot, id: ClusterId) -> Option<Share> {
        let (top, _) = state.lineage(id).last()?;
        let used = state.subtree(top).size().footprint + kept::charged_to(state, top);
        Some(Share { top, used, hard: self.bytes / SHARES })
    }

    /// Judges changes to one cluster, which `state` includes.
    pub(crate) fn refusal(
        self,
        state: &Snapshot,
        id: ClusterId,
        changes: &[Arc<Change>],
    ) -> Option<String> {
        let total = state.total().footprint;
        // No share can be full before this, which spares most servers the walk up the tree.
        if total <= self.bytes / SHARES {
            return None;
        }
        let footprint =
            |object: &Option<Arc<Object>>| object.as_deref().map_or(0, |it| Size::of(it).footprint);
        let growth: i64 =
            changes.iter().map(|it| footprint(&it.after) - footprint(&it.before)).sum();
        if growth <= 0 {
            return None;
        }
        match self.share(state, id).filter(|share| share.used > share.hard) {
            Some(Share { top, used, hard }) => Some(format!(
                "exceeded quota: the share of the server's store that {} may use, requested: {growth} bytes, \
                 used: {} bytes, limited: {hard} bytes; delete objects, or raise --max-store-bytes",
                path_of(state, top),
                used - growth,
            )),
            None => (total > self.bytes).then(|| {
                "exceeded quota: the server's store is full; delete objects, or raise --max-store-bytes".into()
            }),
        }
    }
}
