//! The objects of one resource that a syncer sees.

use std::collections::BTreeSet;
use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Resource};
use insula_placement::delivery::{SECRETS, WORKSPACE_UID, placement_on};
use insula_placement::{
    PLACEMENTS, SYNC_TARGETS, TargetId, holds_slices, is_used_on, placements_on, target_of, used_by,
};
use insula_storage::{Change, Cluster, Key, Object, Snapshot};
use serde_json::json;
use smol_str::SmolStr;

use crate::views::Window;
use crate::views::window::{Objects, clusters_of};

pub struct Placed {
    pub target: TargetId,
    pub resource: Resource,
    /// Of the target's workspace.
    pub workspace_uid: SmolStr,
}

impl Placed {
    fn is_used_by_pods(&self) -> bool {
        self.resource == Resource::CONFIG_MAPS || self.resource == SECRETS
    }

    fn has(&self, pod: &Object) -> bool {
        target_of(pod) == Some(&self.target)
    }

    fn uses_here<'a>(&self, pod: &'a Option<Arc<Object>>) -> Option<&'a BTreeSet<Key>> {
        pod.as_deref().filter(|it| self.has(it)).map(used_by).filter(|it| !it.is_empty())
    }
}

impl Window for Placed {
    fn shows(&self, cluster: &Cluster, object: &Object) -> bool {
        let key @ Key { resource, namespace, name } = object.key();
        let is_placed = |namespace| placement_on(cluster, namespace, &self.target).is_some();
        if *resource == SYNC_TARGETS {
            TargetId::of(object) == self.target
        } else if *resource == PLACEMENTS {
            holds_slices(object, &self.target)
        } else if *resource == Resource::NAMESPACES {
            is_placed(name)
        } else if *resource == Resource::PODS {
            is_placed(namespace) && self.has(object)
        } else {
            is_placed(namespace) && is_used_on(cluster, &self.target, key)
        }
    }

    fn grounds(&self) -> Vec<Resource> {
        [PLACEMENTS].into_iter().chain(self.is_used_by_pods().then_some(Resource::PODS)).collect()
    }

    fn is_moved_by(&self, change: &Change) -> bool {
        if change.object().key().resource == Resource::PODS {
            return self.uses_here(&change.before) != self.uses_here(&change.after);
        }
        let holds =
            |it: &Option<Arc<_>>| it.as_ref().is_some_and(|it| holds_slices(it, &self.target));
        holds(&change.before) != holds(&change.after)
    }

    fn reach<'a>(&self, change: &Change, resource: &Resource, cluster: &'a Cluster) -> Objects<'a> {
        let ground = change.object().key();
        let keys: BTreeSet<_> = if ground.resource == Resource::PODS {
            let sides = [&change.before, &change.after].map(|it| self.uses_here(it));
            sides
                .into_iter()
                .flatten()
                .flatten()
                .filter(|it| it.resource == *resource)
                .cloned()
                .collect()
        } else if *resource == Resource::NAMESPACES {
            [Key::namespace(&ground.namespace)].into()
        } else {
            return Box::new(cluster.list(resource, &ground.namespace, None));
        };
        Box::new(keys.into_iter().filter_map(move |key| cluster.get(&key)))
    }

    fn clusters<'a>(
        &self,
        state: &'a Snapshot,
        first: Option<ClusterId>,
    ) -> Box<dyn Iterator<Item = ClusterId> + 'a> {
        let is_ahead = move |id: &ClusterId| Some(*id) >= first;
        match self.resource == SYNC_TARGETS {
            true => Box::new([self.target.cluster].into_iter().filter(is_ahead)),
            false => Box::new(clusters_of(placements_on(state, &self.target)).filter(is_ahead)),
        }
    }

    /// A Placement tells nothing of other targets.
    fn recast(&self, object: &Object) -> Option<Object> {
        let mut value =
            [PLACEMENTS, SYNC_TARGETS].contains(&self.resource).then(|| object.value())?;
        if self.resource == SYNC_TARGETS {
            value.slot("metadata.annotations")[WORKSPACE_UID] = self.workspace_uid.as_str().into();
        } else {
            let (name, status) = (self.target.name.as_str(), value["status"].take());
            value["status"] =
                json!({"slice": status["slice"], "slices": {name: status["slices"][name]}});
            value.remove_at("metadata.managedFields");
        }
        Some(object.reshaped(&value))
    }

    /// A write of a pod's status can carry metadata, and a deletion can add a finalizer.
    fn admit(&self, _: &Cluster, old: Option<&Object>, new: &Object) -> Result<(), ApiError> {
        let metadata = |object: &Object| {
            let mut value = object.value_without_managed_fields();
            ["labels", "annotations", "finalizers", "ownerReferences"]
                .map(|field| value["metadata"].remove_at(field))
        };
        if old.map(metadata) == Some(metadata(new)) {
            return Ok(());
        }
        let why = "a syncer cannot change labels, annotations, finalizers or owners";
        Err(ApiError::forbidden(&new.key().resource, &new.key().name, why))
    }
}
