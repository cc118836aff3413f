//! The totals of subtrees, against a recount.

use insula_apis::ApiError;

use super::*;

const CLUSTERS: u8 = 12;

/// Cluster `n` lies below cluster `n / 2`, and each object is charged the length of its data.
struct Halves;

impl Guard for Halves {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        let number = (0..CLUSTERS).find(|it| cluster(*it) == object.cluster()).unwrap();
        if *object.key() == Key::LOGICAL_CLUSTER && number > 0 {
            entries.place = Some(Place { parent: cluster(number / 2), name: "child".into() });
        }
        entries.charges.push(("length".into(), length(object)));
    }

    /// Refusals have to leave no trace either.
    fn review(&self, _: &Snapshot, changes: &[Arc<Change>], _: Intent) -> Result<(), ApiError> {
        let is_refused =
            changes.iter().any(|it| it.after.as_deref().is_some_and(|it| length(it) == 7));
        if is_refused { Err(ApiError::bad_request("unlucky")) } else { Ok(()) }
    }
}

fn length(object: &Object) -> i128 {
    object.value()["data"].as_str().unwrap().len() as i128
}

fn recount(state: &Snapshot, top: u8) -> Vec<Arc<Object>> {
    let is_linked = |n: &u8| *n != 0 && state.get(cluster(*n), &Key::LOGICAL_CLUSTER).is_some();
    let children = [2 * top, 2 * top + 1].into_iter().filter(is_linked);
    let own = state.cluster(cluster(top)).into_iter().flat_map(|it| it.objects(None)).cloned();
    own.chain(children.flat_map(|child| recount(state, child))).collect()
}

fn random_write(random: &mut fastrand::Rng, state: &Snapshot) -> Write {
    let (id, data) = (cluster(random.u8(..CLUSTERS)), "x".repeat(random.usize(..9)));
    let object = match random.u8(..3) {
        0 => object_in(id, &Resource::LOGICAL_CLUSTERS, json!({"name": "cluster"}), &data),
        n => {
            object_in(id, &Resource::PODS, json!({"name": "p", "namespace": n.to_string()}), &data)
        }
    };
    match state.get(id, object.key()) {
        None => Write::Create(object),
        Some(old) if random.bool() => Write::Update(object, old.revision()),
        Some(old) => Write::Delete(old.clone()),
    }
}

#[tokio::test]
async fn totals_equal_a_recount_in_any_order_and_after_a_restart() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(5));
    let open = || {
        let options = StoreOptions { guards: vec![Box::new(Halves)], ..options() };
        Store::open(SLED(folder.path()), options).unwrap()
    };
    for _restart in 0..3 {
        let store = open();
        for _ in 0..150 {
            let state = store.snapshot();
            for top in 0..CLUSTERS {
                let (usage, objects) = (state.subtree(cluster(top)), recount(&state, top));
                let mut size = Size::default();
                objects.iter().for_each(|object| size.record(None, Some(object)));
                assert_eq!(usage.size(), size);
                let pods = objects.iter().filter(|it| it.key().resource == Resource::PODS);
                assert_eq!(usage.count(&Resource::PODS), pods.count() as u64);
                let charged: i128 = usage.charges("length").map(|(_, sum)| sum).sum();
                assert_eq!(charged, objects.iter().map(|it| length(it)).sum());
            }
            let mut batch = Vec::new();
            for _ in 0..3 {
                let writes = (0..random.u8(1..3)).map(|_| random_write(&mut random, &state));
                let transaction = Transaction::new(cluster(0), writes.collect());
                batch.push(
                    store.commit(Transaction { dry_run: random.u8(..5) == 0, ..transaction }),
                );
            }
            for outcome in batch {
                assert!(!matches!(outcome.await, Err(Rejection::Unavailable(_))));
            }
        }
    }
    let store = open();
    let mut all: Vec<_> =
        store.snapshot().clusters(None).flat_map(|(_, it)| it.objects(None)).cloned().collect();
    random.shuffle(&mut all);
    let deletes = all.into_iter().map(Write::Delete).collect();
    store.commit(Transaction::new(cluster(0), deletes)).await.unwrap();
    assert_eq!(store.snapshot().census(), Snapshot::default().census());
}
