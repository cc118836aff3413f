//! What a store promises on every backend.

use insula_apis::ApiError;

use super::*;

macro_rules! on_every_backend {
    ($($case:ident),* $(,)?) => {
        on_every_backend!(@on memory, MEMORY, $($case),*);
        on_every_backend!(@on sled, SLED, $($case),*);
    };
    (@on $backend:ident, $opener:ident, $($case:ident),*) => {
        mod $backend {
            $(#[tokio::test]
            async fn $case() {
                let folder = tempfile::tempdir().unwrap();
                let open = |options| crate::Store::open(super::$opener(folder.path()), options).unwrap();
                super::$case(open).await;
            })*
        }
    };
}

on_every_backend!(
    writes_need_the_expected_revision,
    a_transaction_is_all_or_nothing,
    a_dry_run_is_judged_and_stores_nothing,
    guards_see_earlier_writes_of_the_same_batch,
    a_claim_has_one_holder,
    checks_see_dependents,
    a_busy_cluster_does_not_expire_a_quiet_one,
    a_removed_cluster_leaves_nothing,
    an_abandoned_commit_completes,
);

trait Open: FnOnce(StoreOptions) -> Store {}
impl<F: FnOnce(StoreOptions) -> Store> Open for F {}

async fn writes_need_the_expected_revision(open: impl Open) {
    let store = open(options());
    let first = write(&store, Write::Create(thing("a", "1"))).await.unwrap();
    assert_eq!(first.value()["metadata"]["resourceVersion"], first.revision().to_string());
    let again = write(&store, Write::Create(thing("a", "1"))).await;
    assert!(matches!(again, Err(Rejection::Exists(_))));

    let second = write(&store, Write::Update(thing("a", "2"), first.revision())).await.unwrap();
    assert_eq!((second.revision().0, second.created()), (first.revision().0 + 1, first.revision()));
    for stale in [Write::Update(thing("a", "3"), first.revision()), Write::Delete(first.clone())] {
        assert!(matches!(write(&store, stale).await, Err(Rejection::Stale(_))));
    }
    write(&store, Write::Delete(second)).await.unwrap();
    assert_eq!(contents(&store.snapshot()), []);
}

async fn a_transaction_is_all_or_nothing(open: impl Open) {
    let store = open(options());
    write(&store, Write::Create(thing("taken", ""))).await.unwrap();
    let before = store.snapshot();
    let writes = ["free", "taken"].map(|name| Write::Create(thing(name, "")));
    store.commit(Transaction::new(cluster(0), writes.into())).await.unwrap_err();
    assert_eq!(contents(&store.snapshot()), contents(&before));
    assert_eq!(store.snapshot().revision(), before.revision());
}

async fn a_dry_run_is_judged_and_stores_nothing(open: impl Open) {
    let store = open(options());
    write(&store, Write::Create(thing("taken", ""))).await.unwrap();
    let rehearse = |name| {
        let real = Transaction::new(cluster(0), vec![Write::Create(thing(name, ""))]);
        store.commit(Transaction { dry_run: true, ..real })
    };
    assert!(rehearse("free").await.unwrap().is_empty());
    assert!(matches!(rehearse("taken").await, Err(Rejection::Exists(_))));
    assert_eq!(store.snapshot().census().objects, 1);
}

/// Admits five objects, each of which claims its data.
struct FiveClaims;

impl Guard for FiveClaims {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        entries.claims.push(object.value()["data"].to_string().into());
    }

    fn admit(&self, state: &Snapshot, _: Option<&Object>, new: &Object) -> Result<(), ApiError> {
        match state.cluster(new.cluster()).map_or(0, |it| it.count(&new.key().resource, "n")) {
            ..5 => Ok(()),
            _ => Err(ApiError::bad_request("full")),
        }
    }
}

async fn guards_see_earlier_writes_of_the_same_batch(open: impl Open) {
    let store = open(StoreOptions { guards: vec![Box::new(FiveClaims)], ..options() });
    let create = |n: u32| vec![Write::Create(thing(&n.to_string(), &n.to_string()))];
    let racing: Vec<_> =
        (0..200).map(|n| store.commit(Transaction::new(cluster(0), create(n)))).collect();
    let mut admitted = 0;
    for outcome in racing {
        admitted += usize::from(outcome.await.is_ok());
    }
    assert_eq!(admitted, 5);
}

