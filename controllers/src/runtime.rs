//! Starts and stops controllers as workspaces come and go.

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
use crate::{Clients, Controller, Workspace};

/// How many turns run at once. Others wait in line, so workspaces take turns.
const WORKERS: usize = 128;

pub struct Environment {
    pub store: Arc<Store>,
    pub dispatcher: Arc<Dispatcher>,
    pub clients: Arc<dyn Clients>,
    pub clock: Arc<dyn Clock>,
}

pub(crate) struct Shared {
    pub environment: Environment,
    pub workers: Semaphore,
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
}

/// Dropping it stops every controller.
pub struct Runtime {
    fleet: Arc<Fleet>,
    supervisor: AbortHandle,
    _workspaces: Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    pub workspaces: usize,
    pub controllers: usize,
    /// Controllers that are working or waiting for a timer.
    pub busy: usize,
}

type Running = HashMap<ClusterId, Box<[Arc<Instance>]>>;

struct Fleet {
    shared: Arc<Shared>,
    starters: Vec<Starter>,
    /// `None` once the runtime has stopped.
    running: Mutex<Option<Running>>,
}

/// Passes on which clusters appeared and went.
struct Arrivals(mpsc::UnboundedSender<(ClusterId, bool)>);

impl Sink for Arrivals {
    fn deliver(&self, changes: &[Arc<Change>]) {
        for change in changes.iter().filter(|it| it.before.is_some() != it.after.is_some()) {
            // Nobody listens once the runtime has stopped.
            let _ = self.0.send((change.object().cluster(), change.after.is_some()));
        }
    }
}

impl RuntimeBuilder {
    /// Adds a controller. `factory` is called for each workspace, and opens its informers.
    pub fn with<C: Controller>(
        mut self,
        factory: impl Fn(&Workspace) -> C + Send + Sync + 'static,
    ) -> Self {
        let factory: Factory<C> = Arc::new(factory);
        self.starters.push(Box::new(move || Box::new(Driver::new(factory.clone()))));
        self
    }

    /// Starts on the current tokio runtime, with the workspaces that already exist.
    pub fn start(self, environment: Environment) -> Runtime {
        let (sender, mut arrivals) = mpsc::unbounded_channel();
        let scope = Scope { cluster: None, resource: Some(Resource::LOGICAL_CLUSTERS) };
        let watch = environment.dispatcher.watch(scope, Arc::new(Arrivals(sender)));
        let (state, route) = watch.expect("a watch of all clusters from now on cannot fail");
        let (workers, tasks, handle) =
            (Semaphore::new(WORKERS), TaskTracker::new(), Handle::current());
        let shared = Arc::new(Shared { environment, workers, tasks, handle });
        let running = Mutex::new(Some(Running::default()));
        let fleet = Arc::new(Fleet { shared, starters: self.starters, running });

        let supervised = fleet.clone();
        let supervisor = fleet.shared.handle.spawn(async move {
            for (id, cluster) in state.clusters(None) {
                if cluster.get(&Key::LOGICAL_CLUSTER).is_some() {
                    supervised.start(id);
                    // Letting each finish keeps a restart from holding a task for every workspace.
                    tokio::task::yield_now().await;
                }
            }
            drop(state);
            while let Some((id, exists)) = arrivals.recv().await {
                if exists { supervised.start(id) } else { supervised.stop(id) }
            }
        });
        Runtime { fleet, supervisor: supervisor.abort_handle(), _workspaces: route }
    }
}

impl Fleet {
    fn start(&self, id: ClusterId) {
        if let Some(running) = &mut *self.running.lock() {
            let start = |starter: &Starter| Instance::start(id, self.shared.clone(), starter());
            running.insert(id, self.starters.iter().map(start).collect());
        }
    }

    fn stop(&self, id: ClusterId) {
        let instances = self.running.lock().as_mut().and_then(|running| running.remove(&id));
        instances.iter().flatten().for_each(|instance| instance.stop());
    }
}

impl Runtime {
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    pub fn activity(&self) -> Activity {
        let workspaces = self.fleet.running.lock().as_ref().map_or(0, Running::len);
        let controllers = workspaces * self.fleet.starters.len();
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
        let running = self.fleet.running.lock().take();
        running.iter().flat_map(Running::values).flatten().for_each(|instance| instance.stop());
    }
}
