use insula_apis::json::Json;
use insula_apis::{Kind, Resource};
use insula_kinds::service;
use insula_storage::{Entries, Guard, Object};
use serde_json::Value;

use super::{Attempt, Lifecycle, Outcome};

pub struct Service;

impl Lifecycle for Service {
    fn admit(
        &self,
        attempt: &mut Attempt,
        _: &Kind,
        object: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        let place =
            ["metadata.namespace", "metadata.name"].map(|path| old.map(|old| old.at(path).text()));
        let is_other =
            |holder: &Object| place != [Some(&*holder.key().namespace), Some(&*holder.key().name)];
        service::allocate(object, old, |claim| {
            attempt.view.claimant(claim).is_some_and(|it| is_other(it))
        })
    }
}

/// Keeps cluster IPs and node ports unique within a workspace.
pub struct Addresses;

impl Guard for Addresses {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        if object.key().resource == Resource::SERVICES {
            entries.claims.extend(service::claims(&object.value()).into_iter().map(Into::into));
        }
    }
}
