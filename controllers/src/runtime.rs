//! Starts and stops controllers as workspaces come and go.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::panic::{AssertUnwindSafe, catch_unwind};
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

use crate::demand::Concern;
use crate::driver::{Driver, Factory};
use crate::informer::defines_kinds;
use crate::instance::{Drive, Instance};
use crate::{Clients, Controller, Demand, Workspace};

/// How many turns run at once. Others wait in line, so workspaces take turns.
const WORKERS: usize = 128;
/// The same for controllers whose steps are long, each of which takes a thread.
const SLOW_WORKERS: usize = 4;

#[derive(Clone)]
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

/// Asks for reviews on behalf of a [`Demand::when`].
struct Lookout(Review, Concern);

impl Sink for Lookout {
    fn deliver(&self, changes: &[Arc<Change>]) {
        let Some(object) = changes.first().map(|change| change.object()) else { return };
        let resource = &object.key().resource;
        if defines_kinds(resource) {
            self.0.request(object.cluster());
        } else if catch_unwind(AssertUnwindSafe(|| self.1(resource))).unwrap_or(true) {
            self.0.deliver(changes);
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
        let route = |resource, sink: Arc<dyn Sink>| {
            let watch = environment.dispatcher.watch(Scope { cluster: None, resource }, sink);
            watch.expect("a watch of all clusters from now on cannot fail").1
        };
        let named = resources.into_iter().map(|it| route(Some(it), Arc::new(review.clone())));
        let concerns = self.on_demand.iter().filter_map(|(demand, _)| demand.concern.clone());
        let others = concerns.map(|it| route(None, Arc::new(Lookout(review.clone(), it))));
        let routes = named.chain(others).collect();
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
        Runtime { fleet, supervisor: supervisor.abort_handle(), _routes: routes, guests: None }
    }
}

impl Fleet {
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
