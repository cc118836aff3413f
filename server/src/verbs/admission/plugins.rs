//! The host's admission. Its mutators come last, so that no tenant's webhook can undo their work.

use insula_apis::ApiError;
use serde_json::Value;

use super::Admission;
use super::objects::plain;
use crate::AdmissionRequest;
use crate::plugins::Judge;
use crate::verbs::decode::{check_place, check_type, normalize};
use crate::verbs::{Attempt, path_of};

impl Admission<'_> {
    /// An object that the request lacks is null.
    pub async fn mutate(
        &mut self,
        attempt: &mut Attempt<'_>,
        object: &mut Value,
        old: &Value,
    ) -> Result<(), ApiError> {
        self.mutate_for_tenant(attempt, object, old).await?;
        if object.is_null() {
            return Ok(());
        }
        self.learn_name(object);
        for mutator in attempt.api.plugins.mutators.iter().filter(|it| self.is_for(it)) {
            let asking = mutator.ask(self.for_host(attempt, object, old));
            let changed = Box::pin(self.in_time(asking)).await?;
            if changed != *object {
                *object = self.fitted(changed, object)?;
            }
        }
        Ok(())
    }

    pub(super) async fn validate_for_host(
        &mut self,
        attempt: &Attempt<'_>,
        object: &Value,
        old: &Value,
    ) -> Result<(), ApiError> {
        self.learn_name(object);
        for validator in attempt.api.plugins.validators.iter().filter(|it| self.is_for(it)) {
            Box::pin(self.in_time(validator.ask(self.for_host(attempt, object, old)))).await?;
        }
        Ok(())
    }

    fn is_for<T>(&self, judge: &Judge<T>) -> bool {
        judge.concerns(&self.call.endpoint.kind, self.call.subresource)
    }

    fn for_host(&self, attempt: &Attempt, object: &Value, old: &Value) -> AdmissionRequest {
        AdmissionRequest {
            workspace: path_of(&attempt.view).unwrap_or(attempt.cluster.as_str()).into(),
            user: self.request.user.clone(),
            operation: self.request.operation,
            resource: self.request.resource().as_str().into(),
            subresource: self.request.subresource.clone(),
            namespace: self.call.namespace.into(),
            name: self.request.name.clone(),
            object: plain(object.clone()),
            old_object: plain(old.clone()),
            dry_run: self.request.dry_run,
            server: attempt.api.handle.clone(),
        }
    }

    fn fitted(&self, mut changed: Value, before: &Value) -> Result<Value, ApiError> {
        let unfit = |why: String| {
            ApiError::internal(format_args!("the host's admission made an unfit object: {why}"))
        };
        if !changed["metadata"].is_object() {
            return Err(unfit("it has no metadata".into()));
        }
        let kind = self.request.kind(0);
        check_type(kind, &mut changed, false).map_err(|why| unfit(why.to_string()))?;
        normalize(kind, &mut changed).map_err(unfit)?;
        insula_merge::restore_malformed_owners(before, &mut changed);
        self.check_move(before, &mut changed)?;
        Ok(changed)
    }

    pub(super) fn check_move(&self, before: &Value, object: &mut Value) -> Result<(), ApiError> {
        let has_moved =
            ["name", "namespace"].iter().any(|it| object["metadata"][it] != before["metadata"][it]);
        if has_moved { check_place(self.call, object) } else { Ok(()) }
    }
}
