//! One call to an admission webhook.

use std::sync::Arc;

use insula_admission::{Inputs, Notes, Verdict, Webhook};
use insula_apis::ApiError;
use insula_storage::Object;
use insula_webhook::Caller;
use serde_json::Value;
use smol_str::SmolStr;
use tokio::time::Instant;

use super::{Admission, Objects, give_way_after};
use crate::verbs::attempt::stamp;
use crate::verbs::{Api, Attempt, new_uid};

/// Two objects as large as a request can be. Only patch upon patch makes a review longer.
const MOST_REVIEW_BYTES: usize = 8 << 20;

pub struct Hook {
    pub configuration: SmolStr,
    pub webhook: Webhook,
    caller: Caller,
}

pub fn hooks_of<'o>(api: &Api, configuration: &'o Object) -> &'o [Arc<Hook>] {
    configuration.memo::<Vec<_>>(|configuration| {
        let hook = |webhook: Webhook| Hook {
            configuration: configuration.key().name.clone(),
            caller: api.caller(configuration.cluster(), &webhook.client),
            webhook,
        };
        Webhook::all_of(&configuration.value()).into_iter().map(hook).map(Arc::new).collect()
    })
}

/// A call to a webhook that wants the request.
pub struct Invocation<'h> {
    pub hook: &'h Hook,
    pub version: usize,
    /// An `AdmissionRequest` without its objects.
    request: Value,
    /// The new and the old one, in that version.
    pub objects: Arc<[Value; 2]>,
}

/// What a call came back with.
pub struct Answer {
    uid: String,
    reply: Result<Value, String>,
}

impl Admission<'_> {
    pub(super) async fn invocation<'h>(
        &self,
        attempt: &Attempt<'_>,
        hook: &'h Hook,
        objects: &mut Objects,
    ) -> Result<Option<Invocation<'h>>, ApiError> {
        let subject = self.subject(objects.as_sent());
        let Some(version) = hook.webhook.criteria.version_for(&self.request, subject) else {
            return Ok(None);
        };
        let objects = objects.in_version(self, attempt.api, version).await?;
        let request = self.request.describe(version);
        let began = Instant::now();
        let is_wanted = hook.webhook.wants(Inputs {
            object: &objects[0],
            old_object: &objects[1],
            params: &Value::Null,
            request: &request,
            namespace: &Value::Null,
            authorize: &|question| attempt.decide(question),
        });
        give_way_after(began).await;
        let refusal = |why| ApiError::forbidden(self.request.resource(), &self.request.name, why);
        Ok(is_wanted.map_err(refusal)?.then_some(Invocation { hook, version, request, objects }))
    }

    /// A webhook may serve many workspaces, so its objects say which one they are from.
    pub(super) fn stamped(&self, object: &Value) -> Value {
        let mut object = object.clone();
        if !object.is_null() {
            stamp(&mut object, self.call.cluster);
        }
        object
    }

    pub(super) async fn ask(&self, invocation: &Invocation<'_>) -> Answer {
        let Invocation { hook, request, objects, .. } = invocation;
        let uid = new_uid();
        let review = hook.webhook.review(
            &uid,
            request,
            &self.stamped(&objects[0]),
            &self.stamped(&objects[1]),
        );
        let reply = match review.len() {
            ..=MOST_REVIEW_BYTES => hook.caller.call(review, hook.webhook.timeout).await,
            _ => Err(format!("the review would be longer than {MOST_REVIEW_BYTES} bytes")),
        };
        Answer { uid, reply }
    }
}

impl Answer {
    /// The patch of a webhook that allows the request. `place` is its name in audit annotations.
    pub(super) fn patch(
        self,
        webhook: &Webhook,
        place: &str,
        notes: &mut Notes,
    ) -> Result<Vec<Value>, ApiError> {
        let reply = self.reply.map_err(|why| format!("failed to call webhook: {why}"));
        match reply.and_then(|reply| webhook.verdict(&self.uid, reply, notes)) {
            Ok(Verdict::Allow(patch)) => Ok(patch),
            Ok(Verdict::Deny(refusal)) => Err(refusal),
            Err(_) if webhook.fails_open => {
                notes.annotate(format!("failed-open.{place}"), &webhook.name);
                Ok(Vec::new())
            }
            Err(why) => Err(webhook.failure(&why)),
        }
    }
}
