use std::ops::Bound;
use std::sync::Arc;

use imbl::OrdMap;
use insula_apis::ClusterId;
use smol_str::SmolStr;

use crate::staging::{HOME, Veil};
use crate::tally::{Tally, Totals};
use crate::{Cluster, Entries, Key, Object, Place, Revision, Size, Usage};

/// The whole store at one revision. A copy costs nothing until one of the two changes.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub(crate) revision: Revision,
    /// A cluster is here exactly while it has objects.
    clusters: OrdMap<ClusterId, Arc<Cluster>>,
    /// For each cluster but the root that has any, the totals of the clusters below it.
    below: OrdMap<ClusterId, Arc<Tally>>,
    /// By each of [`Entries::listings`], then by cluster, then by the revision that created the object.
    listed: OrdMap<(SmolStr, Option<ClusterId>, Revision), Arc<Object>>,
    stakes: Totals,
    /// The clusters that these name take room, and are otherwise absent to every public method.
    veils: Vec<Veil>,
    size: Size,
}

/// How much a store holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Census {
    pub clusters: usize,
    pub objects: u64,
    pub bytes: u64,
    /// An estimate of the bytes of memory that all this takes.
    pub footprint: u64,
    pub index_entries: usize,
}

impl Snapshot {
    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn cluster(&self, id: ClusterId) -> Option<&Arc<Cluster>> {
        self.stored_cluster(id).filter(|_| !self.hides(id))
    }

    pub(crate) fn veils(&self) -> &[Veil] {
        &self.veils
    }

    pub(crate) fn hides(&self, id: ClusterId) -> bool {
        id == HOME || self.veils.iter().any(|veil| veil.covers(id))
    }

    /// Also if it is hidden.
    pub(crate) fn stored_cluster(&self, id: ClusterId) -> Option<&Arc<Cluster>> {
        self.clusters.get(&id)
    }

    /// With the hidden ones.
    pub(crate) fn stored_clusters(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        self.clusters.values()
    }

    /// Also if it is hidden.
    pub(crate) fn stored(&self, cluster: ClusterId, key: &Key) -> Option<&Arc<Object>> {
        self.stored_cluster(cluster)?.get(key)
    }

    /// Without the server's own clusters, and with `root`.
    pub fn workspaces(&self) -> usize {
        let own = [ClusterId::SYSTEM_ADMIN, ClusterId::SYSTEM_SCHEMAS, HOME];
        let others = own.iter().chain(self.veils.iter().flat_map(|veil| veil.clusters.iter()));
        self.clusters.len() - others.filter(|id| self.clusters.contains_key(*id)).count()
    }

    /// The clusters from `first` on, in the order of their ids. Only wildcard reads need this.
    pub fn clusters(
        &self,
        first: Option<ClusterId>,
    ) -> impl Iterator<Item = (ClusterId, &Arc<Cluster>)> {
        let start = first.map_or(Bound::Unbounded, Bound::Included);
        let all = self.clusters.range((start, Bound::Unbounded));
        all.map(|(id, cluster)| (*id, cluster)).filter(|(id, _)| !self.hides(*id))
    }

