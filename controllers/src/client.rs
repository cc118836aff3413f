use std::sync::Arc;

use async_trait::async_trait;
use insula_apis::deletion::Deletion;
use insula_apis::{ApiError, ClusterId, Kind, Resource};
use insula_storage::{Check, Cluster, Object, OwnerRef};
use serde_json::Value;

/// Where the objects of a served kind are stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    pub resource: Resource,
    pub namespaced: bool,
}

/// A change to stored metadata. It skips conversion and validation, so it works on any object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MetadataEdit {
    DropOwners(Vec<OwnerRef>),
    /// Removing the last finalizer of a terminating object removes the object.
    DropFinalizer(&'static str),
}

/// One workspace's API, in process.
///
/// A write names the stored object that it was decided on. It fails with `Conflict` if that object
/// has changed or gone since, or if one of `checks` does not hold in the commit.
#[async_trait]
pub trait Client: Send + Sync {
    fn find_kind(&self, api_version: &str, kind: &str) -> Option<Served>;

    fn find_resource(&self, resource: &Resource) -> Option<Served>;

    /// The version in which a resource is stored.
    fn stored_kind(&self, resource: &Resource) -> Option<Arc<Kind>>;

    async fn create(&self, object: Value) -> Result<(), ApiError>;

    /// Writes through a subresource, or to the object itself if that is empty.
    async fn update(
        &self,
        old: &Arc<Object>,
        subresource: &str,
        new: Value,
        checks: Vec<Check>,
    ) -> Result<(), ApiError>;

    async fn edit(
        &self,
        object: &Arc<Object>,
        edit: MetadataEdit,
        checks: Vec<Check>,
    ) -> Result<(), ApiError>;

    async fn delete(
        &self,
        object: &Arc<Object>,
        deletion: Deletion,
        checks: Vec<Check>,
    ) -> Result<(), ApiError>;
}

/// Makes clients. The server implements it.
pub trait Clients: Send + Sync {
    /// A client that knows the kinds which `view` defines.
    fn scoped(&self, cluster: ClusterId, view: Arc<Cluster>) -> Box<dyn Client>;
}
