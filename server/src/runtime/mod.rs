//! Controllers of your own, run inside the server: one instance for each workspace.
//!
//! A [`Reconciler`] calls a function for each object of a kind, as kube-rs's `Controller` does.
//!
//! ```
//! use insula::k8s_openapi::api::core::v1::{ConfigMap, Secret};
//! use insula::kube::api::{ObjectMeta, Patch, PatchParams};
//! use insula::kube::{self, Api, Resource, ResourceExt};
//! use insula::runtime::{Context, Next, Reconciler};
//!
//! async fn give_a_secret(map: ConfigMap, context: Context) -> kube::Result<Next> {
//!     let owner_references = map.controller_owner_ref(&()).map(|owner| vec![owner]);
//!     let metadata = ObjectMeta { owner_references, ..Default::default() };
//!     let secret = Patch::Apply(Secret { metadata, ..Default::default() });
//!     let secrets = Api::<Secret>::namespaced(context.client(), &map.namespace().unwrap());
//!     secrets.patch(&map.name_any(), &PatchParams::apply("secrets"), &secret).await?;
//!     Ok(Next::Never)
//! }
//!
//! let secrets = Reconciler::<ConfigMap>::new("secrets").owns::<Secret>();
//! let builder = insula::Server::builder().reconciler(secrets, give_a_secret);
//! ```
//!
//! [`Reconciler::duck`] asks for a shape rather than a kind. Both are built on [`Controller`], the
//! trait of the server's own controllers, which you can implement too, with [`Watcher`]s for typed
//! objects.
//!
//! Their writes are admitted, charged to quotas and audited like any client's. One that fails,
//! panics or takes long holds up no other workspace, and none of the server's own controllers.

mod context;
mod duck;
mod guest;
mod reconciler;
mod source;
mod supervisor;
mod watcher;

use std::fmt::Display;
use std::sync::Arc;

pub use insula_apis::deletion::{Deletion, Propagation};
pub use insula_apis::{ApiError, ClusterId, Reason, Resource};
pub use insula_controllers::{
    Client, Controller, Demand, Event, Informer, Kinds, MetadataEdit, Next, Queue, Selection,
    Served, Work, Workspace,
};
use insula_controllers::{Environment, Runtime, RuntimeBuilder};
pub use insula_duck::{edit as edit_shape, read as read_shape, shapes};
pub use insula_storage::{Cluster, Key, Object};

pub use self::context::Context;
pub use self::duck::Duck;
pub use self::reconciler::Reconciler;
pub use self::watcher::{Name, Watcher};
use crate::client::clients;
use crate::verbs::Api;
use crate::{Builder, StartError};

type Registration = Box<dyn Fn(RuntimeBuilder, &Arc<Api>) -> RuntimeBuilder + Send + Sync>;

/// The host's controllers. A replica starts them each time that it comes to lead.
#[derive(Default)]
pub(crate) struct Guests {
    registrations: Vec<Registration>,
    mistake: Option<String>,
}

impl Guests {
    pub fn check(&self) -> Result<(), StartError> {
        self.mistake.clone().map_or(Ok(()), |why| Err(StartError::Reconciler(why)))
    }

    pub fn start(&self, api: &Arc<Api>, own: &Environment) -> Option<Runtime> {
        (!self.registrations.is_empty()).then(|| {
            let all = self.registrations.iter().fold(Runtime::for_guests(), |it, add| add(it, api));
            all.start(Environment { clients: clients::<guest::AsGuest>(api), ..own.clone() })
        })
    }
}

impl Builder {
    fn guest(
        mut self,
        add: impl Fn(RuntimeBuilder, &Arc<Api>) -> RuntimeBuilder + Send + Sync + 'static,
    ) -> Self {
        self.plugins.controllers.registrations.push(Box::new(add));
        self
    }

    /// Runs a controller in every workspace. `factory` is called for each, and opens its informers.
    pub fn controller<C: Controller>(
        self,
        factory: impl Fn(&Workspace) -> C + Send + Sync + 'static,
    ) -> Self {
        let factory = Arc::new(factory);
        self.guest(move |runtime, _| {
            let factory = factory.clone();
            runtime.with(move |workspace| factory(workspace))
        })
    }

    /// Runs a controller only where `demand` holds. Elsewhere it takes no memory.
    pub fn controller_on_demand<C: Controller>(
        self,
        demand: Demand,
        factory: impl Fn(&Workspace) -> C + Send + Sync + 'static,
    ) -> Self {
        let factory = Arc::new(factory);
        self.guest(move |runtime, _| {
            let factory = factory.clone();
            runtime.on_demand(demand.clone(), move |workspace| factory(workspace))
        })
    }

    /// Calls `reconcile` for each of a reconciler's objects, in every workspace. An error or a panic
    /// is logged and retried with backoff.
    pub fn reconciler<K: Send + 'static, F, E: Display>(
        self,
        reconciler: Reconciler<K>,
        reconcile: impl Fn(K, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Next, E>> + Send + 'static,
    {
        let reconcile = Arc::new(reconcile);
        self.reconciler_with(reconciler, move |_, _| {
            let reconcile = reconcile.clone();
            move |object, context| reconcile(object, context)
        })
    }

    /// Like [`Builder::reconciler`], with a function of its own for each workspace and kind.
    /// `factory` makes it, and it is dropped when the workspace, the kind or the kind's label goes.
    pub fn reconciler_with<K: Send + 'static, R, F, E: Display>(
        mut self,
        reconciler: Reconciler<K>,
        factory: impl Fn(&kube::api::ApiResource, &Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Fn(K, Context) -> F + Send + Sync + 'static,
        F: Future<Output = Result<Next, E>> + Send + 'static,
    {
        if let Some(why) = reconciler.mistake() {
            self.plugins.controllers.mistake = Some(why);
        }
        let plan = Arc::new(supervisor::Plan::new(reconciler, factory));
        self.guest(move |runtime, api| {
            let (demand, plan) = (plan.reconciler.kinds.demand(api), plan.clone());
            runtime
                .on_demand(demand, move |workspace| supervisor::Supervisor::start(&plan, workspace))
        })
    }
}
