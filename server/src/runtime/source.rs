//! One served kind's stored objects, followed and turned into Rust values.

use std::sync::Arc;

use insula_apis::{ApiError, Kind, Resource};
use insula_controllers::{Event, Informer, Selection, Workspace, warning};
use insula_storage::{Cluster, Object};
use kube::api::ApiResource;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Context;
use crate::catalog::Endpoint;
use crate::verbs::Api;

pub fn api_resource(kind: &Kind) -> ApiResource {
    ApiResource {
        group: kind.group.to_string(),
        version: kind.version.to_string(),
        api_version: kind.api_version.to_string(),
        kind: kind.name.to_string(),
        plural: kind.plural().into(),
    }
}

pub fn find(api: &Api, view: &Cluster, wanted: &ApiResource) -> Option<Endpoint> {
    api.catalog.by_url(view, &wanted.group, &wanted.version, &wanted.plural)
}

pub struct Source {
    pub endpoint: Endpoint,
    _informer: Informer,
}

impl Source {
    /// Keeps `old` if it is of the same kind, defined alike. A new one reports every object.
    pub fn follow(old: Option<Self>, endpoint: Endpoint, workspace: &Workspace) -> Self {
        let stored_as = &endpoint.kind.stored_as;
        let is_same = |old: &Self| {
            old.endpoint.fingerprint == endpoint.fingerprint && old.stored_as() == stored_as
        };
        let _informer = match old.filter(is_same) {
            Some(old) => old._informer,
            None => workspace.inform(Selection::of(stored_as.clone())),
        };
        Self { endpoint, _informer }
    }

    pub fn stored_as(&self) -> &Resource {
        &self.endpoint.kind.stored_as
    }

    pub fn reports(&self, event: &Event) -> bool {
        event.object().key().resource == *self.stored_as()
    }
}

pub struct Reader<K> {
    pub read: fn(Value, &Kind) -> serde_json::Result<K>,
    pub is_metadata_only: bool,
}

impl<K> Clone for Reader<K> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<K: kube::Resource + DeserializeOwned> Reader<K> {
    pub fn typed() -> Self {
        Self { read: |value, _| serde_json::from_value(value), is_metadata_only: K::metadata_api() }
    }
}

impl<K> Reader<K> {
    /// `None` if it takes a conversion webhook.
    pub fn at_once(&self, endpoint: &Endpoint, object: &Object) -> Option<serde_json::Result<K>> {
        let value = if self.is_metadata_only {
            let mut value =
                serde_json::from_slice(&[b"{", &*object.metadata_member(), b"}"].concat()).ok()?;
            endpoint.set_type(&mut value);
            value
        } else {
            (!endpoint.is_foreign(object)).then(|| endpoint.value(object))?
        };
        Some((self.read)(value, &endpoint.kind))
    }

    /// `None` if the object does not fit the type, which is reported.
    pub async fn read(
        &self,
        api: &Api,
        endpoint: &Endpoint,
        object: &Arc<Object>,
        context: &Context,
    ) -> Result<Option<K>, ApiError> {
        let misfit = {
            let read = match self.at_once(endpoint, object) {
                Some(read) => read,
                None => {
                    let converted = api.in_version(endpoint, object.clone()).await?;
                    (self.read)(endpoint.value(&converted), &endpoint.kind)
                }
            };
            match read {
                Ok(typed) => return Ok(Some(typed)),
                Err(why) => format!("it does not fit {}: {why}", std::any::type_name::<K>()),
            }
        };
        report(object, misfit, context).await;
        Ok(None)
    }
}

/// Tells the host in the log, and the object's writer in an Event.
async fn report(object: &Object, mut misfit: String, context: &Context) {
    const LONGEST_MESSAGE: usize = 1000;
    misfit.truncate(misfit.floor_char_boundary(LONGEST_MESSAGE));
    tracing::warn!(?object, misfit, "a controller skips an object");
    if object.key().resource == Resource::EVENTS {
        return;
    }
    let event = warning(object, "does-not-fit", "DoesNotFit", &misfit, context.now());
    let events = ApiResource::erase::<k8s_openapi::api::core::v1::Event>(&());
    // It may be there already, or have no room. The log has it either way.
    let _ = context.send(&events, &event, None).await;
}
