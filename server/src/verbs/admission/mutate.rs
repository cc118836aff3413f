//! Mutating webhooks, one after the other.

use std::collections::BTreeSet;

use insula_access::REQUIRED_GROUPS_ANNOTATION;
use insula_admission::Operation;
use insula_apis::json::Json;
use insula_apis::{ApiError, Resource};
use serde_json::{Value, json};

use super::webhook::Invocation;
use super::{Admission, Objects};
use crate::verbs::Attempt;
use crate::verbs::attempt::unstamp;
use crate::verbs::decode::{check_type, normalize};

const OWNERS_RESTORED: &str = ".metadata.managedFields was in an invalid state after admission; \
    this could be caused by an outdated mutating admission controller; please fix your requests";

/// Which webhooks are to be asked a second time.
#[derive(Default)]
struct Reinvocation {
    /// Those that want to be, and have seen the object as it now is.
    content: BTreeSet<usize>,
    due: BTreeSet<usize>,
}

impl Reinvocation {
    fn note_change(&mut self) {
        self.due.append(&mut self.content);
    }
}

impl Admission<'_> {
    pub(super) async fn mutate_for_tenant(
        &mut self,
        attempt: &mut Attempt<'_>,
        object: &mut Value,
        old: &Value,
    ) -> Result<(), ApiError> {
        if self.mutating.is_empty() {
            return Ok(());
        }
        self.learn_name(object);
        if self.request.operation == Operation::Create && self.request.body.is_none() {
            for field in ["uid", "creationTimestamp", "selfLink"] {
                object["metadata"].remove_at(field);
            }
        }
        let before = object.clone();
        Box::pin(self.in_time(self.run_rounds(attempt, object, old))).await?;
        if insula_merge::restore_malformed_owners(&before, object) {
            attempt.notes.warn(OWNERS_RESTORED);
        }
        // The request may be an operator's, whose rights a tenant's webhook must not borrow.
        let [was, is] = [&before, &*object]
            .map(|it| &it.at("metadata.annotations")[REQUIRED_GROUPS_ANNOTATION]);
        if was != is && *self.request.resource() == Resource::WORKSPACES {
            let why = format_args!("a webhook may not change {REQUIRED_GROUPS_ANNOTATION}");
            return Err(ApiError::forbidden(&Resource::WORKSPACES, &self.request.name, why));
        }
        self.check_move(&before, object)
    }

    async fn run_rounds(
        &self,
        attempt: &mut Attempt<'_>,
        object: &mut Value,
        old: &Value,
    ) -> Result<(), ApiError> {
        let mut again = Reinvocation::default();
        self.preview_built_in_changes(attempt, object, old);
        let mut objects = Objects::new(object.take(), old);
        self.run_round(attempt, 0, &mut objects, &mut again).await?;
        *object = objects.as_sent()[0].clone();
        if again.content.is_empty() && again.due.is_empty() {
            return Ok(());
        }
        self.preview_built_in_changes(attempt, object, old);
        if *object != objects.as_sent()[0] {
            again.note_change();
            objects = Objects::new(object.take(), old);
        }
        self.run_round(attempt, 1, &mut objects, &mut again).await?;
        *object = objects.as_sent()[0].clone();
        Ok(())
    }

    /// Webhooks expect to see what upstream's plugins add, such as a pod's token volume. The plugins
    /// run again afterwards, and only then does a refusal count.
    fn preview_built_in_changes(&self, attempt: &Attempt, object: &mut Value, old: &Value) {
        if !object.is_null() && matches!(self.call.subresource, "" | "ephemeralcontainers") {
            let old = Some(old).filter(|old| !old.is_null());
            insula_kinds::admit(&self.call.endpoint.kind, object, old, attempt).ok();
        }
    }

    async fn run_round(
        &self,
        attempt: &mut Attempt<'_>,
        round: usize,
        objects: &mut Objects,
        again: &mut Reinvocation,
    ) -> Result<(), ApiError> {
        for (index, hook) in &self.mutating {
            if round > 0 && !again.due.contains(index) {
                continue;
            }
            let Some(invocation) = self.invocation(attempt, hook, objects).await? else { continue };
            let place = format!("mutation.webhook.admission.k8s.io/round_{round}_index_{index}");
            let patch =
                self.ask(&invocation).await.patch(&hook.webhook, &place, &mut attempt.notes)?;
            let changed = self.patched(attempt, &invocation, patch).await?;
            let record = json!({
                "configuration": hook.configuration,
                "webhook": hook.webhook.name,
                "mutated": changed.is_some(),
            });
            attempt.notes.annotate(place, &record.to_string());
            if let Some(changed) = changed {
                *objects = Objects::new(changed, &objects.as_sent()[1]);
                again.note_change();
            }
            again.content.extend(hook.webhook.reinvokes.then_some(*index));
        }
        Ok(())
    }

    /// The object in the request's version, if the patch changes it. A patch that does not apply
    /// refuses the request whatever the failure policy.
    async fn patched(
        &self,
        attempt: &Attempt<'_>,
        invocation: &Invocation<'_>,
        patch: Vec<Value>,
    ) -> Result<Option<Value>, ApiError> {
        let (Invocation { version, .. }, [before, _]) = (invocation, &*invocation.objects);
        let name = &invocation.hook.webhook.name;
        let unfit = |why: &dyn std::fmt::Display| {
            ApiError::internal(format_args!("admission webhook {name:?} {why}"))
        };
        if patch.is_empty() {
            return Ok(None);
        } else if before.is_null() {
            let why = "attempted to modify the object, which is not supported for this operation";
            return Err(unfit(&why));
        }
        let bad_patch =
            |why: String| unfit(&format_args!("returned a patch that does not fit: {why}"));
        let (mut object, kind) = (self.stamped(before), self.request.kind(*version));
        insula_merge::json_patch(&mut object, patch.into())
            .map_err(|why| bad_patch(why.to_string()))?;
        if !object["metadata"].is_object() {
            return Err(bad_patch("it leaves no metadata".into()));
        }
        unstamp(&mut object);
        if object == *before {
            return Ok(None);
        }
        check_type(kind, &mut object, true).map_err(|why| bad_patch(why.to_string()))?;
        if !self.is_as_sent(*version) {
            // Pruning a custom object here would drop what only the request's version has.
            match kind.conduct.custom {
                true => kind.rules.default(&mut object),
                false => normalize(kind, &mut object).map(drop).map_err(bad_patch)?,
            }
            self.convert(attempt.api, &mut object, *version, 0).await?;
        }
        normalize(self.request.kind(0), &mut object).map_err(bad_patch)?;
        Ok(Some(object).filter(|object| object != before))
    }
}
