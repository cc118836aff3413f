//! Starts and stops controllers as workspaces come and go.

use std::collections::hash_map::Entry;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use futures_util::FutureExt;
use insula_apis::ClusterId;
use insula_apis::time::Clock;
use insula_storage::{Dispatcher, Key, Route, Snapshot, Store};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;
use tokio_util::task::TaskTracker;

use crate::driver::{Driver, Factory};
use crate::instance::{Drive, Instance};
use crate::review::{Requests, Review};
use crate::{Clients, Controller, Demand, Meters, Workspace};

/// How many turns run at once. Others wait in line, so workspaces take turns.
const WORKERS: usize = 128;
/// The same for controllers whose steps are long, each of which takes a thread.
const SLOW_WORKERS: usize = 4;

/// What the server lends to its controllers.
#[derive(Clone)]
pub struct Environment {
    pub store: Arc<Store>,
    pub dispatcher: Arc<Dispatcher>,
    pub clients: Arc<dyn Clients>,
    pub clock: Arc<dyn Clock>,
    pub meters: Arc<Meters>,
}

pub(crate) struct Shared {
    pub environment: Environment,
    pub workers: Semaphore,
    pub slow_workers: Semaphore,
    pub is_for_guests: bool,
    pub review: Review,
    tasks: TaskTracker,
    /// Tasks are also spawned from the committer's thread.
    handle: Handle,
}

impl Shared {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        self.tasks.spawn_on(task, &self.handle).abort_handle()
    }
}

type Starter = Box<dyn Fn() -> Box<dyn Drive> + Send + Sync>;

#[derive(Default)]
pub struct RuntimeBuilder {
    starters: Vec<Starter>,
    on_demand: Vec<(Demand, Starter)>,
    names: Vec<&'static str>,
    is_for_guests: bool,
}

/// Dropping it stops every controller.
pub struct Runtime {
    fleet: Arc<Fleet>,
    supervisor: AbortHandle,
    _routes: Vec<Route>,
    guests: Option<Box<Runtime>>,
}

/// How many controllers there are, and how many have work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// Workspaces whose controllers have been started.
    pub workspaces: usize,
    /// Instances, in all workspaces.
    pub controllers: usize,
    /// Controllers that are working or waiting for a timer.
    pub busy: usize,
}

#[derive(Default)]
struct Running {
    always: HashMap<ClusterId, Box<[Arc<Instance>]>>,
    /// By cluster, and position among the controllers that run on demand.
    on_demand: HashMap<(ClusterId, usize), Arc<Instance>>,
}

struct Fleet {
    shared: Arc<Shared>,
    controllers: RuntimeBuilder,
    /// `None` once the runtime has stopped.
    running: Mutex<Option<Running>>,
}

fn starter<C: Controller>(factory: impl Fn(&Workspace) -> C + Send + Sync + 'static) -> Starter {
    let factory: Factory<C> = Arc::new(factory);
    Box::new(move || Box::new(Driver::new(factory.clone())))
}

impl RuntimeBuilder {
    /// Adds a controller. `factory` is called for each workspace, and opens its informers.
    pub fn with<C: Controller>(
        mut self,
        factory: impl Fn(&Workspace) -> C + Send + Sync + 'static,
    ) -> Self {
        self.starters.push(starter(factory));
        self.names.push(C::NAME);
        self
    }

    /// Adds a controller that a workspace has only while `demand` holds there.
    pub fn on_demand<C: Controller>(
        mut self,
        demand: Demand,
        factory: impl Fn(&Workspace) -> C + Send + Sync + 'static,
    ) -> Self {
        self.on_demand.push((demand, starter(factory)));
        self.names.push(C::NAME);
        self
    }

    /// Starts on the current tokio runtime, with the workspaces that already exist.
    pub fn start(self, environment: Environment) -> Runtime {
        self.names.iter().for_each(|name| drop(environment.meters.of(name)));
        let (review, requests) = Review::new();
        let demands = self.on_demand.iter().map(|(demand, _)| demand);
        let routes = review.follow(&environment.dispatcher, demands);
        let state = environment.store.snapshot();
        let line =
            |most| Semaphore::new(if self.is_for_guests { Semaphore::MAX_PERMITS } else { most });
        let shared = Arc::new(Shared {
            environment,
            workers: line(WORKERS),
            slow_workers: line(SLOW_WORKERS),
            is_for_guests: self.is_for_guests,
            review,
            tasks: TaskTracker::new(),
            handle: Handle::current(),
        });
        let running = Mutex::new(Some(Running::default()));
        let fleet = Arc::new(Fleet { shared, controllers: self, running });
        let supervisor = tokio::spawn(fleet.clone().supervise(state, requests));
        Runtime { fleet, supervisor: supervisor.abort_handle(), _routes: routes, guests: None }
    }
}

