use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use insula_apis::deletion::Deletion;
use insula_apis::{ApiError, ClusterId, Kind, Resource};
use insula_storage::backend::Memory;
use insula_storage::{
    Check, Cluster, Dispatcher, Key, Object, Store, StoreOptions, Transaction, Write,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::*;

/// These tests write to the store directly, and their controllers only take notes.
struct NoApi;

impl Clients for NoApi {
    fn scoped(&self, _: ClusterId, _: Arc<Cluster>) -> Box<dyn Client> {
        Box::new(Self)
    }
}

type Outcome = Result<(), ApiError>;

impl Kinds for NoApi {
    fn find_kind(&self, _: &str, _: &str) -> Option<Served> {
        None
    }
    fn find_resource(&self, _: &Resource) -> Option<Served> {
        None
    }
    fn stored_kind(&self, _: &Resource) -> Option<Arc<Kind>> {
        None
    }
}

#[async_trait]
impl Client for NoApi {
    async fn create(&self, _: Value) -> Outcome {
        Err(ApiError::internal("no API"))
    }
    async fn update(&self, _: &Arc<Object>, _: &str, _: Value, _: Vec<Check>) -> Outcome {
        Err(ApiError::internal("no API"))
    }
    async fn edit(&self, _: &Arc<Object>, _: MetadataEdit, _: Vec<Check>) -> Outcome {
        Err(ApiError::internal("no API"))
    }
    async fn delete(&self, _: &Arc<Object>, _: Deletion, _: Vec<Check>) -> Outcome {
        Err(ApiError::internal("no API"))
    }
}

#[derive(Default)]
struct Notes {
    observed: Mutex<Vec<(ClusterId, String)>>,
    reconciled: Mutex<Vec<(ClusterId, String)>>,
}

/// Notes each ConfigMap. Some names make it misbehave.
struct Scribe {
    informer: Option<Informer>,
    notes: Arc<Notes>,
}

fn note(notes: &Mutex<Vec<(ClusterId, String)>>, workspace: &Workspace, name: &str) -> usize {
    let mut notes = notes.lock();
    notes.push((workspace.id(), name.into()));
    notes.iter().filter(|(_, noted)| noted == name).count()
}

impl Controller for Scribe {
    type Key = String;
    const NAME: &str = "scribe";

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<String>) {
        let name = event.object().key().name.as_str();
        match (name, note(&self.notes.observed, workspace, name)) {
            ("panic-when-observed", 1) => panic!("as the test asks"),
            ("close-the-informer", _) => self.informer = None,
            _ => queue.add(name.into()),
        }
    }

    async fn reconcile(&self, name: &String, workspace: &Workspace) -> Result<Next, ApiError> {
        match (name.as_str(), note(&self.notes.reconciled, workspace, name)) {
            ("flaky", 1) => panic!("as the test asks"),
            ("flaky", 2) => Err(ApiError::internal("as the test asks")),
            ("hang", _) => std::future::pending().await,
            _ => Ok(Next::Never),
        }
    }
}

struct Bench {
    store: Arc<Store>,
    dispatcher: Arc<Dispatcher>,
    meters: Arc<crate::Meters>,
    notes: Arc<Notes>,
}

fn cluster(number: usize) -> ClusterId {
    ClusterId::generate(number as u128)
}

async fn eventually(what: &str, condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), wait)
        .await
        .unwrap_or_else(|_| panic!("never: {what}"));
}

impl Bench {
    fn new() -> Self {
        let options = StoreOptions {
            clock: Arc::new(SystemClock),
            guards: vec![],
            recurs: |_| false,
            history: Default::default(),
        };
        let store = Arc::new(Store::open(Box::new(Memory), options).unwrap());
        Self {
            dispatcher: Dispatcher::subscribe(&store),
            store,
            meters: Arc::default(),
            notes: Arc::default(),
        }
    }

