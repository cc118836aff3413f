//! An object of any kind, seen through a shape.

use std::borrow::Cow;
use std::ops::Deref;

use insula_apis::Kind;
use insula_apis::json::Json;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Context;
use super::source::api_resource;

/// An object of any kind, of which `T` names some fields. It dereferences to that shape, and is a
/// `kube::Resource`, so it has `name_any`, `annotations` and the like.
#[derive(Clone, Debug)]
pub struct Duck<T> {
    metadata: ObjectMeta,
    shape: T,
    whole: Value,
    resource: ApiResource,
    has_status: bool,
}

impl<T: DeserializeOwned> Duck<T> {
    pub(super) fn read(whole: Value, kind: &Kind) -> serde_json::Result<Self> {
        Self::new(whole, api_resource(kind), kind.has_status)
    }

    fn new(whole: Value, resource: ApiResource, has_status: bool) -> serde_json::Result<Self> {
        let metadata = ObjectMeta::deserialize(&whole["metadata"])?;
        Ok(Self { metadata, shape: insula_duck::read(&whole)?, whole, resource, has_status })
    }

    /// Changes the object through a shape, `T` or any other, and returns it as it then is. Fields
    /// that the shape does not name stay as they are, also within lists: see
    /// [`edit_shape`](super::edit_shape).
    ///
    /// It writes nothing if nothing changes, and `status` through its subresource if there is one.
    /// If the object has changed meanwhile it fails with 409, and will be reconciled again.
    pub async fn patch<S: DeserializeOwned + Serialize>(
        &self,
        context: &Context,
        change: impl FnOnce(&mut S),
    ) -> kube::Result<Self> {
        let (mut wanted, mut live) = (self.whole.clone(), self.whole.clone());
        insula_duck::edit(&mut wanted, change).map_err(kube::Error::SerdeError)?;
        let status = wanted["status"].clone();
        if self.has_status {
            wanted.set("status", live["status"].clone());
        }
        if wanted != live {
            live = context.send(&self.resource, &wanted, Some("")).await?;
        }
        if self.has_status && status != self.whole["status"] {
            live.set("status", status);
            live = context.send(&self.resource, &live, Some("status")).await?;
        }
        Self::new(live, self.resource.clone(), self.has_status).map_err(kube::Error::SerdeError)
    }
}

impl<T> Duck<T> {
    /// Its kind, as `Api::namespaced_with` and `controller_owner_ref` take it.
    pub fn resource(&self) -> &ApiResource {
        &self.resource
    }

    /// All of it.
    pub fn whole(&self) -> &Value {
        &self.whole
    }
}

impl<T> Deref for Duck<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.shape
    }
}

impl<T> kube::Resource for Duck<T> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