impl Fleet {
    /// Adjusts the clusters of `state`, and then each one that is requested.
    async fn supervise(self: Arc<Self>, state: Arc<Snapshot>, mut requests: Requests) {
        let adjusting = async {
            for (id, _) in state.clusters(None) {
                self.adjust(id);
                // Letting each finish keeps a restart from holding a task for every workspace.
                tokio::task::yield_now().await;
            }
            drop(state);
            while let Some(id) = requests.recv().await {
                self.adjust(id);
            }
        };
        if AssertUnwindSafe(adjusting).catch_unwind().await.is_err() {
            tracing::error!("after a panic, new workspaces get no controllers; restart the server");
            self.shared.environment.meters.has_crashed.store(true, Relaxed);
        }
    }

    /// Gives a cluster the controllers that it needs now, and no others.
    fn adjust(&self, id: ClusterId) {
        if self.shared.is_for_guests && id.is_system() {
            return;
        }
        let state = self.shared.environment.store.snapshot();
        let view = state.cluster(id).filter(|view| view.get(&Key::LOGICAL_CLUSTER).is_some());
        let start = |starter: &Starter| Instance::start(id, self.shared.clone(), starter());
        let mut unneeded = Vec::new();
        if let Some(Running { always, on_demand }) = &mut *self.running.lock() {
            let starters = &self.controllers.starters;
            if view.is_some() && !(self.shared.is_for_guests && starters.is_empty()) {
                always.entry(id).or_insert_with(|| starters.iter().map(start).collect());
            } else {
                unneeded.extend(always.remove(&id).into_iter().flatten());
            }
            for (position, (demand, starter)) in self.controllers.on_demand.iter().enumerate() {
                let lasts = demand.is_lasting && on_demand.contains_key(&(id, position));
                if !view.is_some_and(|view| lasts || demand.holds(view)) {
                    unneeded.extend(on_demand.remove(&(id, position)));
                } else if let Entry::Vacant(place) = on_demand.entry((id, position)) {
                    place.insert(start(starter));
                }
            }
        }
        unneeded.iter().for_each(|instance| instance.stop());
    }
}

impl Runtime {
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    /// For an embedder's controllers, which may wait or block for as long as they like: no turn
    /// waits in line behind another, and each step leaves the threads that serve requests.
    pub fn for_guests() -> RuntimeBuilder {
        RuntimeBuilder { is_for_guests: true, ..RuntimeBuilder::default() }
    }

    /// Counts and stops `guests` together with this one.
    pub fn hosting(mut self, guests: Option<Self>) -> Self {
        self.guests = guests.map(Box::new);
        self
    }

    pub fn activity(&self) -> Activity {
        let sizes = |running: &Running| (running.always.len(), running.on_demand.len());
        let (workspaces, on_demand) = self.fleet.running.lock().as_ref().map_or((0, 0), sizes);
        let controllers = workspaces * self.fleet.controllers.starters.len() + on_demand;
        let guests = self.guests.as_ref().map(|guests| guests.activity()).unwrap_or_default();
        let busy = self.fleet.shared.tasks.len() + guests.busy;
        Activity { workspaces, controllers: controllers + guests.controllers, busy }
    }

    /// Stops every controller and waits until none is running.
    pub async fn stop(self) {
        let runtimes = [Some(&self), self.guests.as_deref()].into_iter().flatten();
        let trackers: Vec<_> = runtimes.map(|it| it.fleet.shared.tasks.clone()).collect();
        drop(self);
        for tasks in trackers {
            tasks.close();
            tasks.wait().await;
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.supervisor.abort();
        let Running { always, on_demand } = self.fleet.running.lock().take().unwrap_or_default();
        always.values().flatten().chain(on_demand.values()).for_each(|instance| instance.stop());
    }
}
