//! A damaged directory opens whole or is refused, every time.

use super::*;

/// Written in two runs, so that sled has both a snapshot and a log beyond it.
async fn sample() -> (TempDir, Arc<Snapshot>) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut things = (0..60).map(|name| thing(&name.to_string(), &noise(&mut random, 2000)));
    let (folder, store) = store_with(things.by_ref().take(30).chain([secret("pin")])).await;
    drop(store);
    let store = open(&folder);
    for thing in things {
        write(&store, Write::Create(thing)).await.unwrap();
    }
    let state = store.snapshot();
    (folder, state)
}

/// Harms a copy. Returns the refusal, or `None` if it opens with nothing lost.
fn outcome(sample: &(TempDir, Arc<Snapshot>), harm: impl FnOnce(&Path)) -> Option<String> {
    let folder = TempDir::new().unwrap();
    copy(sample.0.path(), folder.path());
    harm(folder.path());
    let opened = || load(folder.path()).map(|state| assert_same(&state, &sample.1));
    let refusal = opened().err()?.to_string();
    assert!(refusal.contains("is damaged") && refusal.contains("insula restore"), "{refusal}");
    assert!(opened().is_err(), "the second start hid it: {refusal}");
    Some(refusal)
}

fn edit(path: PathBuf, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn snapshot_file(folder: &Path) -> String {
    let names = fs::read_dir(folder.join("store")).unwrap().map(|it| it.unwrap().file_name());
    let mut names = names.map(|name| format!("store/{}", name.display()));
    names.find(|name| name.starts_with("store/snap.")).unwrap()
}

#[tokio::test]
async fn a_harmed_log_is_refused_by_name() {
    let sample = sample().await;
    let db = fs::read(sample.0.path().join("store/db")).unwrap();
    // sled fills the rest of its segment with zeros.
    let used = db.chunks(64).take_while(|bytes| **bytes != [0; 64]).count() * 64;
    type Harm<'a> = &'a dyn Fn(&mut Vec<u8>);
    let harms: [Harm; 6] = [
        &|db| db.clear(),
        &|db| db.fill(0),
        &|db| db.truncate(used / 3),
        &|db| db.truncate(used - 1000),
        &|db| db[used - 1000] ^= 1,
        &|db| db[used - 20_000..used - 16_000].fill(0),
    ];
    for harm in harms {
        let refusal = outcome(&sample, |folder| edit(folder.join("store/db"), harm)).unwrap();
        assert!(refusal.contains("store/db is damaged"), "{refusal}");
    }
    // Some bytes are dead, and their loss is no loss.
    let mut random = fastrand::Rng::with_seed(2);
    let places = [0, 10].into_iter().chain((0..20).map(|_| random.usize(..used)));
    let flip = |at| outcome(&sample, |it| edit(it.join("store/db"), |db| db[at] ^= 0x10));
    assert!(places.filter_map(flip).count() >= 10);
}

#[tokio::test]
async fn the_loss_of_any_file_loses_nothing_unnoticed() {
    let sample = sample().await;
    let without = |names: &[&str]| {
        let remove = |path: PathBuf| crate::backend::files::remove(&path).unwrap();
        outcome(&sample, |folder| names.iter().map(|name| folder.join(name)).for_each(remove))
    };
    let snapshot = snapshot_file(sample.0.path());
    for name in ["format", "head", "store/conf", "store/fingerprints", &snapshot] {
        assert_eq!(without(&[name]), None, "{name} can be made again");
    }
    for names in [&["store"][..], &["store/db"], &["store", "format"], &["store", "head"]] {
        assert!(without(names).unwrap().contains("store/db is damaged"));
    }
    for name in ["format", "head", "store/conf", "store/fingerprints", &snapshot] {
        let refusal = outcome(&sample, |it| edit(it.join(name), |bytes| bytes[0] ^= 0x80));
        assert!(refusal.unwrap().contains(&format!("{name} is damaged")));
    }
    let cut = outcome(&sample, |it| edit(it.join("store/fingerprints"), |bytes| bytes.truncate(4)));
    assert!(cut.unwrap().contains("store/fingerprints is damaged"));
    let emptied_without_a_mark = outcome(&sample, |folder| {
        ["head", &snapshot].iter().for_each(|name| fs::remove_file(folder.join(name)).unwrap());
        edit(folder.join("store/db"), Vec::clear);
    });
    assert!(emptied_without_a_mark.is_some());
}

#[tokio::test]
async fn the_loss_of_the_oldest_entry_is_noticed() {
    let (folder, store) = store_with([thing("a", ""), thing("b", "")]).await;
    drop(store);
    log_of(&folder).write([], 1).unwrap();
    let refusal = load(folder.path()).err().unwrap().to_string();
    assert!(refusal.contains("holds 1 objects in place of 2"), "{refusal}");
}

#[tokio::test]
async fn a_mark_that_is_behind_the_log_is_no_damage() {
    let (folder, store) = store_with([thing("a", "")]).await;
    let early = fs::read(folder.path().join("head")).unwrap();
    write(&store, Write::Create(thing("b", ""))).await.unwrap();
    let state = store.snapshot();
    drop(store);
    fs::write(folder.path().join("head"), early).unwrap();
    assert_same(&load(folder.path()).unwrap(), &state);
}
