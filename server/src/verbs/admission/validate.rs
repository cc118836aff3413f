//! Policies, and then validating webhooks side by side.

use futures_util::{StreamExt, stream};
use insula_apis::ApiError;
use insula_runqueue::as_released;
use serde_json::Value;

use super::{Admission, Objects};
use crate::verbs::Attempt;

const CALLS_AT_ONCE: usize = 64;

impl Admission<'_> {
    /// Takes an object that has passed the built-in checks. One that the request lacks is null.
    pub async fn validate(
        &mut self,
        attempt: &mut Attempt<'_>,
        object: &Value,
        old: &Value,
    ) -> Result<(), ApiError> {
        self.judge(attempt, object, old).await?;
        // A RunQueue's release meets no admission, so what it will store is judged now.
        let may_be_held = self.call.endpoint.kind.namespaced && self.call.subresource.is_empty();
        let Some(released) = may_be_held.then(|| as_released(object)).flatten() else {
            return Ok(());
        };
        Box::pin(self.judge(attempt, &released, as_released(old).as_ref().unwrap_or(old))).await
    }

    async fn judge(
        &mut self,
        attempt: &mut Attempt<'_>,
        object: &Value,
        old: &Value,
    ) -> Result<(), ApiError> {
        self.validate_for_host(attempt, object, old).await?;
        if self.policies.is_empty() && self.validating.is_empty() {
            return Ok(());
        }
        let mut objects = Objects::new(object.clone(), old);
        Box::pin(self.in_time(async {
            self.enforce_policies(attempt, &mut objects).await?;
            self.ask_all(attempt, &mut objects).await
        }))
        .await
    }

    /// Every webhook is heard out. Of several refusals, that of the first webhook is the answer.
    async fn ask_all(
        &self,
        attempt: &mut Attempt<'_>,
        objects: &mut Objects,
    ) -> Result<(), ApiError> {
        let mut invocations = Vec::new();
        for (_, hook) in &self.validating {
            invocations.extend(self.invocation(attempt, hook, objects).await?);
        }
        let invocations = &invocations;
        let mut answers = stream::iter(0..invocations.len())
            .map(|index| async move { (index, self.ask(&invocations[index]).await) })
            .buffered(CALLS_AT_ONCE);
        let mut outcome = Ok(());
        while let Some((index, answer)) = answers.next().await {
            let place = format!("validating.webhook.admission.k8s.io/round_0_index_{index}");
            let verdict =
                answer.patch(&invocations[index].hook.webhook, &place, &mut attempt.notes);
            outcome = outcome.and(verdict.map(drop));
        }
        outcome
    }
}
