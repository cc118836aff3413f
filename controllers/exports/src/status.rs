//! Conditions as kcp writes them.

use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use serde_json::Value;

/// Why a condition does not hold.
#[derive(Clone, Debug)]
pub struct Problem {
    pub reason: &'static str,
    pub message: String,
}

impl Problem {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

pub fn report(object: &mut Value, kind: &str, problem: Option<&Problem>, now: Timestamp) {
    let (reason, message) = problem.map_or(("", ""), |it| (it.reason, &it.message));
    Condition { kind, holds: problem.is_none(), reason, message }.set_on(object, now);
    if let Some(written) =
        object.items_mut("status.conditions").iter_mut().find(|it| it["type"] == kind)
    {
        written.set("severity", problem.map(|_| "Error"));
    }
}

/// `None` if there is no such condition.
pub fn holds(object: &Value, kind: &str) -> Option<bool> {
    let found = object.at("status.conditions").items().iter().find(|it| it["type"] == kind);
    found.map(|it| it["status"] == "True")
}
