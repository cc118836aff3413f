//! Starts each workspace's controllers.

use std::sync::Arc;

use insula_access_controller::{Aggregation, TokenSecrets};
use insula_apis::{ClusterId, Resource};
use insula_controllers::{Demand, Environment, Runtime};
use insula_crd_controller::Definitions;
use insula_expiry::Expiry;
use insula_exports::Exchange;
use insula_gc::Collector;
use insula_namespace_controller::Namespaces;
use insula_placement::{PodScheduler, Slicer};
use insula_quota::QuotaController;
use insula_retention::Pruner;
use insula_runqueue::Usher;
use insula_runs::Keeper;
use insula_sink::Binder;
use insula_storage::Key;
use insula_workspace_controller::Workspaces;

use crate::client::{AsServer, clients};
use crate::tenancy::DefaultBindings;
use crate::verbs::Api;

pub fn start(api: &Arc<Api>) -> Runtime {
    let (root_ca, collected) = (api.root_ca.clone(), api.meters.collected.clone());
    let (issuer, bundle) = (api.tokens.clone(), api.root_ca.clone());
    let environment = Environment {
        store: api.store.clone(),
        dispatcher: api.dispatcher.clone(),
        clients: clients::<AsServer>(api),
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
        .on_demand(only_in_root(), {
            let (store, dispatcher) = (api.store.clone(), api.dispatcher.clone());
            move |root| Exchange::start(root, store.clone(), &dispatcher)
        })
        .on_demand(only_in_root(), {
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
        .on_demand(only_in_root(), {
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

/// For a controller that looks across all workspaces.
fn only_in_root() -> Demand {
    Demand::of([]).or_while(|view| {
        view.get(&Key::LOGICAL_CLUSTER).is_some_and(|it| it.cluster() == ClusterId::ROOT)
    })
}
