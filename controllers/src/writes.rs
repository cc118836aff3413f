//! Writes that several controllers make.

use futures_util::future::join_all;
use insula_apis::time::{self, Timestamp};
use insula_apis::{ApiError, Reason};
use insula_storage::Object;
use serde_json::{Value, json};

/// Submits the writes in order, so that they share a commit. A real failure outranks a lost race.
pub async fn write_all(
    writes: Vec<impl Future<Output = Result<(), ApiError>>>,
) -> Result<(), ApiError> {
    let failures = join_all(writes).await.into_iter().filter_map(Result::err);
    failures.min_by_key(|error| error.is(Reason::Conflict)).map_or(Ok(()), Err)
}

/// An Event named after `topic` and the object, so that saying it again adds no other.
pub fn warning(about: &Object, topic: &str, reason: &str, message: &str, now: Timestamp) -> Value {
    let (key, uid, now) = (about.key(), &about.meta().uid, time::format(now));
    let namespace = if key.namespace.is_empty() { "default" } else { &key.namespace };
    json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": format!("{topic}.{uid}"), "namespace": namespace},
        "involvedObject": {
            "apiVersion": about.api_version(),
            "kind": about.kind(),
            "namespace": key.namespace,
            "name": key.name,
            "uid": uid,
        },
        "type": "Warning",
        "reason": reason,
        "message": message,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    })
}
