//! Starts each workspace's controllers, and is their client.

use std::sync::Arc;

use async_trait::async_trait;
use insula_access_controller::{Aggregation, TokenSecrets};
use insula_apis::deletion::Deletion;
use insula_apis::{ApiError, ClusterId, Kind, Resource};
use insula_controllers::{Client, Clients, Demand, Environment, MetadataEdit, Runtime, Served};
use insula_crd_controller::Definitions;
use insula_expiry::Expiry;
use insula_exports::Exchange;
use insula_gc::Collector;
use insula_namespace_controller::Namespaces;
use insula_placement::{PLACING, PodScheduler, Slicer};
use insula_quota::QuotaController;
use insula_retention::Pruner;
use insula_runqueue::Usher;
use insula_runs::Keeper;
use insula_sink::Binder;
use insula_storage::{Check, Cluster, Object};
use insula_workspace_controller::Workspaces;
use serde_json::Value;

use crate::catalog::Endpoint;
use crate::tenancy::DefaultBindings;
use crate::verbs::{Api, Attempt, Plan};

pub fn start(api: &Arc<Api>) -> Runtime {
    let (root_ca, collected) = (api.root_ca.clone(), api.meters.collected.clone());
    let (issuer, bundle) = (api.tokens.clone(), api.root_ca.clone());
    let environment = Environment {
        store: api.store.clone(),
        dispatcher: api.dispatcher.clone(),
        clients: Arc::new(InProcess(api.clone())),
        clock: api.clock.clone(),
        meters: api.meters.controllers.clone(),
    };
    let guests = api.plugins.controllers.start(api, &environment);
    Runtime::builder()
        .with(move |workspace| Collector::start(workspace, collected.clone()))
        .with(QuotaController::start)
        .with(move |workspace| Namespaces::start(workspace, root_ca.clone()))
        .with(Workspaces::start)
        .on_demand(Demand::of([Resource::CRDS]), {
            let store = api.store.clone();
            move |workspace| Definitions::start(workspace, store.clone())
        })
        .on_demand(Exchange::demand(), {
            let (store, dispatcher) = (api.store.clone(), api.dispatcher.clone());
            move |root| Exchange::start(root, store.clone(), &dispatcher)
        })
        .on_demand(Exchange::demand(), {
            let (store, dispatcher) = (api.store.clone(), api.dispatcher.clone());
            move |root| DefaultBindings::start(root, store.clone(), &dispatcher)
        })
        .on_demand(Demand::of([Resource::EVENTS, Resource::PODS]), {
            let store = api.store.clone();
            move |workspace| Expiry::start(workspace, store.clone())
        })
        .on_demand(Keeper::<Pruner>::demand(), Keeper::<Pruner>::start)
        .on_demand(Keeper::<Usher>::demand(), Keeper::<Usher>::start)
        .on_demand(Aggregation::demand(), Aggregation::start)
        .on_demand(TokenSecrets::demand(), move |workspace| {
            TokenSecrets::start(workspace, issuer.clone(), bundle.clone())
        })
        .on_demand(Binder::demand(), Binder::start)
        .on_demand(Exchange::demand(), {
            let (store, dispatcher) = (api.store.clone(), api.dispatcher.clone());
            move |root| Slicer::start(root, store.clone(), dispatcher.clone())
        })
        .on_demand(PodScheduler::demand(), {
            let store = api.store.clone();
            move |workspace| PodScheduler::start(workspace, store.clone())
        })
        .start(environment)
        .hosting(guests)
}

struct InProcess(Arc<Api>);

impl Clients for InProcess {
    fn scoped(&self, cluster: ClusterId, view: Arc<Cluster>) -> Box<dyn Client> {
        Box::new(ScopedClient { api: self.0.clone(), cluster, view })
    }
}

pub struct ScopedClient {
    pub api: Arc<Api>,
    pub cluster: ClusterId,
    pub view: Arc<Cluster>,
}

pub fn served(endpoint: Endpoint) -> Served {
    Served { resource: endpoint.kind.stored_as.clone(), namespaced: endpoint.kind.namespaced }
}

impl ScopedClient {
    async fn write(
        &self,
        checks: Vec<Check>,
        plan: impl FnOnce(&mut Attempt) -> Result<Plan, ApiError>,
    ) -> Result<(), ApiError> {
        self.api.write_as_server(self.cluster, checks, plan).await
    }
}

#[async_trait]
impl Client for ScopedClient {
    fn find_kind(&self, api_version: &str, kind: &str) -> Option<Served> {
        self.api.catalog.by_kind(&self.view, api_version, kind).map(served)
    }

    fn find_resource(&self, resource: &Resource) -> Option<Served> {
        self.api.catalog.by_resource(&self.view, resource).map(served)
    }

    fn stored_kind(&self, resource: &Resource) -> Option<Arc<Kind>> {
        self.api.catalog.by_resource(&self.view, resource).map(|endpoint| endpoint.kind)
    }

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
