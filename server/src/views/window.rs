//! Which objects a view shows.

use std::sync::Arc;

use insula_apis::{ApiError, ClusterId, Resource};
use insula_storage::{Change, Cluster, Object, Snapshot};
use smol_str::SmolStr;

pub type Objects<'a> = Box<dyn Iterator<Item = &'a Arc<Object>> + 'a>;

/// A view's choice among the objects of one resource.
///
/// The choice may depend on the object, and on the objects of a few resources in the same cluster:
/// the grounds. A ground that has a namespace decides only within it. Lists and watches replay changes
/// of the ground, so they know what was shown at any revision.
pub trait Window: Send + Sync {
    fn shows(&self, cluster: &Cluster, object: &Object) -> bool;

    /// The one that brings a cluster into the view comes first.
    fn grounds(&self) -> Vec<Resource>;

    /// Whether this change of a ground can alter what is shown, the ground itself included. It is
    /// asked on the committer's thread, so it should only compare.
    fn is_moved_by(&self, change: &Change) -> bool;

    /// The listing of a ground in every cluster that has anything to show. Without one, a wildcard
    /// read visits all clusters.
    fn listing(&self) -> Option<SmolStr> {
        None
    }

    /// The clusters from `first` on that may have something to show, in the order of their ids.
    fn clusters<'a>(
        &self,
        state: &'a Snapshot,
        first: Option<ClusterId>,
    ) -> Box<dyn Iterator<Item = ClusterId> + 'a> {
        match self.listing() {
            Some(listing) => Box::new(clusters_of(state.listed(listing, first))),
            None => Box::new(state.clusters(first).map(|(id, _)| id)),
        }
    }

    /// The objects of a resource that this change of a ground may show or hide.
    fn reach<'a>(&self, change: &Change, resource: &Resource, cluster: &'a Cluster) -> Objects<'a> {
        Box::new(cluster.list(resource, &change.object().key().namespace, None))
    }

    /// The form in which an object is read, if that is not the stored one.
    fn recast(&self, _: &Object) -> Option<Object> {
        None
    }

    /// Judges what a write is about to store. `old` is known to be shown.
    fn admit(
        &self,
        cluster: &Cluster,
        _old: Option<&Object>,
        new: &Object,
    ) -> Result<(), ApiError> {
        let why = "it would not be among the objects that this URL serves";
        match self.shows(cluster, new) {
            true => Ok(()),
            false => Err(ApiError::forbidden(&new.key().resource, &new.key().name, why)),
        }
    }
}

impl dyn Window {
    pub fn shows_in(&self, state: &Snapshot, object: &Object) -> bool {
        state.cluster(object.cluster()).is_some_and(|cluster| self.shows(cluster, object))
    }
}

/// Takes objects in the order of their clusters.
pub fn clusters_of<'a>(
    objects: impl Iterator<Item = &'a Arc<Object>>,
) -> impl Iterator<Item = ClusterId> {
    let mut last = None;
    objects.map(|it| it.cluster()).filter(move |id| last.replace(*id) != Some(*id))
}
