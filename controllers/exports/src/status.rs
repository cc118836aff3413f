//! Conditions as kcp writes them.

use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_native::NotReady;
use serde_json::Value;

pub fn report(object: &mut Value, kind: &str, problem: Option<&NotReady>, now: Timestamp) {
    let (reason, message) = problem.map_or(("", ""), |it| (it.reason, &it.message));
    Condition { kind, holds: problem.is_none(), reason, message }.set_on(object, now);
    if let Some(written) =
        object.items_mut("status.conditions").iter_mut().find(|it| it["type"] == kind)
    {
        written.set("severity", problem.map(|_| "Error"));
    }
}
