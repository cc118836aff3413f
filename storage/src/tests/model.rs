//! Random writes, watches, old reads and restarts, against a plain map and a list of events.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

const RESOURCES: [Resource; 2] = [Resource::CONFIG_MAPS, Resource::PODS];

type Place = (ClusterId, Key);
/// Each place's revision and data.
type State = BTreeMap<Place, (Revision, String)>;

#[derive(Default)]
struct Model {
    head: Revision,
    state: State,
    log: Vec<(Revision, Place, Option<String>)>,
}

fn within(scope: &Scope, (cluster, key): &Place) -> bool {
    scope.cluster.is_none_or(|it| it == *cluster)
        && scope.resource.as_ref().is_none_or(|it| *it == key.resource)
}

impl Model {
    fn record(&mut self, place: Place, data: Option<String>) {
        self.head.0 += 1;
        match &data {
            Some(data) => self.state.insert(place.clone(), (self.head, data.clone())),
            None => self.state.remove(&place),
        };
        self.log.push((self.head, place, data));
    }

    fn at(&self, scope: &Scope, revision: Revision) -> State {
        let mut state = State::new();
        for (at, place, data) in
            self.log.iter().filter(|it| it.0 <= revision && within(scope, &it.1))
        {
            match data {
                Some(data) => state.insert(place.clone(), (*at, data.clone())),
                None => state.remove(place),
            };
        }
        state
    }

    fn events(&self, scope: &Scope, after: Revision) -> Vec<Revision> {
        self.log.iter().filter(|it| it.0 > after && within(scope, &it.1)).map(|it| it.0).collect()
    }
}

fn read(state: &Snapshot, scope: &Scope) -> State {
    let objects = state.clusters(None).flat_map(|(_, cluster)| cluster.objects(None));
    let entry = |object: &Arc<Object>| {
        let data = object.value()["data"].as_str().unwrap().to_owned();
        ((object.cluster(), object.key().clone()), (object.revision(), data))
    };
    objects.map(entry).filter(|(place, _)| within(scope, place)).collect()
}

fn any_scope(random: &mut Rng) -> Scope {
    Scope {
        cluster: random.bool().then(|| cluster(random.u8(..3))),
        resource: random.bool().then(|| RESOURCES[random.usize(..2)].clone()),
    }
}

/// Submits writes that all read the same snapshot, so that later ones may be stale.
async fn race(store: &Store, model: &mut Model, random: &mut Rng) {
    let seen = store.snapshot();
    let mut racing = Vec::new();
    for _ in 0..random.usize(1..12) {
        let metadata =
            json!({"name": random.u8(..4).to_string(), "namespace": random.u8(..2).to_string()});
        let data = random.u32(..).to_string();
        let new =
            object_in(cluster(random.u8(..3)), &RESOURCES[random.usize(..2)], metadata, &data);
        let place = (new.cluster(), new.key().clone());
        let old = seen.get(place.0, &place.1);
        let (write, data) = match old {
            None => (Write::Create(new), Some(data)),
            Some(old) if random.bool() => (Write::Update(new, old.revision()), Some(data)),
            Some(old) => (Write::Delete(old.clone()), None),
        };
        // One turn for all keeps them in the order that the model applies them.
        let outcome = store.commit(Transaction::new(cluster(0), vec![write]));
        let is_current = model.state.get(&place).map(|it| it.0) == old.map(|old| old.revision());
        if is_current {
            model.record(place, data);
        }
        racing.push((outcome, is_current.then_some(model.head)));
    }
    for (outcome, expected) in racing {
        assert_eq!(outcome.await.ok().map(|changes| changes[0].revision), expected);
    }
}

fn check_counts(state: &Snapshot, model: &Model) {
    for (id, cluster) in state.clusters(None) {
        for (resource, namespace) in
            RESOURCES.iter().flat_map(|it| ["", "0", "1"].map(|ns| (it, ns)))
        {
            let counted = |(at, key): &&Place| {
                *at == id && key.resource == *resource && ["", &key.namespace].contains(&namespace)
            };
            let expected = model.state.keys().filter(counted).count();
            assert_eq!(cluster.count(resource, namespace) as usize, expected);
            assert_eq!(cluster.list(resource, namespace, None).count(), expected);
        }
    }
}

/// One life of a store. Returns how many reads of the past were answered and refused.
async fn live(store: Store, model: &mut Model, random: &mut Rng) -> [usize; 2] {
    let everything = Scope { cluster: None, resource: None };
    let dispatcher = Dispatcher::subscribe(&store);
    let (mut watches, mut answers) = (Vec::new(), [0, 0]);
    for _ in 0..40 {
        race(&store, model, random).await;
        assert_eq!(read(&store.snapshot(), &everything), model.state);
        check_counts(&store.snapshot(), model);

        let (scope, sink) = (any_scope(random), Arc::new(Recorder::default()));
        let past = Revision(model.head.0 - random.u64(..40));
        let old = store.snapshot_at(&scope, past);
        answers[usize::from(old.is_err())] += 1;
        if let Ok(old) = old {
            assert_eq!(read(&old, &scope), model.at(&scope, past));
        }
        if let Ok(route) = dispatcher.resume(scope.clone(), past, sink.clone()) {
            watches.push((scope, past, sink, route));
        }
    }
    for (scope, after, sink, _) in watches {
        assert_eq!(sink.revisions(), model.events(&scope, after), "{scope:?}");
    }
    answers
}

async fn run(opener: Opener, lives: usize, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let folder = tempfile::tempdir().unwrap();
        let (mut random, mut model) = (Rng::with_seed(seed), Model::default());
        for life in 0..lives {
            let history = HistoryLimits { bytes: 8000, ..Default::default() };
            let store =
                Store::open(opener(folder.path()), StoreOptions { history, ..options() }).unwrap();
            if life == 0 {
                model.head = store.snapshot().revision();
                // Like a LogicalCluster, this keeps the cluster's id from ending.
                for id in (0..3).map(cluster) {
                    let anchor =
                        object_in(id, &Resource::LOGICAL_CLUSTERS, json!({"name": "a"}), "");
                    model.record((id, anchor.key().clone()), Some(String::new()));
                    write(&store, Write::Create(anchor)).await.unwrap();
                }
            }
            let answers = live(store, &mut model, &mut random).await;
            assert!(!answers.contains(&0), "seed {seed} should meet both kept and evicted history");
        }
    }
}

#[tokio::test]
async fn the_memory_store_follows_the_model() {
    run(MEMORY, 1, 0..12).await;
}

#[tokio::test]
async fn the_sled_store_follows_the_model_across_restarts() {
    run(SLED, 3, 100..102).await;
}