    fn scribe(&self) -> impl Fn(&Workspace) -> Scribe + use<> {
        let notes = self.notes.clone();
        move |workspace| Scribe {
            informer: Some(workspace.inform(Selection::of(Resource::CONFIG_MAPS))),
            notes: notes.clone(),
        }
    }

    fn run(&self) -> Runtime {
        self.start(Runtime::builder().with(self.scribe()))
    }

    fn start(&self, controllers: RuntimeBuilder) -> Runtime {
        controllers.start(Environment {
            store: self.store.clone(),
            dispatcher: self.dispatcher.clone(),
            clients: Arc::new(NoApi),
            meters: self.meters.clone(),
            clock: Arc::new(SystemClock),
        })
    }

    async fn create(&self, id: ClusterId, resource: Resource, name: &str) {
        let object = Object::new(id, &resource, &json!({"metadata": {"name": name}})).unwrap();
        self.store.commit(Transaction::new(id, vec![Write::Create(object)])).await.unwrap();
    }

    async fn config_map(&self, number: usize, name: &str) {
        self.create(cluster(number), Resource::CONFIG_MAPS, name).await;
    }

    async fn add_workspaces(&self, numbers: std::ops::Range<usize>) {
        for number in numbers {
            self.create(cluster(number), Resource::LOGICAL_CLUSTERS, "cluster").await;
        }
    }

    async fn delete(&self, number: usize, only: Option<&Key>) {
        let state = self.store.snapshot();
        let objects = state.cluster(cluster(number)).unwrap().objects(None);
        let doomed = objects.filter(|object| only.is_none_or(|key| key == object.key()));
        let writes = doomed.cloned().map(Write::Delete).collect();
        self.store.commit(Transaction::new(cluster(number), writes)).await.unwrap();
    }

    /// Waits until that many workspaces have an informer and an idle controller.
    async fn settled(&self, runtime: &Runtime, workspaces: usize) {
        let idle = Activity { workspaces, controllers: workspaces, busy: 0 };
        // One more route tells the runtime about workspaces.
        let is_settled =
            || runtime.activity() == idle && self.dispatcher.routes() == workspaces + 1;
        eventually("the controllers are idle", is_settled).await;
    }

    fn observed(&self) -> Vec<(ClusterId, String)> {
        self.notes.observed.lock().clone()
    }

    async fn reconciled(&self, name: &str, times: usize) {
        let count = || self.notes.reconciled.lock().iter().filter(|(_, it)| it == name).count();
        eventually(name, || count() == times).await;
    }
}

#[tokio::test]
async fn a_thousand_workspaces_share_one_subscription_and_an_event_wakes_only_its_own() {
    let bench = Bench::new();
    let runtime = bench.run();
    bench.add_workspaces(0..1000).await;
    bench.settled(&runtime, 1000).await;
    assert_eq!(bench.store.subscriptions(), 1);

    bench.config_map(7, "hang").await;
    bench.reconciled("hang", 1).await;
    assert_eq!(bench.observed(), [(cluster(7), "hang".into())]);
    assert_eq!(runtime.activity().busy, 1);
}

#[tokio::test]
async fn a_stopped_workspace_gets_nothing_and_its_work_is_cancelled() {
    let bench = Bench::new();
    let runtime = bench.run();
    bench.add_workspaces(0..2).await;
    bench.config_map(0, "hang").await;
    bench.reconciled("hang", 1).await;
    bench.delete(0, Some(&Key::LOGICAL_CLUSTER)).await;
    bench.settled(&runtime, 1).await;

    bench.config_map(0, "late").await;
    bench.config_map(1, "marker").await;
    bench.reconciled("marker", 1).await;
    assert_eq!(bench.observed(), [(cluster(0), "hang".into()), (cluster(1), "marker".into())]);
}

