//! What only a store on disk promises.

use std::fs;

use super::*;
use crate::backend::Loaded;

#[tokio::test]
async fn cleaning_keeps_what_is_live_and_revives_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(SLED(folder.path()), options()).unwrap();
    let data = noise(&mut fastrand::Rng::with_seed(3), 300_000);
    let kept = write(&store, Write::Create(thing("kept", "old"))).await.unwrap();
    let deleted = write(&store, Write::Create(thing("deleted", ""))).await.unwrap();
    let mut hot = write(&store, Write::Create(thing("hot", &data))).await.unwrap();
    write(&store, Write::Delete(deleted)).await.unwrap();
    for _ in 0..50 {
        hot = write(&store, Write::Update(thing("hot", &data), hot.revision())).await.unwrap();
    }
    let before = store.snapshot();
    drop(store);

    let mut log = sled(folder.path()).unwrap();
    log.load().unwrap();
    assert!(log.record_bytes() < 6 << 20, "15 MB were written, {} remain", log.record_bytes());
    drop(log);
    let after = Store::open(SLED(folder.path()), options()).unwrap().snapshot();
    assert!(contents(&after) == contents(&before));
    assert_eq!(after.revision(), before.revision());
    let reloaded = after.get(cluster(0), kept.key()).unwrap();
    assert_eq!((reloaded.created(), reloaded.written()), (kept.created(), kept.written()));
    let blobs = fs::read_dir(folder.path().join("store/blobs")).unwrap();
    assert_eq!(blobs.count(), 0, "sled never syncs its blob files");
}

#[test]
fn a_second_opener_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let _first = sled(folder.path()).unwrap();
    assert!(matches!(sled(folder.path()), Err(StorageError::InUse { .. })));
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    drop(sled(folder.path()).unwrap());
    fs::write(folder.path().join("format"), "2\r\n").unwrap();
    assert!(matches!(sled(folder.path()), Err(StorageError::NewerFormat { found: 2, .. })));
}

#[test]
fn a_missing_store_is_not_opened_as_empty() {
    let folder = tempfile::tempdir().unwrap();
    sled(folder.path()).unwrap().load().unwrap();
    fs::remove_file(folder.path().join("store/db")).unwrap();
    assert!(matches!(sled(folder.path()), Err(StorageError::Damaged { .. })));
}

#[tokio::test]
async fn it_opens_after_a_kill_during_start_up() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(SLED(folder.path()), options()).unwrap();
    write(&store, Write::Create(thing("a", ""))).await.unwrap();
    drop(store);
    fs::write(folder.path().join("store/snap.00000000FFFFFFFF.generating"), "half").unwrap();
    assert_eq!(Store::open(SLED(folder.path()), options()).unwrap().snapshot().census().objects, 1);
}

/// Fails its second append only.
struct Flaky(u32);

impl Backend for Flaky {
    fn load(&mut self) -> Result<Loaded, StorageError> {
        Ok(Loaded::default())
    }

    fn append(&mut self, _: &[Arc<Change>], _: &Snapshot) -> Result<(), StorageError> {
        self.0 += 1;
        let error = std::io::ErrorKind::StorageFull.into();
        if self.0 == 2 { Err(StorageError::Io { path: "db".into(), error }) } else { Ok(()) }
    }
}

#[tokio::test]
async fn after_a_failed_append_nothing_is_shown_or_acknowledged() {
    let store = Store::open(Box::new(Flaky(0)), options()).unwrap();
    write(&store, Write::Create(thing("a", ""))).await.unwrap();
    for name in ["b", "c"] {
        let outcome = write(&store, Write::Create(thing(name, ""))).await;
        assert!(matches!(outcome, Err(Rejection::Unavailable(_))));
    }
    assert_eq!(store.snapshot().census().objects, 1);
    assert!(store.failure().is_some());
}
