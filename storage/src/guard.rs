use std::sync::Arc;

use insula_apis::{ApiError, ClusterId};
use smol_str::SmolStr;

use crate::{Change, Intent, Object, Snapshot};

/// The name of an index, and a value to be found under in it.
pub type Tag = (&'static str, SmolStr);

/// Where a cluster is in the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub parent: ClusterId,
    /// The name of its Workspace there.
    pub name: SmolStr,
}

/// What an object adds to its cluster's indexes, beyond being counted.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Entries {
    /// Names that no other object in the cluster may hold, such as a service address.
    pub claims: Vec<SmolStr>,
    /// Amounts that are summed by meter, for each namespace, cluster and subtree.
    pub charges: Vec<(SmolStr, i128)>,
    /// What [`Cluster::tagged`](crate::Cluster::tagged) finds it by.
    pub tags: Vec<Tag>,
    /// Amounts that are summed by name over the whole store, for [`Snapshot::staked`].
    pub stakes: Vec<(SmolStr, i128)>,
    /// What [`Snapshot::listed`] finds it by, from any cluster.
    pub listings: Vec<SmolStr>,
    /// Of a LogicalCluster: the place of its cluster.
    pub place: Option<Place>,
    /// The bytes of memory that the server spends on it outside the store.
    pub overhead: usize,
}

impl Entries {
    pub fn of(object: &Object) -> &Self {
        static NONE: Entries = Entries {
            claims: Vec::new(),
            charges: Vec::new(),
            tags: Vec::new(),
            stakes: Vec::new(),
            listings: Vec::new(),
            place: None,
            overhead: 0,
        };
        object.memo.get().unwrap_or(&NONE)
    }

    pub(crate) fn footprint(&self) -> usize {
        /// Here and in an index, with a name of some length.
        const ENTRY: usize = 256;
        let local = self.claims.len() + self.charges.len() + self.tags.len();
        self.overhead + ENTRY * (local + self.stakes.len() + self.listings.len())
    }
}

/// An invariant that the commit keeps.
pub trait Guard: Send + Sync {
    /// Does the parsing, outside the commit: before an object is submitted, and as it is loaded.
    /// Anything else that `admit` needs belongs in [`Object::memo`].
    fn prepare(&self, object: &Object, entries: &mut Entries);

    /// Judges a create or an update against the state that includes every earlier write. It runs
    /// on the committer's thread, so it should only compare.
    fn admit(
        &self,
        _state: &Snapshot,
        _old: Option<&Object>,
        _new: &Object,
    ) -> Result<(), ApiError> {
        Ok(())
    }

    /// Judges a transaction as a whole, against the state that includes its `changes`. It too runs
    /// on the committer's thread.
    fn review(
        &self,
        _state: &Snapshot,
        _changes: &[Arc<Change>],
        _: Intent,
    ) -> Result<(), ApiError> {
        Ok(())
    }
}

pub(crate) fn prepare(guards: &[Box<dyn Guard>], object: &Object) {
    let mut entries = Entries::default();
    guards.iter().for_each(|guard| guard.prepare(object, &mut entries));
    if entries != Entries::default() {
        object.memo(|_| entries);
    }
}
