//! `/services/syncer/<cluster id>/<target>`: what is placed on one SyncTarget.

mod placed;

use std::sync::Arc;

use insula_access::{Action, Rights};
use insula_apis::{ApiError, ClusterId, Resource};
use insula_placement::delivery::{SECRETS, placement_on};
use insula_placement::{PLACEMENTS, SYNC_TARGETS, TargetId, has_slices_on};
use insula_storage::{Cluster, Key};

use self::placed::Placed;
use super::{Permit, View, Visit, Window};
use crate::catalog::Endpoint;

const SHOWN: [Resource; 6] = [
    Resource::NAMESPACES,
    Resource::PODS,
    Resource::CONFIG_MAPS,
    SECRETS,
    PLACEMENTS,
    SYNC_TARGETS,
];

struct SyncerView(TargetId);

pub fn parse(segments: &[&str]) -> Option<Arc<dyn View>> {
    let [cluster, name] = *segments else { return None };
    let cluster = ClusterId::parse(cluster).filter(|_| !name.is_empty())?;
    Some(Arc::new(SyncerView(TargetId { cluster, name: name.into() })))
}

impl SyncerView {
    fn reaches(&self, visit: &Visit) -> bool {
        visit
            .cluster
            .is_none_or(|id| id == self.0.cluster || has_slices_on(visit.state, id, &self.0))
    }
}

impl View for SyncerView {
    fn authority(&self) -> ClusterId {
        self.0.cluster
    }

    /// The target need not exist: once it is deleted, its syncer sees that nothing is placed.
    fn permit(&self, visit: &Visit) -> Result<Permit, ApiError> {
        let Self(target) = self;
        let rights = Rights::of(visit.user, visit.state, target.cluster);
        let grant = rights.require(&Action::on("sync", &SYNC_TARGETS, "", &target.name))?;
        let mut permit = Permit { reason: grant.to_string(), ..Permit::default() };
        if !self.reaches(visit) {
            return Err(visit.refusal("no workspace with this id has anything on the SyncTarget"));
        }
        let Action { verb, group, plural, subresource, namespace, name, path } = visit.action;
        if path.is_some() {
            return Ok(permit);
        }
        let resource = Resource::new(group, plural);
        let home = visit.state.get(target.cluster, &Key::LOGICAL_CLUSTER);
        let workspace_uid = home.map(|it| it.meta().uid.clone()).unwrap_or_default();
        let window = Placed { target: target.clone(), resource: resource.clone(), workspace_uid };
        let is_live = |content: &Cluster| {
            let pod = content.get(&Key::new(&resource, namespace, name));
            pod.is_some_and(|it| window.shows(content, it) && !it.meta().is_terminating())
        };
        let is_pod = resource == Resource::PODS;
        match (verb, subresource) {
            ("get" | "list" | "watch", "" | "status") if SHOWN.contains(&resource) => {}
            ("update" | "patch", "status") if is_pod || resource == SYNC_TARGETS => {}
            ("delete", "")
                if is_pod && !name.is_empty() && !visit.content().is_some_and(is_live) => {}
            _ => {
                return Err(visit.refusal(
                    "a syncer reads what is placed, writes its pods' and its target's status, and \
                     finishes deleting pods",
                ));
            }
        }
        if is_pod && matches!(verb, "update" | "patch" | "delete") {
            let placement = visit.content().and_then(|it| placement_on(it, namespace, target));
            permit.rests_on.extend(placement.cloned());
        }
        Ok(Permit { window: Some(Arc::new(window)), rules: Some(Vec::new()), ..permit })
    }

    fn endpoints(&self, visit: &Visit) -> Vec<Endpoint> {
        let nothing = Cluster::default();
        SHOWN.iter().filter_map(|it| visit.catalog.by_resource(&nothing, it)).collect()
    }
}
