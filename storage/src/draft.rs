//! Work that is too large to plan on one snapshot, and must still commit as a whole.

use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::ClusterId;

use crate::shared::Shared;
use crate::{Key, Object, Rejection, Revision, Snapshot, Store, Transaction, Write};

/// A private copy of the store. It judges transactions as a commit would, and nobody else sees them.
pub struct Draft {
    shared: Arc<Shared>,
    state: Arc<Snapshot>,
    /// What the store itself had under each key that was written.
    originals: HashMap<(ClusterId, Key), Option<Arc<Object>>>,
}

impl Draft {
    pub fn of(store: &Store) -> Self {
        Self {
            shared: store.shared.clone(),
            state: store.snapshot(),
            originals: HashMap::default(),
        }
    }

    pub fn state(&self) -> &Arc<Snapshot> {
        &self.state
    }

    pub fn apply(&mut self, mut transaction: Transaction) -> Result<(), Rejection> {
        self.shared.prepare(&mut transaction);
        let context = self.shared.context();
        for change in transaction.apply(Arc::make_mut(&mut self.state), &context)? {
            let place = (change.object().cluster(), change.object().key().clone());
            self.originals.entry(place).or_insert_with(|| change.before.clone());
        }
        Ok(())
    }

    /// The objects that it has stored.
    pub fn written(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.originals.keys().filter_map(|(cluster, key)| self.state.get(*cluster, key))
    }

    pub fn has_written(&self, object: &Object) -> bool {
        self.originals.contains_key(&(object.cluster(), object.key().clone()))
    }

    /// The writes that would make the same changes in the store: one for each object, by `rank`.
    pub fn into_writes<R: Ord>(self, rank: impl Fn(&Object) -> R) -> Vec<Write> {
        let write = |((cluster, key), before): ((ClusterId, Key), Option<Arc<Object>>)| {
            let Some(after) = self.state.get(cluster, &key) else {
                return before.map(|before| (rank(&before), Write::Delete(before)));
            };
            let copy = after.seen_at(Revision(0));
            match before {
                Some(before) => Some((rank(after), Write::Update(copy, before.revision()))),
                None => Some((rank(after), Write::Create(copy))),
            }
        };
        let mut ranked: Vec<_> = self.originals.into_iter().filter_map(write).collect();
        ranked.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        ranked.into_iter().map(|(_, write)| write).collect()
    }
}
