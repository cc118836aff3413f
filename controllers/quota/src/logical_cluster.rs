//! What a LogicalCluster says about its cluster: its place, and kcp's limit on its objects.

use insula_apis::json::Json;
use insula_apis::{ClusterId, Resource, User};
use insula_storage::{Cluster, Entries, Object, Place, Snapshot};
use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

pub const OBJECT_LIMIT: &str = "core.kcp.io/max-total-objects";

/// Decoding only this keeps the start of a server with very many workspaces quick.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stated {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "core.kcp.io/max-total-objects")]
    object_limit: SmolStr,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    owner: Owner,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    cluster: SmolStr,
    name: SmolStr,
}

struct ObjectLimit(i64);

pub fn prepare(cluster: &Object, entries: &mut Entries) {
    let Stated { metadata, spec } = serde_json::from_slice(&cluster.json()).unwrap_or_default();
    let Owner { cluster: parent, name } = spec.owner;
    entries.place = ClusterId::parse(&parent).map(|parent| Place { parent, name });
    if let Ok(limit @ 1..) = metadata.annotations.object_limit.parse() {
        cluster.memo(|_| ObjectLimit(limit));
        entries.tags.push((OBJECT_LIMIT, SmolStr::default()));
    }
}

/// The objects that count against the cluster's limit, and that limit, if it has one.
pub fn object_limit(view: &Cluster) -> Option<(i64, i64)> {
    let cluster = view.tagged((OBJECT_LIMIT, SmolStr::default())).next()?;
    let counted = view.len() as i64 - view.count(&Resource::EVENTS, "") as i64;
    Some((counted, cluster.memo(|_| ObjectLimit(0)).0))
}

/// Judges what an update of a LogicalCluster does to its limit on objects.
pub fn admit_object_limit(new: &Value, old: &Value, user: &User) -> Result<(), String> {
    let [new, old] = [new, old].map(|it| it.at("metadata.annotations")[OBJECT_LIMIT].as_str());
    match new {
        _ if new == old => Ok(()),
        _ if !user.is_privileged() => Err(format!(
            "only members of {} may change the annotation {OBJECT_LIMIT}",
            insula_apis::user::PRIVILEGED_GROUP
        )),
        Some(limit) if limit.parse::<i64>().is_err() => {
            Err(format!("the annotation {OBJECT_LIMIT} must be a whole number"))
        }
        _ => Ok(()),
    }
}

pub fn path_of(state: &Snapshot, id: ClusterId) -> String {
    let places: Vec<_> = state.lineage(id).map(|(_, place)| place).collect();
    let top = places.last().map_or(id, |place| place.parent).to_string();
    places.iter().rev().fold(top, |path, place| path + ":" + &place.name)
}
