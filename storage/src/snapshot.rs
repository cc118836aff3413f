use std::ops::Bound;
use std::sync::Arc;

use imbl::OrdMap;
use insula_apis::ClusterId;

use crate::{Cluster, Key, Object, Revision};

/// The whole store at one revision. A copy costs nothing until one of the two changes.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub(crate) revision: Revision,
    /// A cluster is here exactly while it has objects.
    clusters: OrdMap<ClusterId, Arc<Cluster>>,
    objects: u64,
    bytes: u64,
}

/// How much a store holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Census {
    pub clusters: usize,
    pub objects: u64,
    pub bytes: u64,
    pub index_entries: usize,
}

impl Snapshot {
    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn cluster(&self, id: ClusterId) -> Option<&Arc<Cluster>> {
        self.clusters.get(&id)
    }

    /// The clusters from `first` on, in the order of their ids. Only wildcard reads need this.
    pub fn clusters(
        &self,
        first: Option<ClusterId>,
    ) -> impl Iterator<Item = (ClusterId, &Arc<Cluster>)> {
        let start = first.map_or(Bound::Unbounded, Bound::Included);
        self.clusters.range((start, Bound::Unbounded)).map(|(id, cluster)| (*id, cluster))
    }

    pub fn get(&self, cluster: ClusterId, key: &Key) -> Option<&Arc<Object>> {
        self.cluster(cluster)?.get(key)
    }

    /// The number of objects, and the size of their JSON.
    pub(crate) fn size(&self) -> (u64, u64) {
        (self.objects, self.bytes)
    }

    /// Visits every cluster.
    pub fn census(&self) -> Census {
        Census {
            clusters: self.clusters.len(),
            objects: self.objects,
            bytes: self.bytes,
            index_entries: self.clusters.values().map(|cluster| cluster.index_entries()).sum(),
        }
    }

    /// Stores `after` under `key`, or removes what is there.
    pub(crate) fn replace(&mut self, id: ClusterId, key: &Key, after: Option<&Arc<Object>>) {
        let cluster = Arc::make_mut(self.clusters.entry(id).or_default());
        let before = cluster.replace(key, after);
        if cluster.is_empty() {
            self.clusters.remove(&id);
        }
        if let Some(after) = after {
            self.objects += 1;
            self.bytes += after.json().len() as u64;
        }
        if let Some(before) = before {
            self.objects -= 1;
            self.bytes -= before.json().len() as u64;
        }
    }
}
