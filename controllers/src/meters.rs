//! What each controller has done, summed over all workspaces.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

/// They outlive a runtime, which a replica starts anew for each term that it leads.
#[derive(Default)]
pub struct Meters {
    by_name: Mutex<BTreeMap<&'static str, Arc<Meter>>>,
    /// A runtime has ceased to start and stop controllers. Only a restart helps.
    pub has_crashed: AtomicBool,
}

#[derive(Default)]
pub struct Meter {
    /// Keys that are waiting, being reconciled in a turn, or to be retried.
    pub queued: AtomicU64,
    pub reconciliations: AtomicU64,
    /// Errors and panics. A lost race is none.
    pub failures: AtomicU64,
}

impl Meters {
    pub(crate) fn of(&self, controller: &'static str) -> Arc<Meter> {
        self.by_name.lock().entry(controller).or_default().clone()
    }

    /// One for each [`Controller::NAME`](crate::Controller::NAME), even if no workspace needs it.
    pub fn all(&self) -> Vec<(&'static str, Arc<Meter>)> {
        self.by_name.lock().iter().map(|(name, meter)| (*name, meter.clone())).collect()
    }
}
