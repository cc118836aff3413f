//! A pod's `binding` and `eviction`.

use insula_admission::Operation;
use insula_apis::deletion::DeleteOptions;
use insula_apis::json::Json;
use insula_apis::{ApiError, Resource};
use insula_kinds::{Lookup, pod};
use insula_merge::Manager;
use insula_storage::Key;
use serde_json::Value;

use super::{Attempt, Body, Call, Plan};
use crate::catalog::Catalog;

const BUDGETS: Resource = Resource::of("poddisruptionbudgets.policy");

impl Attempt<'_> {
    async fn admitted(
        &mut self,
        call: &Call<'_>,
        (api_version, name): (&str, &str),
        body: &Body,
    ) -> Result<Value, ApiError> {
        let kind = || Catalog::request_body(api_version, name);
        let mut request = self.decode(call, &kind(), body)?;
        let admission = self.admission(call, Operation::Create, Some(&kind));
        if let Some(mut admission) = admission {
            let manager = Manager { subresource: call.subresource, ..self.manager("") };
            insula_merge::record_update(&kind(), None, &mut request, &manager);
            admission.run(self, &mut request, &Value::Null).await?;
        }
        Ok(request)
    }

    /// Serves both `pods/NAME/binding` and the older `bindings`.
    pub async fn bind(&mut self, call: &Call<'_>, body: &Body) -> Result<Plan, ApiError> {
        let mut binding = self.admitted(call, ("v1", "Binding"), body).await?;
        // The pod takes on the binding's annotations.
        insula_runqueue::unmark(&mut binding);
        insula_placement::keep_target(&mut binding, None);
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
    pub async fn evict(&mut self, call: &Call<'_>, body: &Body) -> Result<Plan, ApiError> {
        let mut eviction = self.admitted(call, ("policy/v1", "Eviction"), body).await?;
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
