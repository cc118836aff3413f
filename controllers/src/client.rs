use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use insula_apis::deletion::Deletion;
use insula_apis::{ApiError, ClusterId, Kind, Resource};
use insula_storage::{Check, Cluster, Object, OwnerRef};
use serde_json::Value;

/// Where the objects of a served kind are stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    /// The resource in their keys.
    pub resource: Resource,
    /// Whether they are in namespaces.
    pub namespaced: bool,
}

/// A change to stored metadata. It skips conversion and validation, so it works on any object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MetadataEdit {
    /// Removes these owner references.
    DropOwners(Vec<OwnerRef>),
    /// Removing the last finalizer of a terminating object removes the object.
    DropFinalizer(&'static str),
}

/// The kinds that one workspace serves.
pub trait Kinds {
    /// Where a served kind is stored.
    fn find_kind(&self, api_version: &str, kind: &str) -> Option<Served>;

    /// The same, by its resource.
    fn find_resource(&self, resource: &Resource) -> Option<Served>;

    /// The version in which a resource is stored.
    fn stored_kind(&self, resource: &Resource) -> Option<Arc<Kind>>;
}

/// One workspace's API, in process.
///
/// A write names the stored object that it was decided on. It fails with `Conflict` if that object
/// has changed or gone since, or if one of `checks` does not hold in the commit.
#[async_trait]
pub trait Client: Kinds + Any + Send + Sync {
    /// Creates an object of the kind, and in the namespace, that it names.
    async fn create(&self, object: Value) -> Result<(), ApiError>;

    /// Writes through a subresource, or to the object itself if that is empty.
    async fn update(
        &self,
        old: &Arc<Object>,
        subresource: &str,
        new: Value,
        checks: Vec<Check>,
    ) -> Result<(), ApiError>;

    /// Brings an object in line with the SinkBindings, and changes nothing else. Fails with
    /// `Invalid` if its kind refuses the change, and with `BadRequest` if there is no place for it.
    async fn rebind(&self, _object: &Arc<Object>) -> Result<(), ApiError> {
        Err(ApiError::bad_request("only the server's own controllers bind sinks"))
    }

    /// Drops owners or a finalizer.
    async fn edit(
        &self,
        object: &Arc<Object>,
        edit: MetadataEdit,
        checks: Vec<Check>,
    ) -> Result<(), ApiError>;

    /// Deletes an object, or begins to if it has finalizers.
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
