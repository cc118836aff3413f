//! The objects that `root` always has.

use insula_apis::{ClusterId, Resource};
use insula_storage::Key;
use serde_json::{Value, json};

use super::WORKSPACE_TYPES;

pub const SHARDS: Resource = Resource::of("shards.core.kcp.io");
pub const SHARD_NAME: &str = "root";
const TYPE_NAMES: [&str; 5] = ["universal", "root", "organization", "team", "home"];

pub fn is_built_in(cluster: ClusterId, type_name: &str) -> bool {
    cluster == ClusterId::ROOT && TYPE_NAMES.contains(&type_name)
}

fn type_spec(name: &str) -> Value {
    let named = |name: &str| json!({"name": name, "path": "root"});
    let mut spec = match name {
        "universal" => return json!({}),
        "root" => json!({
            "defaultChildWorkspaceType": named("organization"),
            "limitAllowedParents": {"none": true},
        }),
        "organization" => json!({
            "limitAllowedChildren": {"types": [named("universal")]},
            "limitAllowedParents": {"types": [named("root")]},
        }),
        "team" => json!({"limitAllowedParents": {"types": [named("organization"), named("team")]}}),
        _ => json!({"limitAllowedParents": {"none": true}}),
    };
    spec["extend"] = json!({"with": [named("universal")]});
    spec
}

pub fn root_content() -> impl Iterator<Item = (Key, Value)> {
    let types = TYPE_NAMES.map(|name| {
        let object = json!({
            "apiVersion": "tenancy.kcp.io/v1alpha1",
            "kind": "WorkspaceType",
            "metadata": {"name": name},
            "spec": type_spec(name),
        });
        (Key::new(&WORKSPACE_TYPES, "", name), object)
    });
    let shard = json!({
        "apiVersion": "core.kcp.io/v1alpha1",
        "kind": "Shard",
        "metadata": {"name": SHARD_NAME, "labels": {"name": SHARD_NAME}},
    });
    types.into_iter().chain([(Key::new(&SHARDS, "", SHARD_NAME), shard)])
}
