//! A pod's `binding` and `eviction`.

use insula_apis::deletion::DeleteOptions;
use insula_apis::json::Json;
use insula_apis::{ApiError, Resource};
use insula_kinds::{Lookup, pod};
use insula_storage::Key;

use super::{Attempt, Body, Call, Plan};
use crate::catalog::Catalog;

const BUDGETS: Resource = Resource::of("poddisruptionbudgets.policy");

impl Attempt<'_> {
    /// Serves both `pods/NAME/binding` and the older `bindings`.
    pub fn bind(&mut self, call: &Call, body: &Body) -> Result<Plan, ApiError> {
        let binding = self.decode(call, &Catalog::request_body("v1", "Binding"), body)?;
        let key = Key::new(&Resource::PODS, call.namespace, binding.at("metadata.name").text());
        let stored = self
            .view
            .get(&key)
            .cloned()
            .ok_or_else(|| ApiError::not_found(&key.resource, &key.name))?;
        let mut bound = stored.value();
        pod::bind(&mut bound, &binding, self.now)?;
        self.stage_update(&stored, &mut bound)
    }

    /// The budget is charged in the commit that deletes the pod.
    pub fn evict(&mut self, call: &Call, body: &Body) -> Result<Plan, ApiError> {
        let mut eviction =
            self.decode(call, &Catalog::request_body("policy/v1", "Eviction"), body)?;
        let options = DeleteOptions::read(eviction["deleteOptions"].take())?;
        if options.is_dry_run() {
            self.rehearse_only();
        }
        let stored = self.view.get(&call.key()).cloned().ok_or_else(|| call.not_found())?;
        let permit = pod::evict(&stored.value(), &self.list(&BUDGETS, call.namespace), self.now)?;
        if let Some(mut budget) = permit.budget {
            let key = Key::new(&BUDGETS, call.namespace, budget.at("metadata.name").text());
            let old = self
                .view
                .get(&key)
                .cloned()
                .ok_or_else(|| ApiError::not_found(&BUDGETS, &key.name))?;
            self.stage_update(&old, &mut budget)?;
        }
        self.delete(&stored, Some(permit.pod), &options.deletion()?)
    }
}
