//! What every update goes through, a client's or the server's own.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{ApiError, Write};
use insula_storage::{Check, Intent, Object};
use serde_json::Value;

use super::admission::Admission;
use super::attempt::{to_stored, unstamp};
use super::decode::normalize;
use super::write::at_once;
use super::{Attempt, Plan, lifecycle, no_such_resource};
use crate::catalog::Endpoint;

/// The object as `endpoint` serves it, without the server's annotation.
pub(super) fn live_value(endpoint: &Endpoint, stored: &Object) -> Value {
    let mut live = endpoint.value(stored);
    unstamp(&mut live);
    live
}

impl Attempt<'_> {
    /// Updates an object with a stored value that the server's own code has changed.
    pub fn update_value(
        &mut self,
        stored: &Arc<Object>,
        subresource: &str,
        mut new: Value,
    ) -> Result<Plan, ApiError> {
        let endpoint =
            self.api.catalog.of_object(&self.view, stored).ok_or_else(no_such_resource)?;
        if subresource == "status" {
            self.intend(Intent::Upkeep);
        }
        let live = live_value(&endpoint, stored);
        endpoint.convert(&mut new);
        normalize(&endpoint.kind, &mut new).map_err(ApiError::bad_request)?;
        let manager = insula_merge::Manager { subresource, ..self.manager("") };
        insula_merge::record_update(&endpoint.kind, Some(&live), &mut new, &manager);
        at_once(self.update(&endpoint, stored, &live, new, subresource, None))
    }

    /// Takes a decoded object whose field ownership is recorded.
    pub(super) async fn update(
        &mut self,
        endpoint: &Endpoint,
        stored: &Arc<Object>,
        live: &Value,
        mut new: Value,
        subresource: &str,
        admission: Option<Box<Admission<'_>>>,
    ) -> Result<Plan, ApiError> {
        let (kind, lifecycle) = (&endpoint.kind, lifecycle::of(&endpoint.kind.stored_as));
        if matches!(subresource, "" | "ephemeralcontainers") {
            lifecycle.admit(self, kind, &mut new, Some(live))?;
        } else if subresource == "status" {
            lifecycle.admit_status(self, &new, live)?;
        }
        new.set("metadata.resourceVersion", live.at("metadata.resourceVersion").clone());
        let write = Write { old: Some(live), subresource, now: self.now };

        self.bind_to_sink(kind, &mut new, &write);
        kind.prepare_update(&mut new, live, &write);
        self.admit_to_runs(kind, Some(stored), &mut new, &write)?;
        super::placement::keep_target(kind, &mut new, Some(live));
        let warnings = kind.validate(&new, &write)?;
        self.notes.warnings.extend(warnings);
        self.permit_content(kind, &new, Some(live))?;
        insula_kinds::check_bounds(kind, &new, &write, self)?;
        if subresource.is_empty() {
            lifecycle.conclude(self, kind, &mut new, Some(live))?;
        }
        insula_merge::keep_times_if_unchanged(live, &mut new);
        if let Some(mut admission) = admission {
            admission.validate(self, &new, live).await?;
        }
        if let Some(definition) = endpoint.stored_definition() {
            self.require(Check::Unchanged(definition.clone()));
        }
        let lets_go = stored.meta().is_terminating() && differ_only_in_metadata(live, &new);
        self.convert_for_storage(endpoint, &mut new).await?;
        to_stored(endpoint, &mut new);
        if stored.meta().is_terminating() && lifecycle.is_released(&new) {
            return self.stage_removal(stored, Some(&mut new));
        }
        // Defaults that were defined later must not make the removal of a finalizer take room.
        if lets_go && endpoint.definition.is_some() {
            let written = std::mem::replace(&mut new, stored.value())["metadata"].take();
            new["metadata"] = written;
        }
        if lifecycle.is_upkeep(live, &new) {
            self.intend(Intent::Upkeep);
        }
        let plan = self.stage_update(stored, &mut new)?;
        if plan.stores_something() {
            lifecycle.follow_update(self, new)?;
        }
        Ok(plan)
    }
}

fn differ_only_in_metadata(old: &Value, new: &Value) -> bool {
    old.count() == new.count()
        && old.entries().all(|(name, it)| name == "metadata" || new[name] == *it)
}