#[tokio::test]
async fn a_controller_on_demand_runs_from_the_first_object_to_the_last() {
    let bench = Bench::new();
    bench.add_workspaces(0..3).await;
    bench.config_map(0, "early").await;
    let demand = Demand::of([Resource::CONFIG_MAPS]);
    let runtime = bench.start(Runtime::builder().on_demand(demand, bench.scribe()));
    let are_running = |controllers| {
        let idle = Activity { workspaces: 3, controllers, busy: 0 };
        runtime.activity() == idle && bench.dispatcher.routes() == controllers + 2
    };
    bench.config_map(1, "late").await;
    bench.reconciled("early", 1).await;
    bench.reconciled("late", 1).await;
    eventually("two workspaces have one", || are_running(2)).await;

    bench.delete(0, Some(&Key::new(&Resource::CONFIG_MAPS, "", "early"))).await;
    eventually("one workspace has one", || are_running(1)).await;
}

#[tokio::test]
async fn dropping_an_informer_unregisters_it() {
    let bench = Bench::new();
    let runtime = bench.run();
    bench.add_workspaces(0..1).await;
    bench.settled(&runtime, 1).await;
    bench.config_map(0, "close-the-informer").await;
    eventually("only the runtime's route is left", || bench.dispatcher.routes() == 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_missed_or_repeated_between_the_list_and_the_events() {
    let bench = Bench::new();
    bench.add_workspaces(0..1).await;
    // More than one turn lists, while writes go on.
    let (mut runtime, mut names) = (None, Vec::new());
    for number in 0..6000 {
        if number == 5000 {
            runtime = Some(bench.run());
        }
        names.push(format!("{number:04}"));
        bench.config_map(0, &names[number]).await;
    }
    bench.settled(&runtime.unwrap(), 1).await;
    assert!(bench.observed().into_iter().map(|(_, name)| name).eq(names));
}

#[tokio::test(flavor = "multi_thread")]
async fn churn_returns_every_count_to_its_baseline() {
    let bench = Bench::new();
    let runtime = bench.run();
    bench.add_workspaces(0..1).await;
    bench.settled(&runtime, 1).await;
    let counts = || (bench.store.snapshot().census(), bench.store.clusters_in_history());
    let baseline = counts();
    for number in 1..500 {
        bench.add_workspaces(number..number + 1).await;
        bench.config_map(number, "a").await;
        bench.delete(number, None).await;
    }
    bench.settled(&runtime, 1).await;
    assert_eq!(counts(), baseline);
    // The test, the factory and the one live controller.
    eventually("stopped controllers are freed", || Arc::strong_count(&bench.notes) == 3).await;

    runtime.stop().await;
    assert_eq!(bench.dispatcher.routes(), 0);
}

#[tokio::test]
async fn failures_and_panics_are_retried_and_stop_nobody_else() {
    let bench = Bench::new();
    let runtime = bench.run();
    bench.add_workspaces(0..3).await;
    for (number, name) in ["flaky", "panic-when-observed", "fine"].into_iter().enumerate() {
        bench.config_map(number, name).await;
    }
    bench.reconciled("flaky", 3).await;
    bench.reconciled("panic-when-observed", 1).await;
    bench.reconciled("fine", 1).await;
    bench.settled(&runtime, 3).await;
    let meter = bench.meters.of(Scribe::NAME);
    let counts = [&meter.reconciliations, &meter.failures, &meter.queued];
    assert_eq!(counts.map(|it| it.load(Relaxed)), [5, 3, 0]);
}

#[tokio::test]
async fn a_key_counts_as_queued_until_its_controller_is_done_or_stopped() {
    let bench = Bench::new();
    let runtime = bench.run();
    bench.add_workspaces(0..2).await;
    bench.config_map(0, "hang").await;
    bench.config_map(1, "hang").await;
    bench.reconciled("hang", 2).await;
    let queued = || bench.meters.of(Scribe::NAME).queued.load(Relaxed);
    assert_eq!(queued(), 2);
    runtime.stop().await;
    eventually("the queues are gone", || queued() == 0).await;
}
