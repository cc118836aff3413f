//! Starts and stops controllers as workspaces come and go.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::time::Clock;
use insula_apis::{ClusterId, Resource};
use insula_storage::{Change, Dispatcher, Key, Route, Scope, Sink, Store};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::AbortHandle;
use tokio_util::task::TaskTracker;

use crate::driver::{Driver, Factory};
use crate::instance::{Drive, Instance};
use crate::{Clients, Controller, Demand, Workspace};

/// How many turns run at once. Others wait in line, so workspaces take turns.
const WORKERS: usize = 128;
/// The same for controllers whose steps are long, each of which takes a thread.
const SLOW_WORKERS: usize = 4;

pub struct Environment {
    pub store: Arc<Store>,
    pub dispatcher: Arc<Dispatcher>,
    pub clients: Arc<dyn Clients>,
    pub clock: Arc<dyn Clock>,
}

pub(crate) struct Shared {
    pub environment: Environment,
    pub workers: Semaphore,
    pub slow_workers: Semaphore,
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
}

/// Dropping it stops every controller.
pub struct Runtime {
    fleet: Arc<Fleet>,
    supervisor: AbortHandle,
    _routes: Vec<Route>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    pub workspaces: usize,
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

/// Passes on the clusters that may need other controllers than they have.
#[derive(Clone)]
pub(crate) struct Review(mpsc::UnboundedSender<ClusterId>);

impl Review {
    pub fn request(&self, id: ClusterId) {
        // Nobody listens once the runtime has stopped.
        let _ = self.0.send(id);
    }
}

impl Sink for Review {
    fn deliver(&self, changes: &[Arc<Change>]) {
        // Changes that are delivered together share their cluster.
        if let Some(change) = changes.iter().find(|it| it.before.is_some() != it.after.is_some()) {
            self.request(change.object().cluster());
        }
    }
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
        self
    }

    /// Adds a controller that a workspace has only while `demand` holds there.
    pub fn on_demand<C: Controller>(
        mut self,
        demand: Demand,
        factory: impl Fn(&Workspace) -> C + Send + Sync + 'static,
    ) -> Self {
        self.on_demand.push((demand, starter(factory)));
        self
    }

    /// Starts on the current tokio runtime, with the workspaces that already exist.
    pub fn start(self, environment: Environment) -> Runtime {
        let (sender, mut requests) = mpsc::unbounded_channel();
        let review = Review(sender);
        let demanding = self.on_demand.iter().flat_map(|(demand, _)| demand.resources.clone());
        let resources: BTreeSet<_> = demanding.chain([Resource::LOGICAL_CLUSTERS]).collect();
        let route = |resource| {
            let scope = Scope { cluster: None, resource: Some(resource) };
            let watch = environment.dispatcher.watch(scope, Arc::new(review.clone()));
            watch.expect("a watch of all clusters from now on cannot fail").1
        };
        let routes = resources.into_iter().map(route).collect();
        let state = environment.store.snapshot();
        let (workers, tasks, handle) =
            (Semaphore::new(WORKERS), TaskTracker::new(), Handle::current());
        let shared = Arc::new(Shared {
            environment,
            workers,
            slow_workers: Semaphore::new(SLOW_WORKERS),
            review,
            tasks,
            handle,
        });
        let running = Mutex::new(Some(Running::default()));
        let fleet = Arc::new(Fleet { shared, controllers: self, running });

        let supervised = fleet.clone();
        let supervisor = fleet.shared.handle.spawn(async move {
            for (id, _) in state.clusters(None) {
                supervised.adjust(id);
                // Letting each finish keeps a restart from holding a task for every workspace.
                tokio::task::yield_now().await;
            }
            drop(state);
            while let Some(id) = requests.recv().await {
                supervised.adjust(id);
            }
        });
        Runtime { fleet, supervisor: supervisor.abort_handle(), _routes: routes }
    }
}

impl Fleet {
    /// Gives a cluster the controllers that it needs now, and no others.
    fn adjust(&self, id: ClusterId) {
        let state = self.shared.environment.store.snapshot();
        let view = state.cluster(id).filter(|view| view.get(&Key::LOGICAL_CLUSTER).is_some());
        let start = |starter: &Starter| Instance::start(id, self.shared.clone(), starter());
        let mut unneeded = Vec::new();
        if let Some(Running { always, on_demand }) = &mut *self.running.lock() {
            if view.is_some() {
                let starters = &self.controllers.starters;
                always.entry(id).or_insert_with(|| starters.iter().map(start).collect());
            } else {
                unneeded.extend(always.remove(&id).into_iter().flatten());
            }
            for (position, (demand, starter)) in self.controllers.on_demand.iter().enumerate() {
                if !view.is_some_and(|view| demand.holds(view)) {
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

    pub fn activity(&self) -> Activity {
        let sizes = |running: &Running| (running.always.len(), running.on_demand.len());
        let (workspaces, on_demand) = self.fleet.running.lock().as_ref().map_or((0, 0), sizes);
        let controllers = workspaces * self.fleet.controllers.starters.len() + on_demand;
        Activity { workspaces, controllers, busy: self.fleet.shared.tasks.len() }
    }

    /// Stops every controller and waits until none is running.
    pub async fn stop(self) {
        let tasks = self.fleet.shared.tasks.clone();
        drop(self);
        tasks.close();
        tasks.wait().await;
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.supervisor.abort();
        let Running { always, on_demand } = self.fleet.running.lock().take().unwrap_or_default();
        always.values().flatten().chain(on_demand.values()).for_each(|instance| instance.stop());
    }
}
