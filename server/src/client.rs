//! The controllers' way to the verbs, in process.

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use insula_apis::deletion::Deletion;
use insula_apis::{ApiError, ClusterId, Kind, Resource};
use insula_controllers::{Client, Clients, Kinds, MetadataEdit, Served};
use insula_placement::PLACING;
use insula_storage::{Check, Cluster, Object};
use serde_json::Value;

use crate::catalog::Endpoint;
use crate::verbs::{Api, Attempt, Plan};

/// One workspace's client. `Role` says as whom it writes.
pub struct Scoped<Role> {
    pub api: Arc<Api>,
    pub cluster: ClusterId,
    pub view: Arc<Cluster>,
    role: PhantomData<Role>,
}

/// Writes meet no webhook or policy, and may have checks.
pub struct AsServer;

pub fn clients<Role: Send + Sync + 'static>(api: &Arc<Api>) -> Arc<dyn Clients>
where
    Scoped<Role>: Client,
{
    Arc::new(Factory(api.clone(), PhantomData::<Role>))
}

struct Factory<Role>(Arc<Api>, PhantomData<Role>);

impl<Role: Send + Sync + 'static> Clients for Factory<Role>
where
    Scoped<Role>: Client,
{
    fn scoped(&self, cluster: ClusterId, view: Arc<Cluster>) -> Box<dyn Client> {
        Box::new(Scoped { api: self.0.clone(), cluster, view, role: self.1 })
    }
}

impl<Role> Kinds for Scoped<Role> {
    fn find_kind(&self, api_version: &str, kind: &str) -> Option<Served> {
        self.api.catalog.by_kind(&self.view, api_version, kind).map(Endpoint::served)
    }

    fn find_resource(&self, resource: &Resource) -> Option<Served> {
        self.api.catalog.by_resource(&self.view, resource).map(Endpoint::served)
    }

    fn stored_kind(&self, resource: &Resource) -> Option<Arc<Kind>> {
        self.api.catalog.by_resource(&self.view, resource).map(|endpoint| endpoint.kind)
    }
}

impl Scoped<AsServer> {
    async fn write(
        &self,
        checks: Vec<Check>,
        plan: impl FnOnce(&mut Attempt) -> Result<Plan, ApiError>,
    ) -> Result<(), ApiError> {
        self.api.write_as_server(self.cluster, checks, plan).await
    }
}

#[async_trait]
impl Client for Scoped<AsServer> {
    async fn create(&self, object: Value) -> Result<(), ApiError> {
        self.write(Vec::new(), |attempt| attempt.create_value(object)).await
    }

    async fn update(
        &self,
        old: &Arc<Object>,
        subresource: &str,
        new: Value,
        checks: Vec<Check>,
    ) -> Result<(), ApiError> {
        let plan = |attempt: &mut Attempt| match subresource {
            PLACING => attempt.place(old, new),
            _ => attempt.update_value(old, subresource, new),
        };
        self.write(checks, plan).await
    }

    async fn rebind(&self, object: &Arc<Object>) -> Result<(), ApiError> {
        self.write(Vec::new(), |attempt| attempt.rebind(object)).await
    }

    async fn edit(
        &self,
        object: &Arc<Object>,
        edit: MetadataEdit,
        checks: Vec<Check>,
    ) -> Result<(), ApiError> {
        self.write(checks, |attempt| attempt.edit_metadata(object, &edit)).await
    }

    async fn delete(
        &self,
        object: &Arc<Object>,
        deletion: Deletion,
        checks: Vec<Check>,
    ) -> Result<(), ApiError> {
        self.write(checks, |attempt| attempt.delete(object, None, &deletion)).await
    }
}
