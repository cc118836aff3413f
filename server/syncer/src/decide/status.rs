//! What a tenant's pod is told. Each function returns the pod to write, if that differs.

use std::fmt;

use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_placement::delivery::{SYNCED, mark_lost};
use serde_json::Value;

const CONTAINER_STATUSES: [&str; 3] =
    ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];
const FACTS: [&str; 8] =
    ["phase", "reason", "message", "startTime", "hostIP", "hostIPs", "podIP", "podIPs"];

/// Why a pod has no copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub reason: &'static str,
    pub message: String,
}

impl Obstacle {
    pub fn new(reason: &'static str, message: &str) -> Self {
        Self { reason, message: message.into() }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Obstacle {}

pub fn following(original: &Value, copy: &Value, now: Timestamp) -> Option<Value> {
    let mut pod = original.clone();
    for field in FACTS.into_iter().chain(CONTAINER_STATUSES) {
        pod["status"].set(field, copy["status"][field].clone());
    }
    for list in CONTAINER_STATUSES {
        for container in pod["status"].items_mut(list) {
            container.remove_at("allocatedResourcesStatus");
        }
    }
    let conditions = pod.slot("status.conditions").make_list();
    for theirs in copy.at("status.conditions").items().iter().filter(|it| it["type"] != SYNCED) {
        let mut theirs = theirs.clone();
        let own = conditions.iter_mut().find(|own| own["type"] == theirs["type"]);
        // The copy has generations of its own.
        theirs.set("observedGeneration", own.as_ref().map(|it| it["observedGeneration"].clone()));
        match own {
            Some(own) => *own = theirs,
            None => conditions.push(theirs),
        }
    }
    set_synced(&mut pod, None, now);
    (pod != *original).then_some(pod)
}

/// A new message alone is not written: a refusal may be worded differently each time, and each
/// write brings another attempt.
pub fn held_back(original: &Value, obstacle: &Obstacle, now: Timestamp) -> Option<Value> {
    let mut conditions = original.at("status.conditions").items().iter();
    let is_told = conditions.any(|it| it["type"] == SYNCED && it["reason"] == obstacle.reason);
    (!is_told).then(|| {
        let mut pod = original.clone();
        set_synced(&mut pod, Some(obstacle), now);
        pod.set("status.message", &*obstacle.message);
        pod
    })
}

pub fn lost(original: &Value, now: Timestamp) -> Value {
    let mut pod = original.clone();
    mark_lost(&mut pod, "Gone", "the pod is no longer on the real cluster", now);
    pod
}

fn set_synced(pod: &mut Value, obstacle: Option<&Obstacle>, now: Timestamp) {
    let (reason, message) = obstacle.map_or(("", ""), |it| (it.reason, &it.message));
    Condition { kind: SYNCED, holds: obstacle.is_none(), reason, message }.set_on(pod, now);
    // As the server stores it.
    for condition in pod.items_mut("status.conditions") {
        condition.make_object().entry("lastProbeTime").or_insert(Value::Null);
    }
}
