//! The targets on offer, with what is free on each, gathered once for many decisions.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use insula_apis::ClusterId;
use insula_storage::{Object, Snapshot};

use crate::amounts::Amounts;
use crate::target::Target;
use crate::{SYNC_TARGETS, TargetId};

#[derive(Default)]
pub struct Offers {
    /// By the workspace that offers them, and sorted by name.
    by_cluster: HashMap<ClusterId, Vec<Offer>>,
    /// Whether room is set aside for a write that may yet fail.
    pub has_promises: bool,
}

pub struct Offer {
    pub object: Arc<Object>,
    pub free: Amounts,
}

/// A workspace and those above it, nearest first.
pub fn chain(state: &Snapshot, id: ClusterId) -> impl Iterator<Item = ClusterId> {
    [id].into_iter().chain(state.lineage(id).map(|(_, place)| place.parent))
}

impl Offers {
    /// Takes in the targets of a workspace and of those above it.
    pub fn gather(&mut self, state: &Snapshot, id: ClusterId) {
        let offer = |object: &Arc<Object>| Offer {
            object: object.clone(),
            free: Target::of(object).free(&TargetId::of(object), state),
        };
        for cluster in chain(state, id) {
            let targets = state.cluster(cluster).map(|view| view.list(&SYNC_TARGETS, "", None));
            let gather = || targets.into_iter().flatten().map(offer).collect();
            self.by_cluster.entry(cluster).or_insert_with(gather);
        }
    }

    /// What a gathered workspace can use. The nearest target of a name hides the others.
    pub fn to(&self, state: &Snapshot, id: ClusterId) -> Vec<&Offer> {
        let mut offers: Vec<&Offer> = Vec::new();
        for cluster in chain(state, id) {
            let nearer: HashSet<_> = offers.iter().map(|it| &it.object.key().name).collect();
            let own = self.by_cluster[&cluster].iter();
            offers.extend(own.filter(|it| !nearer.contains(&it.object.key().name)));
        }
        offers
    }

    fn position(&self, target: &TargetId) -> Option<usize> {
        let offers = self.by_cluster.get(&target.cluster)?;
        offers.binary_search_by(|it| it.object.key().name.cmp(&target.name)).ok()
    }

    /// Of a gathered target, hidden or not.
    pub fn free_on(&self, target: &TargetId) -> Option<&Amounts> {
        self.position(target).map(|at| &self.by_cluster[&target.cluster][at].free)
    }

    pub fn promise(&mut self, target: &TargetId, amounts: &Amounts) {
        if let Some((at, offers)) =
            self.position(target).zip(self.by_cluster.get_mut(&target.cluster))
        {
            offers[at].free = offers[at].free.beyond(amounts);
            self.has_promises = true;
        }
    }
}
