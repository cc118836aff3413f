//! What placement adds to a write.

use std::sync::Arc;

use insula_access::Action;
use insula_apis::json::Json;
use insula_apis::{ApiError, Kind, Resource};
use insula_placement::{PLACEMENT_NAME, PLACEMENTS};
use insula_storage::{Intent, Object};
use serde_json::Value;

use super::{Attempt, Plan};

/// Takes an object after everything that a client can have change it.
pub(super) fn keep_target(kind: &Kind, object: &mut Value, old: Option<&Value>) {
    if kind.stored_as == Resource::PODS {
        insula_placement::keep_target(object, old);
    }
}

impl Attempt<'_> {
    /// Stores a pod as the scheduler has changed it.
    pub fn place(&mut self, old: &Arc<Object>, mut pod: Value) -> Result<Plan, ApiError> {
        self.intend(Intent::Upkeep);
        self.stage_update(old, &mut pod)
    }

    /// A Placement hands the namespace's Secrets to a target's owner, who may be its writer.
    pub(super) fn permit_placement(&self, placement: &Value) -> Result<(), ApiError> {
        let (secrets, meta) = (Resource::SECRETS, &placement["metadata"]);
        let reading = Action::on("get", &secrets, meta["namespace"].text(), "");
        self.rights().require(&reading).map(drop).map_err(|refusal| {
            let why =
                format_args!("its targets would see Secrets that its writer cannot: {refusal}");
            ApiError::forbidden(&PLACEMENTS, PLACEMENT_NAME, why)
        })
    }
}
