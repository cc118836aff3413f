use std::ops::Bound;
use std::sync::Arc;

use insula_apis::{ClusterId, Resource};
use smol_str::SmolStr;

use crate::map::Map;
use crate::tally::Tally;
use crate::{Entries, Key, Object, Place, Tag, Usage};

/// One workspace's objects and the indexes derived from them, at one revision.
///
/// Wherever a method takes a namespace, the empty one stands for the whole cluster.
#[derive(Clone, Default)]
pub struct Cluster {
    objects: Map<Key, Arc<Object>>,
    /// By owner's UID, then by the revision that created the dependent.
    dependents: Map<(SmolStr, u64), Arc<Object>>,
    claims: Map<SmolStr, Arc<Object>>,
    /// By tag, then by the revision that created the object.
    tags: Map<(Tag, u64), Arc<Object>>,
    pub(crate) tally: Tally,
    pub(crate) place: Option<Place>,
}

/// Which of an owner's dependents are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependents {
    All,
    /// Those that foreground deletion waits for: the ones that block it, and the ones whose own
    /// deletion has not begun.
    Holding,
}

impl Cluster {
    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        self.objects.get(key)
    }

    /// Every object past `after`, in key order.
    pub fn objects(&self, after: Option<&Key>) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        let start = after.map_or(Bound::Unbounded, |key| Bound::Excluded(key.clone()));
        self.objects.range((start, Bound::Unbounded)).map(|(_, object)| object)
    }

    /// The objects of one resource past `after`, in key order.
    pub fn list(
        &self,
        resource: &Resource,
        namespace: &str,
        after: Option<&Key>,
    ) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        // No name is empty, so this key comes just before the first one wanted.
        let first = Key::new(resource, namespace, "");
        let objects = self.objects(Some(after.map_or(&first, |after| after.max(&first))));
        objects.take_while(move |object| {
            let key = object.key();
            key.resource == first.resource
                && (first.namespace.is_empty() || key.namespace == first.namespace)
        })
    }

    /// The id of the cluster that the Workspace with this name stands for.
    pub fn child(&self, name: &str) -> Option<ClusterId> {
        let workspace = self.get(&Key::new(&Resource::WORKSPACES, "", name))?;
        *workspace
            .memo(|workspace| ClusterId::parse(workspace.value()["spec"]["cluster"].as_str()?))
    }

    pub fn count(&self, resource: &Resource, namespace: &str) -> u64 {
        self.usage(namespace).count(resource)
    }

    /// The resources that have objects here, with their number.
    pub fn resources(&self, namespace: &str) -> impl Iterator<Item = (Resource, u64)> + use<'_> {
        self.tally.counts(namespace).map(|(name, count)| (name.as_str().into(), count as u64))
    }

    pub fn usage<'a>(&'a self, namespace: &'a str) -> Usage<'a> {
        Usage { tallies: [Some(&self.tally), None], namespace }
    }

    /// The objects that have this tag, oldest first.
    pub fn tagged(&self, tag: Tag) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        self.tags.range((tag.clone(), 0)..=(tag, u64::MAX)).map(|(_, object)| object)
    }

    pub fn claimant(&self, claim: &str) -> Option<&Arc<Object>> {
        self.claims.get(claim)
    }

    /// The holder of each claim that starts with `prefix`.
    pub fn claimants(&self, prefix: SmolStr) -> impl Iterator<Item = &Arc<Object>> {
        let claims = self.claims.range(prefix.clone()..);
        claims.take_while(move |(claim, _)| claim.starts_with(&*prefix)).map(|(_, holder)| holder)
    }

    /// Every object that names this UID as an owner, rightly or not, oldest first.
    pub fn referrers(&self, uid: &SmolStr) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        self.dependents.range((uid.clone(), 0)..=(uid.clone(), u64::MAX)).map(|(_, object)| object)
    }

    /// Every object that has owners, once for each.
    pub fn owned(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.dependents.range(..).map(|(_, object)| object)
    }

    pub fn dependents<'a>(
        &'a self,
        owner: &'a Object,
        which: Dependents,
    ) -> impl Iterator<Item = &'a Arc<Object>> {
        self.referrers(&owner.meta().uid).filter(move |dependent| {
            let counts_anyway = which == Dependents::All || !dependent.meta().is_terminating();
            dependent.meta().owners.iter().any(|reference| {
                (counts_anyway || reference.blocks)
                    && reference.leads_to(owner, &dependent.key().namespace)
            })
        })
    }

    pub(crate) fn index_entries(&self) -> usize {
        self.dependents.len() + self.claims.len() + self.tags.len() + self.tally.index_entries()
    }

    /// Stores `after` under `key`, or removes what is there. Returns what was there. Outside the
    /// commit this can only change a copy, to see what would follow.
    pub fn replace(&mut self, key: &Key, after: Option<&Arc<Object>>) -> Option<Arc<Object>> {
        let before = match after {
            Some(after) => self.objects.insert(key.clone(), after.clone()),
            None => self.objects.remove(key),
        };
        self.tally.record(&key.namespace, before.as_deref(), after.map(Arc::as_ref));
        if let Some(before) = &before {
            self.unindex(before);
        }
        if let Some(after) = after {
            self.index(after);
        }
        before
    }

    fn index(&mut self, object: &Arc<Object>) {
        for owner in &object.meta().owners {
            self.dependents.insert((owner.uid.clone(), object.created().0), object.clone());
        }
        let entries = Entries::of(object);
        for claim in &entries.claims {
            self.claims.insert(claim.clone(), object.clone());
        }
        for tag in &entries.tags {
            self.tags.insert((tag.clone(), object.created().0), object.clone());
        }
    }

    fn unindex(&mut self, object: &Object) {
        for owner in &object.meta().owners {
            self.dependents.remove(&(owner.uid.clone(), object.created().0));
        }
        let entries = Entries::of(object);
        for claim in &entries.claims {
            self.claims.remove(claim);
        }
        for tag in &entries.tags {
            self.tags.remove(&(tag.clone(), object.created().0));
        }
    }
}
