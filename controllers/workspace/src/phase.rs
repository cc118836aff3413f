//! A workspace's phase follows from what it waits for. Its LogicalCluster holds the facts, and its
//! Workspace repeats them for those who can read only the parent.

use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::metadata;
use insula_apis::time::Timestamp;
use insula_storage::Object;
use serde_json::Value;

pub const PHASE_LABEL: &str = "tenancy.kcp.io/phase";
/// Holds a LogicalCluster, and keeps its content whole, while it has terminators.
pub const TERMINATORS_FINALIZER: &str = "kcp.io/has-terminators";
const INACTIVE_ANNOTATIONS: [&str; 2] = ["core.kcp.io/inactive", "internal.kcp.io/inactive"];
pub const BINDINGS_INITIALIZED: &str = "APIBindingsInitialized";
const INITIALIZED: &str = "WorkspaceInitialized";

pub fn is_marked_inactive(cluster: &Value) -> bool {
    INACTIVE_ANNOTATIONS.iter().any(|key| cluster.at("metadata.annotations")[key] == "true")
}

/// Whether requests to the workspace of this LogicalCluster are refused. A deletion ends that.
pub fn is_inactive(cluster: &Object) -> bool {
    cluster.meta().label(PHASE_LABEL) == Some("Inactive")
}

fn phase_of(object: &Value) -> &'static str {
    let has = |list| object.at(list).count() > 0;
    match object.at("metadata.deletionTimestamp") {
        Value::Null if has("status.initializers") => "Initializing",
        Value::Null if object["kind"] == "LogicalCluster" && is_marked_inactive(object) => {
            "Inactive"
        }
        Value::Null => "Ready",
        _ if has("status.terminators") => "Terminating",
        _ => "Deleting",
    }
}

fn set_phase(object: &mut Value, phase: &str) {
    object.set("status.phase", phase);
    metadata::set_label(object, PHASE_LABEL, phase);
}

/// Sets the phase of a Workspace or a LogicalCluster whose deletion has begun.
pub fn begin_deletion(object: &mut Value) {
    set_phase(object, phase_of(object));
}

/// Sets the phase, and the condition that names the initializers.
pub fn settle(object: &mut Value, now: Timestamp) {
    set_phase(object, phase_of(object));
    let pending: Vec<_> = object.at("status.initializers").texts().collect();
    let (holds, message) =
        (pending.is_empty(), format!("Initializers still exist: [{}]", pending.join(" ")));
    let (reason, message) = if holds { ("", "") } else { ("InitializerExists", &*message) };
    Condition { kind: INITIALIZED, holds, reason, message }.set_on(object, now);
}

/// Copies a LogicalCluster's state to its Workspace. Returns whether that changed anything.
pub fn mirror(workspace: &mut Value, cluster: &Value) -> bool {
    let before = workspace["status"].clone();
    set_phase(workspace, cluster.at("status.phase").text());
    for list in ["status.initializers", "status.terminators"] {
        workspace.set(list, cluster.at(list).clone());
    }
    let is_shared = |it: &&Value| {
        [INITIALIZED, BINDINGS_INITIALIZED, crate::CONTENT_DELETED].contains(&it["type"].text())
    };
    let conditions = workspace.slot("status.conditions").make_list();
    for condition in cluster.at("status.conditions").items().iter().filter(is_shared) {
        match conditions.iter_mut().find(|it| it["type"] == condition["type"]) {
            Some(known) => *known = condition.clone(),
            None => conditions.push(condition.clone()),
        }
    }
    workspace["status"] != before
}
