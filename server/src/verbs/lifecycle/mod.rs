//! What some kinds need from the server beyond their rules: other objects, written or read in the
//! same commit, and ways of being deleted.

mod admission;
mod binding;
mod definition;
mod export;
mod guards;
mod logical_cluster;
mod namespace;
mod pod;
mod service;
mod shard;
mod signing_request;
mod sync_target;
mod workspace;
mod workspace_type;

use insula_apis::json::Json;
use insula_apis::time::{self, Timestamp};
use insula_apis::{ApiError, ClusterId, Kind, Resource};
use insula_storage::Object;
use serde_json::Value;

pub use self::definition::check_definition;
pub use self::guards::{guards, recurs};
pub use self::logical_cluster::{Identity, found_parentless, path_of};
use super::Attempt;

type Outcome = Result<(), ApiError>;

pub trait Lifecycle: Sync {
    /// Changes or refuses an object before it is prepared and validated. Of the subresources,
    /// only `ephemeralcontainers` goes through it.
    fn admit(
        &self,
        attempt: &mut Attempt,
        kind: &Kind,
        object: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        match attempt.original {
            Some(_) => Ok(()),
            None => insula_kinds::admit(kind, object, old, attempt),
        }
    }

    /// Refuses a write to `status` before it is prepared.
    fn admit_status(&self, _: &Attempt, _object: &Value, _old: &Value) -> Outcome {
        Ok(())
    }

    /// Has the last word on a valid object, new or changed, before policies and webhooks judge it.
    fn conclude(
        &self,
        _: &mut Attempt,
        _: &Kind,
        _object: &mut Value,
        _old: Option<&Value>,
    ) -> Outcome {
        Ok(())
    }

    /// Fills in what the server owns in a new, valid object.
    fn complete(&self, _: &mut Attempt, _: ClusterId, _object: &mut Value) -> Outcome {
        Ok(())
    }

    /// Stages what is committed together with a new object.
    fn accompany(&self, _: &mut Attempt, _: ClusterId, _object: Value) -> Outcome {
        Ok(())
    }

    /// Stages what is committed together with an update.
    fn follow_update(&self, _: &mut Attempt, _object: Value) -> Outcome {
        Ok(())
    }

    fn admit_deletion(&self, _: &Attempt, _: &Object) -> Outcome {
        Ok(())
    }

    /// Whether an object without finalizers might still outlive a delete.
    fn can_linger(&self) -> bool {
        false
    }

    /// Records a delete, first or repeated, in an object that may outlive it.
    fn mark_deleted(&self, object: &mut Value, _grace_seconds: Option<i64>, now: Timestamp) {
        mark_deleted(object, now, 0);
    }

    /// Whether an update only helps a deletion along, and so has to pass every quota.
    fn is_upkeep(&self, _old: &Value, _new: &Value) -> bool {
        false
    }

    /// Whether nothing holds a terminating object any longer.
    fn is_released(&self, object: &Value) -> bool {
        is_released(object)
    }
}

struct Ordinary;

impl Lifecycle for Ordinary {}

pub fn of(resource: &Resource) -> &'static dyn Lifecycle {
    static SPECIAL: [(Resource, &dyn Lifecycle); 18] = [
        (insula_admission::MUTATING_WEBHOOKS, &admission::Webhooks),
        (insula_admission::VALIDATING_WEBHOOKS, &admission::Webhooks),
        (insula_admission::POLICIES, &admission::Policy),
        (insula_admission::BINDINGS, &admission::Binding),
        (
            Resource::of("certificatesigningrequests.certificates.k8s.io"),
            &signing_request::SigningRequest,
        ),
        (Resource::API_BINDINGS, &binding::ApiBinding),
        (Resource::API_EXPORTS, &export::ApiExport),
        (insula_exports::SCHEMAS, &export::Schema),
        (insula_exports::SLICES, &binding::Slice),
        (Resource::CRDS, &definition::Definition),
        (Resource::LOGICAL_CLUSTERS, &logical_cluster::LogicalCluster),
        (Resource::NAMESPACES, &namespace::Namespace),
        (Resource::PODS, &pod::Pod),
        (insula_placement::SYNC_TARGETS, &sync_target::SyncTarget),
        (Resource::SERVICES, &service::Service),
        (Resource::WORKSPACES, &workspace::Workspace),
        (crate::tenancy::WORKSPACE_TYPES, &workspace_type::WorkspaceType),
        (crate::tenancy::SHARDS, &shard::Shard),
    ];
    SPECIAL
        .iter()
        .find(|(special, _)| special == resource)
        .map_or(&Ordinary, |(_, lifecycle)| *lifecycle)
}

fn is_released(object: &Value) -> bool {
    let meta = &object["metadata"];
    meta["finalizers"].count() == 0 && meta["deletionGracePeriodSeconds"].int() == 0
}

/// Sets when the object is due to go. A later delete can only bring that forward.
fn mark_deleted(object: &mut Value, due: Timestamp, grace_seconds: i64) {
    let meta = object.slot("metadata");
    let earlier = time::parse(meta["deletionTimestamp"].text());
    if earlier.is_none() && meta["generation"].int() > 0 {
        meta.set("generation", meta["generation"].int() + 1);
    }
    meta.set("deletionTimestamp", time::format(earlier.map_or(due, |earlier| earlier.min(due))));
    meta.set("deletionGracePeriodSeconds", grace_seconds);
}
