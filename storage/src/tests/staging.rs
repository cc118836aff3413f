//! A subtree that is stored piece by piece.

use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use super::*;
use crate::backend::{KeyRing, backup};

const EVERYTHING: Scope = Scope { cluster: None, resource: None };
const EACH: usize = 700;

/// A thing named `link` in cluster 0, and clusters 1 and 2.
fn subtree() -> Graft {
    let (mut writes, text) = (vec![Write::Create(thing("link", ""))], "x".repeat(500));
    for id in [1, 2].map(cluster) {
        let own = object_in(id, &Resource::LOGICAL_CLUSTERS, json!({"name": "cluster"}), "");
        let named =
            |n| object_in(id, &Resource::CONFIG_MAPS, json!({"name": format!("m{n}")}), &text);
        writes.extend([own].into_iter().chain((1..EACH).map(named)).map(Write::Create));
    }
    Graft::new(Transaction::new(cluster(0), writes), cluster(1))
}

fn until(store: &Store, mut holds: impl FnMut(i64) -> bool) {
    let began = Instant::now();
    while !holds(store.snapshot().total().objects) {
        assert!(began.elapsed() < Duration::from_secs(60), "{:?}", store.snapshot().census());
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Stops with some of both clusters stored.
fn halfway(store: &Store) -> Pin<Box<impl Future<Output = Result<Vec<Arc<Change>>, Rejection>>>> {
    let mut grafting = Box::pin(store.graft(subtree()));
    for _ in 0..3 {
        // Holding this keeps the committer from answering, so that one poll takes one step.
        let history = store.shared.history.lock();
        assert!(!is_done(grafting.as_mut()));
        drop(history);
        // It waits in the same line, so its reply comes after the piece's.
        let mut nothing = Box::pin(store.commit(Transaction::new(cluster(1), Vec::new())));
        until(store, |_| is_done(nothing.as_mut()));
    }
    grafting
}

fn is_done(work: Pin<&mut impl Future>) -> bool {
    work.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[tokio::test]
async fn nothing_shows_until_all_does() {
    let store = Store::open(Box::new(Memory), options()).unwrap();
    let (dispatcher, seen) = (Dispatcher::subscribe(&store), Arc::new(Recorder::default()));
    let (before, _route) = dispatcher.watch(EVERYTHING, seen.clone()).unwrap();
    let resume = |scope| {
        let missed = Arc::new(Recorder::default());
        dispatcher
            .resume(scope, before.revision(), missed.clone())
            .map(|_| missed.revisions().len())
    };
    let second = Scope { cluster: Some(cluster(2)), resource: None };
    let grafting = halfway(&store);

    let state = store.snapshot();
    assert!(contents(&state).is_empty() && seen.revisions().is_empty());
    assert_eq!(state.subtree(cluster(1)).size().objects, 0);
    assert_eq!(resume(EVERYTHING), Ok(0));
    assert_eq!(resume(second.clone()), Err(WatchError::ClusterGone(cluster(2))));
    let saved: Vec<_> =
        backup::write(&state, None, StoppedClock.now()).unwrap().flatten().collect();
    assert!(backup::read(&*saved, &KeyRing::ephemeral()).unwrap().is_empty());

    assert_eq!(grafting.await.unwrap().len(), 4, "the last commit is small");
    let state = store.snapshot();
    assert_eq!([contents(&state).len(), state.total().objects as usize], [2 * EACH + 1; 2]);
    assert!(matches!(resume(EVERYTHING), Err(WatchError::Expired(_))));
    assert_eq!(resume(second), Ok(EACH));
}

#[tokio::test]
async fn what_is_dropped_or_refused_is_swept_away() {
    let store = Store::open(Box::new(Memory), options()).unwrap();
    drop(halfway(&store));
    until(&store, |objects| objects == 0);

    let grafting = halfway(&store);
    write(&store, Write::Create(thing("link", ""))).await.unwrap();
    assert!(matches!(grafting.await, Err(Rejection::Exists(_))));
    until(&store, |objects| objects == 1);
    assert_eq!(store.clusters_in_history(), 1);
}

#[tokio::test]
async fn what_a_dead_process_left_is_swept_away() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(SLED(folder.path()), options()).unwrap();
    let grafting = halfway(&store);
    store.close();
    drop(grafting);
    assert!(store.snapshot().total().objects > EACH as i64);

    let store = Store::open(SLED(folder.path()), options()).unwrap();
    assert!(contents(&store.snapshot()).is_empty());
    until(&store, |objects| objects == 0);
}

#[tokio::test]
async fn cleaning_the_log_keeps_what_is_hidden() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(SLED(folder.path()), options()).unwrap();
    let (grafting, filling) = (halfway(&store), "x".repeat(1 << 20));
    for _ in 0..12 {
        let passing = write(&store, Write::Create(thing("big", &filling))).await.unwrap();
        write(&store, Write::Delete(passing)).await.unwrap();
    }
    grafting.await.unwrap();
    store.close();
    let reopened = Store::open(SLED(folder.path()), options()).unwrap();
    assert_eq!(contents(&reopened.snapshot()), contents(&store.snapshot()));
}
