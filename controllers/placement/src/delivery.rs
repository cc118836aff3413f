//! What the server and a syncer agree on about a placed pod.

use std::collections::BTreeSet;
use std::sync::Arc;

use insula_apis::Resource;
use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_kinds::pod::conditions;
use insula_quota::reserve;
use insula_storage::{Cluster, Object, Snapshot};
use serde_json::{Value, json};

use crate::placement::Placement;
use crate::target::Target;
use crate::{Amounts, TargetId, holds_slices};

/// The pod's condition that says whether the real cluster has accepted a copy of it.
pub const SYNCED: &str = "insula.dev/Synced";
/// On a SyncTarget in its own view: tells its workspace from that of any other server.
pub const WORKSPACE_UID: &str = "insula.dev/workspace-uid";
pub const SECRETS: Resource = Resource::of("secrets");
pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// The namespace's Placement, if it has slices on the target.
pub fn placement_on<'a>(
    view: &'a Cluster,
    namespace: &str,
    target: &TargetId,
) -> Option<&'a Arc<Object>> {
    Placement::find(view, namespace).filter(|it| holds_slices(it, target))
}

/// When the target will be silent, unless it has another heartbeat.
pub fn silent_from(state: &Snapshot, target: &TargetId) -> Timestamp {
    target.find(state).map_or(Timestamp::MIN, |it| Target::of(it).silent_from())
}

pub fn is_finished(pod: &Value) -> bool {
    matches!(pod.at("status.phase").text(), "Succeeded" | "Failed")
}

/// Whether a copy was made, and has not been seen to end.
pub fn is_running(pod: &Value) -> bool {
    conditions::holds(pod, SYNCED) && !is_finished(pod)
}

/// What a pod's spec asks for, whatever its status says.
pub fn requests(pod: &Value) -> Amounts {
    reserve::requests_of_new(&mut json!({"spec": pod["spec"]})).collect()
}

/// Fails a pod whose copy has gone, so that its owner replaces it.
pub fn mark_lost(pod: &mut Value, reason: &str, message: &str, now: Timestamp) {
    for (field, text) in [("phase", "Failed"), ("reason", reason), ("message", message)] {
        pod.slot("status")[field] = text.into();
    }
    for kind in ["Ready", "ContainersReady"] {
        Condition { kind, holds: false, reason, message: "" }.set_on(pod, now);
    }
}

/// Removes the volume in which admission gives a pod its service account's token.
pub fn drop_api_access(spec: &mut Value) {
    let is_access = |it: &Value| {
        let sources = it.at("projected.sources").items();
        it["name"].text().starts_with("kube-api-access-")
            && sources.iter().any(|source| !source["serviceAccountToken"].is_null())
    };
    let Some(Value::Array(volumes)) = spec.at_mut("volumes") else { return };
    let dropped: Vec<_> = volumes.extract_if(.., |it| is_access(it)).collect();
    for list in CONTAINER_LISTS {
        for container in spec.items_mut(list) {
            if let Some(Value::Array(mounts)) = container.at_mut("volumeMounts") {
                mounts.retain(|mount| dropped.iter().all(|it| it["name"] != mount["name"]));
            }
        }
    }
}

/// Visits the name of each ConfigMap and Secret that a pod's spec refers to.
pub fn visit_references(spec: &mut Value, mut visit: impl FnMut(&Resource, &mut String)) {
    let mut both = |holder: &mut Value, config_map: &str, secret: &str| {
        for (resource, path) in [(Resource::CONFIG_MAPS, config_map), (SECRETS, secret)] {
            if let Some(Value::String(name)) = holder.at_mut(path) {
                visit(&resource, name);
            }
        }
    };
    spec.items_mut("imagePullSecrets").iter_mut().for_each(|it| both(it, "", "name"));
    for volume in spec.items_mut("volumes") {
        both(volume, "configMap.name", "secret.secretName");
        for source in volume.items_mut("projected.sources") {
            both(source, "configMap.name", "secret.name");
        }
    }
    for list in CONTAINER_LISTS {
        for container in spec.items_mut(list) {
            for variable in container.items_mut("env") {
                both(variable, "valueFrom.configMapKeyRef.name", "valueFrom.secretKeyRef.name");
            }
            for source in container.items_mut("envFrom") {
                both(source, "configMapRef.name", "secretRef.name");
            }
        }
    }
}

/// The ConfigMaps and Secrets that a pod's copy needs.
pub fn uses(pod: &Value) -> BTreeSet<(Resource, String)> {
    let (mut spec, mut used) = (pod["spec"].clone(), BTreeSet::new());
    drop_api_access(&mut spec);
    visit_references(&mut spec, |resource, name| {
        used.insert((resource.clone(), name.clone()));
    });
    used
}
