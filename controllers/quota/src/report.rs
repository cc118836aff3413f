//! Every limit that binds a workspace, for a UsageReview.

use insula_apis::json::Json;
use insula_apis::{ClusterId, Resource};
use insula_storage::{Object, Snapshot, Usage};
use serde_json::{Value, json};

use crate::Capacity;
use crate::limits::{self, Quota};
use crate::logical_cluster::{OBJECT_LIMIT, object_limit, path_of};

/// The items of `status.quotas`, nearest first. A namespace's own quotas are among them only if
/// `may_list` that namespace's.
pub fn report(
    state: &Snapshot,
    id: ClusterId,
    capacity: Capacity,
    may_list: impl Fn(&str) -> bool,
) -> Vec<Value> {
    let Some(view) = state.cluster(id) else { return Vec::new() };
    let path = path_of(state, id);
    let local = view.list(&Resource::RESOURCE_QUOTAS, "", None).filter_map(|quota| {
        let namespace = Quota::of(quota).target.as_str();
        (namespace.is_empty() || may_list(namespace)).then(|| {
            let mut item = item(quota, &path, view.usage(namespace));
            item.set("namespace", (!namespace.is_empty()).then_some(namespace));
            item
        })
    });
    let objects = object_limit(view)
        .map(|(used, hard)| single("LogicalCluster", OBJECT_LIMIT, &path, "objects", [used, hard]));
    let inherited = limits::over_cluster(state, id)
        .map(|(top, quota)| item(quota, &path_of(state, top), state.subtree(top)));
    let share = capacity.share(state, id).map(|it| {
        single(
            "Server",
            "max-store-bytes",
            &path_of(state, it.top),
            "store.bytes",
            [it.used, it.hard],
        )
    });
    local.chain(objects).chain(inherited).chain(share).collect()
}

fn item(object: &Object, workspace: &str, usage: Usage) -> Value {
    let quota = Quota::of(object);
    let hard: Value =
        quota.limits.iter().map(|it| (it.key.as_str(), it.hard.to_string())).collect();
    let mut item = json!({"kind": object.kind(), "name": object.key().name, "workspace": workspace, "hard": hard});
    item.set("used", quota.show_used(usage, |_| true));
    item
}

fn single(kind: &str, name: &str, workspace: &str, key: &str, amounts: [i64; 2]) -> Value {
    let [used, hard] = amounts.map(|amount| json!({key: amount.to_string()}));
    json!({"kind": kind, "name": name, "workspace": workspace, "used": used, "hard": hard})
}
