//! The [`Client`] of the host's controllers. Unlike the server's own, it writes as any client does.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use insula_apis::deletion::{Deletion, Propagation};
use insula_apis::json::Json;
use insula_apis::{ApiError, Reason, metadata};
use insula_controllers::{Client, MetadataEdit, Workspace};
use insula_storage::{Check, Object};
use kube::api::{ApiResource, DeleteParams, Preconditions, PropagationPolicy};
use serde_json::{Value, json};

use super::Context;
use super::source::api_resource;
use crate::client::Scoped;
use crate::verbs::{Api, no_such_resource};

pub struct AsGuest;

type Guest = Scoped<AsGuest>;

pub fn api_of(workspace: &Workspace) -> &Arc<Api> {
    let client: &dyn Any = workspace.client();
    &client.downcast_ref::<Guest>().expect("only the host's controllers have a context").api
}

fn relay(error: kube::Error) -> ApiError {
    let kube::Error::Api(status) = error else { return ApiError::internal(error) };
    let known = [Reason::Conflict, Reason::AlreadyExists, Reason::NotFound, Reason::Forbidden];
    match known.into_iter().find(|reason| json!(reason) == status.reason) {
        Some(reason) => ApiError::new(reason, &status.message),
        None => ApiError::relayed(&json!(status), &status.message),
    }
}

impl Guest {
    fn route(&self, object: &Value, checks: &[Check]) -> Result<(Context, ApiResource), ApiError> {
        if !checks.is_empty() {
            return Err(ApiError::bad_request("only the server's own writes take checks"));
        }
        let (version, kind) = (object["apiVersion"].text(), object["kind"].text());
        let Self { api, cluster, view, .. } = self;
        let endpoint = api.catalog.by_kind(view, version, kind);
        let resource = api_resource(&endpoint.ok_or_else(no_such_resource)?.kind);
        Ok((Context::new(api, *cluster, view, "controller"), resource))
    }
}

#[async_trait]
impl Client for Guest {
    async fn create(&self, object: Value) -> Result<(), ApiError> {
        let (context, resource) = self.route(&object, &[])?;
        context.send(&resource, &object, None).await.map(drop).map_err(relay)
    }

    async fn update(
        &self,
        old: &Arc<Object>,
        subresource: &str,
        mut new: Value,
        checks: Vec<Check>,
    ) -> Result<(), ApiError> {
        let (context, resource) = self.route(&new, &checks)?;
        new.set("metadata.resourceVersion", old.revision().to_string());
        context.send(&resource, &new, Some(subresource)).await.map(drop).map_err(relay)
    }

    async fn edit(
        &self,
        object: &Arc<Object>,
        edit: MetadataEdit,
        checks: Vec<Check>,
    ) -> Result<(), ApiError> {
        let mut new = object.value();
        match edit {
            MetadataEdit::DropOwners(owners) => {
                let stays = |it: &Value| owners.iter().all(|owner| it["uid"] != owner.uid.as_str());
                new.slot("metadata.ownerReferences").make_list().retain(stays);
            }
            MetadataEdit::DropFinalizer(name) => metadata::drop_finalizer(&mut new, name),
        }
        self.update(object, "", new, checks).await
    }

    async fn delete(
        &self,
        object: &Arc<Object>,
        deletion: Deletion,
        checks: Vec<Check>,
    ) -> Result<(), ApiError> {
        let value = object.value();
        let (context, resource) = self.route(&value, &checks)?;
        let resource_version = Some(object.revision().to_string());
        let options = DeleteParams {
            grace_period_seconds: deletion.grace_seconds.and_then(|it| it.try_into().ok()),
            propagation_policy: deletion.propagation.map(|policy| match policy {
                Propagation::Background => PropagationPolicy::Background,
                Propagation::Foreground => PropagationPolicy::Foreground,
                Propagation::Orphan => PropagationPolicy::Orphan,
            }),
            preconditions: Some(Preconditions { resource_version, uid: None }),
            ..DeleteParams::default()
        };
        let request = Context::requests(&resource, &value).delete(&object.key().name, &options);
        let request = request.map_err(ApiError::bad_request)?;
        context.client().request_text(request).await.map(drop).map_err(relay)
    }
}
