mod damage;
mod failures;
mod replacement;
mod secrets;

use std::fs;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use insula_apis::Resource;
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::backend::key_file;
use crate::tests::{SLED, cluster, contents, noise, object_in, options, sled, thing, write};
use crate::{Store, Write};

const PASSWORD: &str = "Xq7-correct-horse";

fn secret(name: &str) -> Object {
    let metadata = json!({"name": name, "namespace": "n", "annotations": {"copy": PASSWORD}});
    object_in(cluster(0), &Resource::SECRETS, metadata, &STANDARD.encode(PASSWORD))
}

fn open(folder: &TempDir) -> Store {
    Store::open(SLED(folder.path()), options()).unwrap()
}

async fn store_with(objects: impl IntoIterator<Item = Object>) -> (TempDir, Store) {
    let folder = TempDir::new().unwrap();
    let store = open(&folder);
    for object in objects {
        write(&store, Write::Create(object)).await.unwrap();
    }
    (folder, store)
}

fn load(folder: &Path) -> Result<Arc<Snapshot>, StorageError> {
    Ok(Store::open(Box::new(sled(folder)?), options())?.snapshot())
}

fn log_of(folder: &TempDir) -> Log {
    Log::open(Folder::open(&folder.path().join("store")).unwrap()).unwrap()
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => drop(fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

#[track_caller]
fn assert_same(found: &Snapshot, wanted: &Snapshot) {
    assert_eq!(found.revision(), wanted.revision());
    assert!(contents(found) == contents(wanted), "the objects differ");
}
