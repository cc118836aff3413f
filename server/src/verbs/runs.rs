//! What RetentionPolicies and RunQueues add to a write.

use insula_access::Action;
use insula_apis::json::Json;
use insula_apis::{ApiError, Kind, Write, user};
use insula_retention::Limits;
use insula_runqueue::{Capacity, Gate};
use insula_runs::{Terms, target_of};
use insula_storage::Object;
use serde_json::Value;

use super::Attempt;

impl Attempt<'_> {
    /// Takes a prepared object: a policy or a queue to permit, or anything that a queue may hold.
    pub(super) fn admit_to_runs(
        &mut self,
        kind: &Kind,
        stored: Option<&Object>,
        object: &mut Value,
        write: &Write,
    ) -> Result<(), ApiError> {
        match kind.stored_as.as_str() {
            Limits::RESOURCE => return self.permit_rule::<Limits>(kind, object, write),
            Capacity::RESOURCE => return self.permit_rule::<Capacity>(kind, object, write),
            // A copy keeps its original's place in a queue.
            _ if self.original.is_some() => return Ok(()),
            _ => {}
        }
        let is_servers = std::ptr::eq(self.options.user, &user::SERVER);
        let stored_kind = || Some(self.api.catalog.by_resource(&self.view, &kind.stored_as)?.kind);
        let gate = Gate { view: &self.view, kind, write, stored, is_servers };
        if let Some(check) = gate.pass(object, stored_kind)? {
            self.require(check);
        }
        Ok(())
    }

    /// The server acts on a rule with its own rights, so the writer must have those that it uses.
    fn permit_rule<T: Terms>(
        &self,
        kind: &Kind,
        rule: &Value,
        write: &Write,
    ) -> Result<(), ApiError> {
        if write.old.is_some_and(|old| old["spec"] == rule["spec"]) {
            return Ok(());
        }
        let (rights, target, meta) = (self.rights(), target_of(&rule["spec"]), &rule["metadata"]);
        for verb in T::VERBS {
            let action = Action::on(verb, &target, meta["namespace"].text(), "");
            rights.require(&action).map_err(|refusal| {
                let why = format_args!("it would use a right that its writer lacks: {refusal}");
                ApiError::forbidden(&kind.resource, meta["name"].text(), why)
            })?;
        }
        Ok(())
    }
}
