mod backup;
mod contract;
mod durability;
mod model;
mod staging;
mod tree;

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use insula_apis::time::{Clock, Timestamp};
use insula_apis::{ClusterId, Resource};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::backend::{Memory, Sled};
use crate::*;

struct StoppedClock;

impl Clock for StoppedClock {
    fn now(&self) -> Timestamp {
        Timestamp::constant(1_800_000_000, 0)
    }

    fn reach(&self, _: Timestamp) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(std::future::pending())
    }
}

/// Opens a backend; a durable one in the given folder.
type Opener = fn(&Path) -> Box<dyn Backend>;

const MEMORY: Opener = |_| Box::new(Memory);
pub(crate) const SLED: Opener = |folder| Box::new(sled(folder).unwrap());

pub(crate) fn sled(folder: &Path) -> Result<Sled, StorageError> {
    Sled::open(folder, &folder.join("keys"))
}

pub(crate) fn options() -> StoreOptions {
    StoreOptions {
        clock: Arc::new(StoppedClock),
        guards: vec![],
        recurs: |key| key.name.len() % 2 == 0,
        history: Default::default(),
    }
}

pub(crate) fn cluster(number: u8) -> ClusterId {
    ClusterId::generate(number.into())
}

pub(crate) fn object_in(
    cluster: ClusterId,
    resource: &Resource,
    metadata: Value,
    data: &str,
) -> Object {
    let value = json!({"apiVersion": "v1", "kind": "Thing", "metadata": metadata, "data": data});
    Object::new(cluster, resource, &value).unwrap()
}

pub(crate) fn noise(random: &mut fastrand::Rng, length: usize) -> String {
    (0..length).map(|_| random.alphanumeric()).collect()
}

pub(crate) fn thing(name: &str, data: &str) -> Object {
    let metadata = json!({"name": name, "namespace": "n", "uid": name});
    object_in(cluster(0), &Resource::CONFIG_MAPS, metadata, data)
}

pub(crate) async fn write(store: &Store, write: Write) -> Result<Arc<Object>, Rejection> {
    let changes = store.commit(Transaction::new(cluster(0), vec![write])).await?;
    Ok(changes[0].object().clone())
}

/// Every object's cluster and JSON, in order.
pub(crate) fn contents(state: &Snapshot) -> Vec<(ClusterId, Value)> {
    let objects = state.clusters(None).flat_map(|(_, cluster)| cluster.objects(None));
    objects.map(|object| (object.cluster(), object.value())).collect()
}

#[derive(Default)]
struct Recorder {
    changes: Mutex<Vec<Arc<Change>>>,
    ended: Mutex<bool>,
}

impl Sink for Recorder {
    fn deliver(&self, changes: &[Arc<Change>]) {
        self.changes.lock().extend_from_slice(changes);
    }

    fn end(&self) {
        *self.ended.lock() = true;
    }
}

impl Recorder {
    fn revisions(&self) -> Vec<Revision> {
        self.changes.lock().iter().map(|change| change.revision).collect()
    }
}