async fn a_claim_has_one_holder(open: impl Open) {
    let store = open(StoreOptions { guards: vec![Box::new(FiveClaims)], ..options() });
    let holder = write(&store, Write::Create(thing("a", "x"))).await.unwrap();
    let rival = || write(&store, Write::Create(thing("b", "x")));
    assert!(matches!(rival().await, Err(Rejection::Claimed(_))));
    write(&store, Write::Update(thing("a", "y"), holder.revision())).await.unwrap();
    rival().await.unwrap();
}

async fn checks_see_dependents(open: impl Open) {
    let store = open(options());
    let owner = write(&store, Write::Create(thing("owner", ""))).await.unwrap();
    let dependent = |namespace: &str| {
        let owners =
            json!([{"apiVersion": "v1", "kind": "Thing", "name": "owner", "uid": "owner"}]);
        let metadata = json!({"name": "d", "namespace": namespace, "ownerReferences": owners});
        Write::Create(object_in(cluster(0), &Resource::CONFIG_MAPS, metadata, ""))
    };
    let is_free = || async {
        let check =
            Check::NoDependents { owner: owner.clone(), which: Dependents::All, except: [].into() };
        let probe = Transaction { checks: vec![check], ..Transaction::new(cluster(0), vec![]) };
        store.commit(probe).await.is_ok()
    };
    write(&store, dependent("elsewhere")).await.unwrap();
    assert!(is_free().await, "a reference from another namespace leads nowhere");
    let real = write(&store, dependent("n")).await.unwrap();
    assert!(!is_free().await);
    write(&store, Write::Delete(real)).await.unwrap();
    assert!(is_free().await);
}

async fn a_busy_cluster_does_not_expire_a_quiet_one(open: impl Open) {
    let history = HistoryLimits { bytes: 2000, ..Default::default() };
    let store = open(StoreOptions { history, ..options() });
    let quiet = object_in(cluster(1), &Resource::CONFIG_MAPS, json!({"name": "q"}), "");
    let seen = write(&store, Write::Create(quiet)).await.unwrap().revision();
    for n in 0..30 {
        write(&store, Write::Create(thing(&n.to_string(), ""))).await.unwrap();
    }
    let dispatcher = Dispatcher::subscribe(&store);
    let resume = |cluster| {
        let scope = Scope { cluster, resource: Some(Resource::CONFIG_MAPS) };
        dispatcher.resume(scope, seen, Arc::new(Recorder::default())).map(drop)
    };
    assert_eq!(resume(Some(cluster(1))), Ok(()));
    assert!(matches!(resume(Some(cluster(0))), Err(WatchError::Expired(_))));
    assert!(matches!(resume(None), Err(WatchError::Expired(_))));
}

async fn a_removed_cluster_leaves_nothing(open: impl Open) {
    let store = open(options());
    let baseline = store.snapshot().census();
    let only = write(&store, Write::Create(thing("a", ""))).await.unwrap();
    let (dispatcher, sink) = (Dispatcher::subscribe(&store), Arc::new(Recorder::default()));
    let scope = Scope { cluster: Some(cluster(0)), resource: None };
    let _watch = dispatcher.watch(scope, sink.clone()).unwrap();
    write(&store, Write::Delete(only)).await.unwrap();

    assert_eq!((sink.revisions().len(), *sink.ended.lock()), (1, true));
    assert_eq!(store.snapshot().census(), baseline);
    assert_eq!((dispatcher.routes(), store.clusters_in_history()), (0, 0));
}

async fn an_abandoned_commit_completes(open: impl Open) {
    let store = open(options());
    drop(store.commit(Transaction::new(cluster(0), vec![Write::Create(thing("a", ""))])));
    store.close();
    assert_eq!(store.snapshot().census().objects, 1);
    let late = write(&store, Write::Create(thing("b", ""))).await;
    assert!(matches!(late, Err(Rejection::Unavailable(_))));
}
