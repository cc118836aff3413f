//! Compaction and restoring, also when they are cut short.

use super::*;

#[tokio::test]
async fn compaction_keeps_what_is_live_and_gives_back_the_rest() {
    let large = thing("large", &noise(&mut fastrand::Rng::with_seed(1), 900_000));
    let (folder, store) = store_with([secret("kept")]).await;
    let large = write(&store, Write::Create(large)).await.unwrap();
    write(&store, Write::Delete(large)).await.unwrap();
    let (state, keys) = (store.snapshot(), folder.path().join("keys"));
    assert!(matches!(Sled::compact(folder.path(), &keys), Err(StorageError::InUse { .. })));
    drop(store);
    Sled::compact(folder.path(), &keys).unwrap();
    assert!(folder.path().join("store/db").metadata().unwrap().len() < 20_000);
    assert_same(&load(folder.path()).unwrap(), &state);
}

#[tokio::test]
async fn a_crash_at_any_step_of_a_replacement_leaves_a_whole_store() {
    let (original, store) = store_with([thing("a", "")]).await;
    let state = store.snapshot();
    drop(store);
    // Which folders are whole, and which are there in part.
    let steps: [(&[&str], &[&str]); 3] = [
        (&["store"], &["store.rewriting"]),
        (&["store.replaced", "store.rewriting"], &[]),
        (&["store"], &["store.replaced"]),
    ];
    for (whole, partial) in steps {
        let folder = TempDir::new().unwrap();
        copy(original.path(), folder.path());
        fs::remove_dir_all(folder.path().join("store")).unwrap();
        whole.iter().for_each(|it| copy(&original.path().join("store"), &folder.path().join(it)));
        partial.iter().for_each(|name| fs::create_dir(folder.path().join(name)).unwrap());
        assert_same(&load(folder.path()).unwrap(), &state);
        assert!(
            ["store.rewriting", "store.replaced"].iter().all(|it| !folder.path().join(it).exists())
        );
    }
}

#[test]
fn a_restore_that_is_cut_short_is_refused_until_it_is_repeated() {
    let folder = TempDir::new().unwrap();
    let keys = folder.path().join("keys");
    drop(Vacancy::claim(folder.path()).unwrap());
    fs::create_dir(folder.path().join("store")).unwrap();
    assert!(matches!(load(folder.path()), Err(StorageError::HalfRestored { .. })));

    key_file::create(&keys).unwrap();
    let (vacancy, keys) = (Vacancy::claim(folder.path()).unwrap(), key_file::read(&keys, &[]));
    vacancy.fill(keys.unwrap(), Revision(7), &[secret("a")]).unwrap();
    assert!(matches!(Vacancy::claim(folder.path()), Err(StorageError::Occupied { .. })));
    let state = load(folder.path()).unwrap();
    assert_eq!((state.revision(), state.census().objects), (Revision(7), 1));
}