    /// The objects with this among their [`Entries::listings`] in the clusters from `first` on, by cluster.
    pub fn listed(
        &self,
        listing: SmolStr,
        first: Option<ClusterId>,
    ) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        let from_first = self.listed.range((listing.clone(), first, Revision(0))..);
        let all = from_first.take_while(move |((it, ..), _)| *it == listing);
        all.map(|(_, object)| object).filter(|object| !self.hides(object.cluster()))
    }

    /// The sums of the [`Entries::stakes`] whose names start with `prefix`.
    pub fn staked(&self, prefix: &str) -> impl Iterator<Item = (&SmolStr, i128)> + use<'_> {
        self.stakes.starting("", prefix)
    }

    pub fn get(&self, cluster: ClusterId, key: &Key) -> Option<&Arc<Object>> {
        self.cluster(cluster)?.get(key)
    }

    fn place(&self, id: ClusterId) -> Option<&Place> {
        self.stored_cluster(id)?.place.as_ref()
    }

    /// The cluster and those above it, nearest first, as far as they have a parent.
    pub fn lineage(&self, id: ClusterId) -> impl Iterator<Item = (ClusterId, &Place)> {
        let placed = |id| Some((id, self.place(id)?));
        let own = placed(id).filter(|_| !self.hides(id));
        std::iter::successors(own, move |(_, place)| placed(place.parent))
    }

    /// The totals of a cluster that has a parent, together with all those below it.
    pub fn subtree(&self, id: ClusterId) -> Usage<'_> {
        if self.hides(id) { Usage::default() } else { self.stored_subtree(id) }
    }

    fn stored_subtree(&self, id: ClusterId) -> Usage<'_> {
        let (own, below) = (self.stored_cluster(id), self.below.get(&id));
        Usage { tallies: [own.map(|own| &own.tally), below.map(Arc::as_ref)], namespace: "" }
    }

    pub fn total(&self) -> Size {
        self.size
    }

    /// The number of objects, and the size of their JSON.
    pub(crate) fn size(&self) -> (u64, u64) {
        (self.size.objects as u64, self.size.bytes as u64)
    }

    /// Visits every cluster.
    pub fn census(&self) -> Census {
        let own = self.clusters.values().map(|cluster| cluster.index_entries());
        let below = self.below.values().map(|tally| tally.index_entries());
        let (objects, bytes) = self.size();
        Census {
            clusters: self.clusters(None).count(),
            objects,
            bytes,
            footprint: self.size.footprint as u64,
            index_entries: own.chain(below).chain([self.listed.len(), self.stakes.len()]).sum(),
        }
    }

    /// Stores `after` under `key`, or removes what is there. The totals come out the same in
    /// whatever order objects arrive, so a child may be loaded before its parent.
    pub(crate) fn replace(&mut self, id: ClusterId, key: &Key, after: Option<&Arc<Object>>) {
        let place = after.and_then(|after| Entries::of(after).place.as_ref());
        let moves = *key == Key::LOGICAL_CLUSTER && place != self.place(id);
        if moves {
            self.carry_up(id, -1);
        }
        let cluster = Arc::make_mut(self.clusters.entry(id).or_default());
        let before = cluster.replace(key, after);
        let is_charged = before.iter().chain(after).any(|it| !Entries::of(it).charges.is_empty());
        let spared = if is_charged && !key.namespace.is_empty() {
            cluster.tally.respare(&key.namespace)
        } else {
            Vec::new()
        };
        if moves {
            cluster.place = place.cloned();
        }
        let parent = cluster.place.as_ref().map(|place| place.parent);
        if cluster.is_empty() {
            self.clusters.remove(&id);
        }
        if let Some(gone) = before.as_deref().and_then(Veil::of) {
            self.veils.retain(|veil| veil.top != gone.top);
        }
        self.veils.extend(after.and_then(|it| Veil::of(it)).cloned());
        self.relist(before.as_ref(), after);
        let (before, after) = (before.as_deref(), after.map(Arc::as_ref));
        self.size.record(before, after);
        if moves {
            self.carry_up(id, 1);
        } else {
            self.edit_upward(parent, |tally| {
                tally.record(&SmolStr::default(), before, after);
                tally.charge(&SmolStr::default(), &spared);
            });
        }
    }

    fn relist(&mut self, before: Option<&Arc<Object>>, after: Option<&Arc<Object>>) {
        for (object, sign) in [(before, -1), (after, 1)] {
            let Some(object) = object else { continue };
            let Entries { listings, stakes, .. } = Entries::of(object);
            for listing in listings {
                let entry = (listing.clone(), Some(object.cluster()), object.created());
                if sign > 0 {
                    self.listed.insert(entry, object.clone());
                } else {
                    self.listed.remove(&entry);
                }
            }
            for (name, amount) in stakes {
                self.stakes.add(&SmolStr::default(), name, sign * amount);
            }
        }
    }

    /// Adds a whole subtree to the totals of its ancestors, or takes it away.
    fn carry_up(&mut self, id: ClusterId, sign: i64) {
        let Some(parent) = self.place(id).map(|place| place.parent) else { return };
        let tallies = self.stored_subtree(id).tallies.map(|tally| tally.cloned());
        self.edit_upward(Some(parent), |ancestor| {
            tallies.iter().flatten().for_each(|tally| ancestor.merge(tally, sign));
        });
    }

    fn edit_upward(&mut self, mut next: Option<ClusterId>, edit: impl Fn(&mut Tally)) {
        while let Some(id) = next.filter(|id| *id != ClusterId::ROOT) {
            let tally = Arc::make_mut(self.below.entry(id).or_default());
            edit(tally);
            if tally.size.objects == 0 {
                self.below.remove(&id);
            }
            next = self.place(id).map(|place| place.parent);
        }
    }
}
