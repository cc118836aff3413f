use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Kind};
use insula_storage::Object;
use serde_json::Value;

use super::{Attempt, Lifecycle, Outcome};
use crate::tenancy::{SHARD_NAME, SHARDS};

/// There is exactly one, whose metadata may change.
pub struct Shard;

fn refuse(name: &str) -> Outcome {
    Err(ApiError::forbidden(&SHARDS, name, "this server is the only shard"))
}

impl Lifecycle for Shard {
    fn admit(
        &self,
        attempt: &mut Attempt,
        _: &Kind,
        shard: &mut Value,
        _: Option<&Value>,
    ) -> Outcome {
        match shard.at("metadata.name").text() {
            SHARD_NAME if attempt.cluster == ClusterId::ROOT => Ok(()),
            name => refuse(name),
        }
    }

    fn admit_deletion(&self, _: &Attempt, shard: &Object) -> Outcome {
        refuse(&shard.key().name)
    }
}
