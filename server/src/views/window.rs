//! Which objects a view shows.

use insula_apis::{ApiError, ClusterId, Resource};
use insula_storage::{Change, Cluster, Object, Snapshot};
use smol_str::SmolStr;

/// A view's choice among the objects of one resource.
///
/// The choice may depend on the object, and on the objects of one resource in the same cluster: the
/// ground. A ground that has a namespace decides only within it. Lists and watches replay changes
/// of the ground, so they know what was shown at any revision.
pub trait Window: Send + Sync {
    fn shows(&self, cluster: &Cluster, object: &Object) -> bool;

    fn ground(&self) -> Resource;

    /// Whether this change of a ground can alter what is shown, the ground itself included. It is
    /// asked on the committer's thread, so it should only compare.
    fn is_moved_by(&self, change: &Change) -> bool;

    /// The listing of a ground in every cluster that has anything to show. Without one, a wildcard
    /// read visits all clusters.
    fn listing(&self) -> Option<SmolStr> {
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

    /// The clusters from `first` on that may have something to show, in the order of their ids.
    pub fn clusters<'a>(
        &self,
        state: &'a Snapshot,
        first: Option<ClusterId>,
    ) -> Box<dyn Iterator<Item = ClusterId> + 'a> {
        let Some(listing) = self.listing() else {
            return Box::new(state.clusters(first).map(|(id, _)| id));
        };
        let (listed, mut last) = (state.listed(listing, first).map(|it| it.cluster()), None);
        Box::new(listed.filter(move |id| last.replace(*id) != Some(*id)))
    }
}
