//! The bytes of a backup.

use insula_apis::Resource;
use insula_apis::time::SignedDuration;

use super::*;
use crate::backend::{KeyRing, backup};

async fn state_with(objects: impl IntoIterator<Item = Object>) -> Arc<Snapshot> {
    let store = Store::open(Box::new(Memory), options()).unwrap();
    for object in objects {
        write(&store, Write::Create(object)).await.unwrap();
    }
    store.snapshot()
}

fn bytes_of(state: &Snapshot, keys: Option<Arc<KeyRing>>) -> Option<Vec<u8>> {
    Some(backup::write(state, keys, StoppedClock.now())?.flatten().collect())
}

#[tokio::test]
async fn it_keeps_objects_with_their_revisions_and_secrets_under_their_key() {
    let secret = object_in(cluster(1), &Resource::SECRETS, json!({"name": "s"}), "Xq7-pin");
    let things = ["c", "a", "b"].map(|name| thing(name, &name.repeat(200_000)));
    let store = Store::open(Box::new(Memory), options()).unwrap();
    for object in things.into_iter().chain([secret]) {
        store
            .commit(Transaction::new(object.cluster(), vec![Write::Create(object)]))
            .await
            .unwrap();
    }
    let (state, keys) = (store.snapshot(), Arc::new(KeyRing::ephemeral()));
    assert_eq!(bytes_of(&state, None), None);
    let bytes = bytes_of(&state, Some(keys.clone())).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("Xq7-pin"));

    let mut progress = Vec::new();
    let summary = backup::verify(&*bytes, |seen, total| progress.push((seen, total))).unwrap();
    assert_eq!((summary.key(), summary.revision), (Some(keys.current()), state.revision().0));
    assert!(progress.len() == 2 && progress[1] == (4, 4), "{progress:?}");
    assert!(backup::read(&*bytes, &KeyRing::ephemeral()).is_err());
    let objects = backup::read(&*bytes, &keys).unwrap();
    assert_eq!(objects.len(), 4);
    for object in objects {
        let original = state.get(object.cluster(), object.key()).unwrap();
        assert!(object.json() == original.json() && object.created() == original.created());
    }
}

#[tokio::test]
async fn any_change_to_it_is_noticed() {
    let bytes = bytes_of(&*state_with([thing("a", "data")]).await, None).unwrap();
    let is_whole = |bytes: &[u8]| backup::verify(bytes, |_, _| {}).is_ok();
    assert!(is_whole(&bytes) && !is_whole(&[&bytes[..], b"\n"].concat()));
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x40;
        assert!(!is_whole(&changed) && !is_whole(&bytes[..at]), "byte {at}");
    }
}

#[tokio::test]
async fn each_restore_starts_above_the_original_and_the_restore_before() {
    let bytes = bytes_of(&*state_with([]).await, None).unwrap();
    let mut summary = backup::verify(&*bytes, |_, _| {}).unwrap();
    // The second is the backup of a store that was itself restored, and so is ahead of the clock.
    for lead in [0, 1 << 40] {
        summary.revision += lead;
        let after = |hours| {
            summary.revision_to_restore_at(StoppedClock.now() + SignedDuration::from_hours(hours)).0
        };
        assert!(after(-9999) > summary.revision + 1_000_000_000);
        assert!(after(2) >= after(1) + 3_600_000_000);
    }
}
