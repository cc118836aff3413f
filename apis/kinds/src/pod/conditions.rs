//! Reading and setting `status.conditions`.

use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use serde_json::Value;

/// The status of the object's condition of this type; empty if it has none.
pub fn status<'v>(object: &'v Value, kind: &str) -> &'v str {
    let mut conditions = object.at("status.conditions").items().iter();
    conditions.find(|condition| condition["type"] == kind).map_or("", |it| it["status"].text())
}

/// Whether any condition of this type is true.
pub fn holds(object: &Value, kind: &str) -> bool {
    let conditions = object.at("status.conditions").items();
    conditions.iter().any(|condition| condition["type"] == kind && condition["status"] == "True")
}

/// Sets one of a pod's conditions, which have a probe time and may lack a reason.
pub fn set_on_pod(pod: &mut Value, mut condition: Value, now: Timestamp) {
    condition["lastProbeTime"] = Value::Null;
    insula_apis::condition::set(pod, condition, now);
}
