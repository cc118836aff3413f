//! The rights that a write needs because of what it contains.

use insula_access::{Action, POLICY_RESOURCES, Rights, is_operator_in};
use insula_apis::json::Json;
use insula_apis::{ApiError, Kind, Resource};
use insula_storage::Key;
use serde_json::Value;

use super::{Attempt, Call};
use crate::views::Visit;

/// Deleting one of these also deletes what others have put into it.
const CONTAINERS: [Resource; 4] =
    [Resource::API_BINDINGS, Resource::NAMESPACES, Resource::WORKSPACES, Resource::CRDS];

impl Attempt<'_> {
    pub fn rights(&self) -> Rights<'_> {
        let lent = self.options.passage.and_then(|passage| passage.permit.rules.as_deref());
        Rights::of(self.options.user, &self.state, self.cluster).lent(lent)
    }

    /// Whether the writer could also ask for this, at the URL that it writes through.
    fn could_ask(&self, action: Action) -> Result<(), ApiError> {
        let Some(passage) = self.options.passage else {
            return self.rights().require(&action).map(drop);
        };
        let visit = Visit { action, ..passage.visit(&self.api.catalog, &self.state) };
        passage.view.permit(&visit).map(drop)
    }

    /// An update or an apply of an absent object is a create.
    pub(super) fn permit_create(&self, call: &Call) -> Result<(), ApiError> {
        let action = Action::on("create", &call.endpoint.kind.resource, call.namespace, call.name);
        self.could_ask(action)
    }

    /// Takes the object as it will be stored, after everything that may change it.
    pub(super) fn permit_content(
        &self,
        kind: &Kind,
        new: &Value,
        old: Option<&Value>,
    ) -> Result<(), ApiError> {
        if is_operator_in(self.options.user, self.cluster) {
            return Ok(());
        }
        if kind.resource == insula_sink::RESOURCE {
            self.permit_sink_binding(new, old)?;
        } else if kind.resource == insula_placement::PLACEMENTS {
            self.permit_placement(new)?;
        }
        let meta = &new["metadata"];
        let key = Key::new(&kind.resource, meta["namespace"].text(), meta["name"].text());
        // An owner that is gone has the collector delete the object on the writer's behalf.
        let changes_owners = match old {
            Some(old) => old.at("metadata.ownerReferences") != &meta["ownerReferences"],
            None => meta["ownerReferences"].count() > 0 && CONTAINERS.contains(&key.resource),
        };
        let namespace =
            if key.resource == Resource::NAMESPACES { &key.name } else { &key.namespace };
        if changes_owners
            && self.could_ask(Action::on("delete", &key.resource, namespace, &key.name)).is_err()
        {
            let why = "cannot set an ownerRef on a resource you can't delete";
            return Err(ApiError::forbidden(&key.resource, &key.name, why));
        }
        if !POLICY_RESOURCES.contains(&key.resource) {
            return Ok(());
        }
        self.rights().check_grant(&key, new, old)
    }
}
