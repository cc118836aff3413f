//! Secrets on disk.

use super::*;

fn files(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => vec![(path.clone(), fs::read(path).unwrap())],
    };
    paths.flat_map(read).collect()
}

/// The log's entries, uncompressed.
fn entries(folder: &TempDir) -> Vec<Vec<u8>> {
    let log = log_of(folder);
    let entry = |start| log.filled().contains(&start).then(|| log.entry_from(start).unwrap());
    let all = std::iter::successors(entry(log.filled().start), |last| entry(last.slots.end));
    all.map(|entry| entry.records).collect()
}

fn position(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

#[tokio::test]
async fn no_file_holds_a_secret_even_when_uncompressed() {
    let (folder, store) = store_with([secret("a"), thing("b", "in the open")]).await;
    let before = contents(&store.snapshot());
    drop(store);
    let mut stored = entries(&folder);
    stored.extend(files(folder.path()).into_iter().map(|(_, bytes)| bytes));
    let holds = |text: &str| stored.iter().any(|it| String::from_utf8_lossy(it).contains(text));
    assert!(holds("in the open") && !holds(PASSWORD) && !holds(&STANDARD.encode(PASSWORD)));
    assert_eq!(contents(&open(&folder).snapshot()), before);
}

#[tokio::test]
async fn without_its_key_even_an_empty_store_is_refused_and_left_alone() {
    let (folder, _) = store_with([]).await;
    let path = folder.path().join("keys");
    let key = key_file::read(&path, &[]).unwrap().current().to_string();
    for replacement in [None, Some(KeyRing::new_line()), Some("torn".into()), Some(String::new())] {
        replacement.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        let before = files(folder.path());
        let error = sled(folder.path()).err().unwrap().to_string();
        assert!(error.contains(&key) && error.contains(path.to_str().unwrap()), "{error}");
        assert!(files(folder.path()) == before);
    }
}

#[tokio::test]
async fn after_a_rotation_and_a_start_the_old_key_is_not_needed() {
    let (folder, store) = store_with((0..40).map(|name| secret(&name.to_string()))).await;
    let deleted = write(&store, Write::Create(secret("deleted"))).await.unwrap();
    write(&store, Write::Delete(deleted)).await.unwrap();
    let (before, path) = (store.snapshot(), folder.path().join("keys"));
    drop(store);
    let old = key_file::read(&path, &[]).unwrap().current();
    let new = key_file::rotate(&path).unwrap();
    assert_eq!(key_file::read(&path, &[old]).unwrap().current(), new);
    let both = fs::read_to_string(&path).unwrap();
    let only_new = both.lines().last().unwrap();

    // A start that is cut short before it has re-encrypted still needs both.
    drop(sled(folder.path()).unwrap());
    fs::write(&path, only_new).unwrap();
    assert!(matches!(sled(folder.path()), Err(StorageError::MissingKey { key, .. }) if key == old));

    fs::write(&path, &both).unwrap();
    drop(open(&folder));
    fs::write(&path, only_new).unwrap();
    let store = open(&folder);
    assert_eq!(store.snapshot().revision(), before.revision());
    assert_eq!(contents(&store.snapshot()), contents(&before));

    // Cleaning passes over the old records, and keeps one copy of each Secret.
    let data = "x".repeat(500_000);
    let mut hot = write(&store, Write::Create(thing("hot", &data))).await.unwrap();
    for _ in 0..15 {
        hot = write(&store, Write::Update(thing("hot", &data), hot.revision())).await.unwrap();
    }
    write(&store, Write::Delete(hot)).await.unwrap();
    drop(store);
    let log = entries(&folder).concat();
    let records = record::take_all(&log).unwrap();
    let keys: Vec<_> = records.into_iter().filter_map(|it| it.content?.sealed_with).collect();
    assert_eq!(keys, [new; 40]);
    assert_eq!(contents(&open(&folder).snapshot()), contents(&before));
}

#[test]
fn rotations_at_once_lose_no_key() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("keys");
    assert!(key_file::rotate(&path).is_err() && !path.exists());
    key_file::create(&path).unwrap();
    let added = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| key_file::rotate(&path).unwrap()))
            .map(|it| it.join().unwrap())
    });
    key_file::read(&path, &added).unwrap();
}

#[tokio::test]
async fn a_secret_that_was_altered_or_moved_is_an_error_naming_the_store() {
    let (folder, _) = store_with([secret("name")]).await;
    let (original, key) = (entries(&folder).remove(0), folder.path().join("keys"));
    let name = position(&original, "name").unwrap();
    let cluster = position(&original, cluster(0).as_str()).unwrap();
    let (revision, payload) = (name + "name".len() + 8, original.len() - 40);
    let flipped = [cluster, name, revision, payload].map(|at| {
        let mut records = original.clone();
        records[at] ^= 1;
        records
    });
    // Nor is a Secret taken that was never encrypted.
    let plain = object_in(self::cluster(0), &Resource::of("secretz"), json!({"name": "a"}), "");
    let mut forged = Vec::new();
    record::put_object(&mut forged, &plain, &key_file::read(&key, &[]).unwrap());
    let resource_end = position(&forged, "secretz").unwrap() + 6;
    forged[resource_end] = b's';

    for records in flipped.into_iter().chain([forged]) {
        let mut log = log_of(&folder);
        log.write([(Revision(1), &records)], log.filled().start).unwrap();
        drop(log);
        let error = load(folder.path()).err().unwrap().to_string();
        let store = folder.path().join("store/db");
        assert!(
            error.starts_with(&format!("{} is damaged: the record of", store.display())),
            "{error}"
        );
    }
}
