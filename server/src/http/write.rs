//! From a request that writes to its verb, and from the result to a reply.

use axum::http::{StatusCode, header};
use axum::response::Response;
use bytes::Bytes;
use insula_apis::ApiError;
use insula_apis::json::Json;
use serde_json::{Value, json};

use super::query::{WriteQuery, as_stated};
use super::resources::present;
use super::{Exchange, body, header_text, reply};
use crate::reviews;
use crate::verbs::{Body, Call, Edit, Effect, FieldValidation, Verb, WriteOptions};

const ORPHANED_PODS: &str = "child pods are preserved by default when jobs are deleted; set \
    propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this \
    warning";

fn success(field: &str, value: impl Into<Value>) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", field: value.into()})
}

impl<'a> Exchange<'a> {
    pub(super) fn write_options<'o>(
        &self,
        WriteQuery { manager, dry_run, validation }: WriteQuery<'o>,
        stated: &'o (dyn Fn() -> Value + Sync),
    ) -> WriteOptions<'o>
    where
        'a: 'o,
    {
        let (user, stated, passage) = (self.user, Some(stated), self.passage);
        WriteOptions { user, manager, dry_run, validation, stated, passage }
    }

    pub(super) async fn write(
        &mut self,
        call: &Call<'_>,
        verb: &str,
        bytes: Bytes,
    ) -> Result<Response, ApiError> {
        let (kind, content_type) =
            (&call.endpoint.kind, header_text(self.head, header::CONTENT_TYPE));
        let (edit, encoding) = match verb {
            "patch" => {
                let (edit, encoding) =
                    body::patch_type(content_type, kind, self.query.flag("force"))?;
                (Some(edit), encoding)
            }
            _ => {
                let is_custom = kind.conduct.custom && call.subresource != "scale";
                (
                    (verb == "update").then_some(Edit::Replace),
                    body::encoding(content_type, is_custom)?,
                )
            }
        };
        let (body, presentation) =
            (Body { bytes, encoding }, self.renderer(&call.endpoint, false)?);
        let user_agent = header_text(self.head, header::USER_AGENT).unwrap_or_default();
        let asked = self.query.write_options(edit, user_agent)?;
        let stated = || self.query.stated_write_options();
        let options = self.write_options(asked, &stated);

        if reviews::is_question(call) {
            let answering =
                reviews::answer(self.api, self.authenticator, call, options, &body, self.notes);
            return Ok(reply::value(
                StatusCode::CREATED,
                &Box::pin(answering).await?,
                presentation.0,
            ));
        }
        let is_request =
            edit.is_none() && (kind.conduct.create_only || !call.subresource.is_empty());
        let verb = match edit {
            Some(edit) => Verb::Edit(edit, &body),
            None if call.subresource == "eviction" => Verb::Evict(&body),
            None if is_request => Verb::Bind(&body),
            None => Verb::Create(&body),
        };
        let written = self.api.write(call, options, self.notes, verb).await?;
        if is_request {
            let status = success("code", 201);
            return Ok(reply::value(StatusCode::CREATED, &status, presentation.0));
        }
        present(self.api, call, written, presentation).await
    }

    pub(super) async fn delete(
        &mut self,
        call: &Call<'_>,
        bytes: Bytes,
    ) -> Result<Response, ApiError> {
        let in_body = (!bytes.is_empty()).then(|| {
            let encoding = body::encoding(header_text(self.head, header::CONTENT_TYPE), false)?;
            Body { bytes, encoding }
                .parse()
                .map(|parsed| parsed.value)
                .map_err(ApiError::unclassified)
        });
        let mut asked = self.query.delete_options(in_body.transpose()?)?;
        if call.name.is_empty() && self.query.revision()?.is_some() {
            // There it is an option of the list.
            asked.preconditions.resource_version = None;
        }
        let deletion = asked.deletion()?;
        if deletion.propagation.is_none() && call.endpoint.kind.stored_as.as_str() == "jobs.batch" {
            self.notes.warnings.push(ORPHANED_PODS.into());
        }
        let options = WriteOptions {
            user: self.user,
            manager: "",
            dry_run: asked.is_dry_run(),
            validation: FieldValidation::Ignore,
            stated: Some(&|| as_stated(json!(asked))),
            passage: self.passage,
        };
        if call.name.is_empty() {
            let filter = self.filter(call.endpoint.clone(), call.namespace, "")?;
            return self.delete_collection(call, filter, options, &deletion).await;
        }

        let presentation = self.renderer(&call.endpoint, false)?;
        let verb = Verb::Delete { deletion: &deletion, of_collection: false };
        let written = self.api.write(call, options, self.notes, verb).await?;
        let (kind, effect) = (&call.endpoint.kind, written.effect);
        if effect == Effect::Removed && !kind.conduct.returns_deleted {
            let mut details =
                json!({"name": call.name, "kind": kind.plural(), "uid": written.object.meta().uid});
            details.set("group", Some(kind.group.as_str()).filter(|group| !group.is_empty()));
            let status = success("details", details);
            return Ok(reply::value(StatusCode::OK, &status, presentation.0));
        }
        let mut response = present(self.api, call, written, presentation).await?;
        if effect == Effect::Kept && asked.orphan_dependents == Some(false) {
            *response.status_mut() = StatusCode::ACCEPTED;
        }
        Ok(response)
    }
}
