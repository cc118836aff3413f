//! The Placements that could get further, by what they wait for.

use std::collections::BTreeSet;

use foldhash::HashMap;
use insula_apis::ClusterId;
use insula_storage::Revision;

use super::Address;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Wait {
    /// For room on the targets that this workspace offers.
    Room(ClusterId),
    /// For usage to fall in or below this workspace.
    Usage(ClusterId),
    /// For a change to the WorkspaceQuotas in this one.
    Limits(ClusterId),
    /// For pods of this namespace to end.
    Pods(Address),
}

#[derive(Default)]
pub struct Waiters {
    /// Oldest first.
    by_wait: HashMap<Wait, BTreeSet<(Revision, Address)>>,
    by_waiter: HashMap<Address, (Revision, Vec<Wait>)>,
    waits_on_pods: usize,
}

impl Wait {
    fn is_on_pods(&self) -> bool {
        matches!(self, Self::Usage(_) | Self::Pods(_))
    }
}

impl Waiters {
    pub fn remove(&mut self, waiter: &Address) {
        let Some((created, waits)) = self.by_waiter.remove(waiter) else { return };
        for wait in waits {
            self.waits_on_pods -= usize::from(wait.is_on_pods());
            let line = self.by_wait.entry(wait.clone()).or_default();
            if line.remove(&(created, waiter.clone())) && line.is_empty() {
                self.by_wait.remove(&wait);
            }
        }
    }

    /// Takes one that is not waiting.
    pub fn add(&mut self, waiter: &Address, created: Revision, waits: Vec<Wait>) {
        for wait in &waits {
            self.waits_on_pods += usize::from(wait.is_on_pods());
            self.by_wait.entry(wait.clone()).or_default().insert((created, waiter.clone()));
        }
        self.by_waiter.extend((!waits.is_empty()).then(|| (waiter.clone(), (created, waits))));
    }

    /// Ends every wait of those that have this one.
    pub fn wake(&mut self, wait: &Wait) -> Vec<Address> {
        let line = self.by_wait.get(wait).into_iter().flatten();
        let woken: Vec<_> = line.map(|(_, waiter)| waiter.clone()).collect();
        woken.iter().for_each(|waiter| self.remove(waiter));
        woken
    }

    pub fn wait_on_pods(&self) -> bool {
        self.waits_on_pods > 0
    }
}
