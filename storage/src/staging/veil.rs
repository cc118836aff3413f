//! What hides clusters while they are written, and what readers are told when it goes.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{ClusterId, Resource};
use serde_json::json;

use crate::{Key, Object, Snapshot};

/// Holds the veils and the pulses, and is itself hidden. Both are named by their top cluster.
pub(crate) const HOME: ClusterId = ClusterId::SYSTEM_STAGING;
const VEILS: Resource = Resource::of("veils.internal.insula.dev");
const PULSES: Resource = Resource::of("pulses.internal.insula.dev");

#[derive(Clone)]
pub(crate) struct Veil {
    pub top: ClusterId,
    /// In order.
    pub clusters: Arc<[ClusterId]>,
}

fn marker(resource: &Resource, kind: &str, top: ClusterId, clusters: Vec<&str>) -> Object {
    let value = json!({
        "apiVersion": "internal.insula.dev/v1",
        "kind": kind,
        "metadata": {"name": top.as_str()},
        "clusters": clusters,
    });
    Object::new(HOME, resource, &value).expect("its metadata is well formed")
}

impl Veil {
    pub fn object(top: ClusterId, clusters: &BTreeSet<ClusterId>) -> Object {
        marker(&VEILS, "Veil", top, clusters.iter().map(ClusterId::as_str).collect())
    }

    pub fn pulse(top: ClusterId) -> Object {
        marker(&PULSES, "Pulse", top, Vec::new())
    }

    /// `None` for any other object.
    pub fn of(object: &Object) -> Option<&Self> {
        let is_one = object.cluster() == HOME && object.key().resource == VEILS;
        let top = is_one.then(|| ClusterId::parse(&object.key().name))??;
        Some(object.memo(|it| {
            let value = it.value();
            Self { top, clusters: value["clusters"].texts().filter_map(ClusterId::parse).collect() }
        }))
    }

    pub fn key(&self) -> Key {
        Key::new(&VEILS, "", self.top.as_str())
    }

    pub fn pulse_key(&self) -> Key {
        Key::new(&PULSES, "", self.top.as_str())
    }

    pub fn covers(&self, id: ClusterId) -> bool {
        id == self.top || self.clusters.binary_search(&id).is_ok()
    }
}

/// Clusters that come into sight with their objects, for which there are no changes.
pub struct Arrival {
    pub(crate) veil: Veil,
    /// At that moment. The LogicalCluster of the top comes afterwards, as a change.
    pub state: Snapshot,
}

impl Arrival {
    pub fn top(&self) -> ClusterId {
        self.veil.top
    }

    pub fn clusters(&self) -> &[ClusterId] {
        &self.veil.clusters
    }

    pub fn includes(&self, id: ClusterId) -> bool {
        self.veil.covers(id)
    }

    pub(crate) fn has_any(&self, resource: &Resource) -> bool {
        self.state.subtree(self.top()).count(resource) > 0
    }
}

impl fmt::Debug for Arrival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the arrival of {}", self.top())
    }
}
