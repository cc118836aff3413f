//! Kinds that are questions: a create is answered in its `status`, and nothing is stored.

mod access;
mod graph;
mod token;
mod tree;
mod usage;

use std::sync::Arc;

use insula_access::Rights;
use insula_admission::{Notes, Operation};
use insula_apis::json::Json;
use insula_apis::{ApiError, FieldErrors, Kind, User, Write};
use insula_identity::Authenticator;
use serde_json::{Value, json};

use crate::verbs::{Api, Attempt, Body, Call, WriteOptions};

/// A valid question, and the one state of the store that its answer rests on.
pub struct Question<'a> {
    pub call: &'a Call<'a>,
    pub object: Value,
    pub attempt: &'a Attempt<'a>,
}

impl<'a> Question<'a> {
    pub fn user(&self) -> &'a User {
        self.attempt.options.user
    }

    pub fn rights(&self) -> Rights<'a> {
        self.attempt.rights()
    }
}

/// Whether a create of this is a question.
pub fn is_question(call: &Call) -> bool {
    let kind = &call.endpoint.kind;
    call.subresource == "token" || (kind.conduct.create_only && kind.name != "Binding")
}

/// Returns the question with its `status`. `notes` gains those of decoding and admission.
pub async fn answer(
    api: &Arc<Api>,
    authenticator: &Authenticator,
    call: &Call<'_>,
    options: WriteOptions<'_>,
    body: &Body,
    notes: &mut Notes,
) -> Result<Value, ApiError> {
    let token_request = (call.subresource == "token").then(insula_kinds::token_request);
    let kind = token_request.as_ref().unwrap_or(&call.endpoint.kind);
    let mut attempt = Attempt::begin(api, call.cluster, options);
    let object = read(&mut attempt, call, kind, body).await;
    notes.absorb(std::mem::take(&mut attempt.notes));
    let mut question = Question { call, object: object?, attempt: &attempt };
    let status = match kind.name.as_str() {
        "SelfSubjectReview" => json!({"userInfo": question.user()}),
        "SelfSubjectRulesReview" => access::rules(&question)?,
        "SelfSubjectAccessReview" => access::of_caller(&question),
        "SubjectAccessReview" | "LocalSubjectAccessReview" => access::of_subject(&question),
        "UsageReview" => usage::review(&question),
        "GraphReview" => graph::review(&question, api).await?,
        "SliceReview" => graph::slices(&question, api).await?,
        "TreeReview" => tree::review(&question).await?,
        "TokenReview" => token::review(&question, authenticator).await?,
        "TokenRequest" => token::request(&mut question)?,
        other => return Err(ApiError::internal(format_args!("nothing answers a {other}"))),
    };
    question.object.set("status", status);
    Ok(question.object)
}

async fn read(
    attempt: &mut Attempt<'_>,
    call: &Call<'_>,
    kind: &Kind,
    body: &Body,
) -> Result<Value, ApiError> {
    // A TokenRequest need not repeat its account's name.
    let mut object = attempt.decode(&Call { name: "", ..call.clone() }, kind, body)?;
    let own_kind = (call.subresource == "token").then_some(&insula_kinds::token_request as _);
    let admission = attempt.admission(call, Operation::Create, own_kind);
    if let Some(mut admission) = admission {
        admission.run(attempt, &mut object, &Value::Null).await?;
    }
    let mut errors = FieldErrors::default();
    kind.rules.validate(
        &object,
        &Write { old: None, subresource: "", now: attempt.now },
        &mut errors,
    );
    if !errors.is_empty() {
        return Err(kind.invalid("", &errors));
    }
    object.slot("metadata").make_object();
    insula_merge::record_update(kind, None, &mut object, &attempt.manager(call.subresource));
    Ok(object)
}
