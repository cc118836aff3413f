//! The copy of a pod: the tenant's workload, without whatever would mean something else downstream.

use insula_apis::json::Json;
use insula_placement::delivery::{CONTAINER_LISTS, drop_api_access, requests, visit_references};
use serde_json::{Value, json};

use super::config::name_of_copy;
use super::marks::{ORIGINAL, REQUESTS, Stamp, digest};
use super::status::Obstacle;

/// On a copy: which labels and annotations it was given, and a digest of all that can change.
const COPIED: &str = "insula.dev/copied";
const MAPS: [&str; 2] = ["labels", "annotations"];
const RESERVED_KEYS: [&str; 4] =
    ["insula.dev/", "kcp.io/", "kubernetes.io/config.", "kubectl.kubernetes.io/last-applied"];
/// These name things in the tenant's workspace, or are worked out from such things.
const DROPPED: [&str; 10] = [
    "nodeName",
    "serviceAccount",
    "serviceAccountName",
    "priority",
    "priorityClassName",
    "preemptionPolicy",
    "schedulerName",
    "runtimeClassName",
    "overhead",
    "readinessGates",
];
const VOLUME_FIELDS: [&str; 7] =
    ["name", "configMap", "secret", "projected", "downwardAPI", "emptyDir", "image"];
const PROJECTIONS: [&str; 3] = ["configMap", "secret", "downwardAPI"];
const BRIEF_OUTAGES: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

pub fn copy(original: &Value, stamp: &Stamp) -> Result<Value, Obstacle> {
    let mut spec = spec(original);
    let unsupported = (spec["volumes"].items().iter().flat_map(Json::entries))
        .find_map(|(field, _)| (!VOLUME_FIELDS.contains(&field)).then_some(field));
    let claims = (spec["resourceClaims"].count() > 0).then_some("resourceClaims");
    if let Some(field) = unsupported.or(claims) {
        let message = format!("a placed pod cannot use {field}: it would reach past its tenant");
        return Err(Obstacle::new("Unsupported", &message));
    }
    // They can only be added later.
    spec.remove_at("ephemeralContainers");
    let mut metadata = stamp.metadata(original.at("metadata.name").text());
    let mut changeable = changeable(original);
    for map in MAPS {
        metadata[map].make_object().append(changeable["metadata"][map].make_object());
    }
    metadata["annotations"][ORIGINAL] = original.at("metadata.uid").clone();
    metadata["annotations"][REQUESTS] = requests(original).to_value().to_string().into();
    Ok(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}

fn spec(original: &Value) -> Value {
    let mut spec = original["spec"].clone();
    drop_api_access(&mut spec);
    DROPPED.iter().for_each(|field| drop(spec.remove_at(field)));
    spec["automountServiceAccountToken"] = false.into();
    spec["enableServiceLinks"] = false.into();
    for volume in spec.items_mut("volumes") {
        if let Some(Value::Array(sources)) = volume.at_mut("projected.sources") {
            sources.retain(|it| it.entries().all(|(kind, _)| PROJECTIONS.contains(&kind)));
        }
    }
    visit_references(&mut spec, |resource, name| *name = name_of_copy(resource, name));
    for list in CONTAINER_LISTS {
        for variable in spec.items_mut(list).iter_mut().flat_map(|it| it.items_mut("env")) {
            if variable.at("valueFrom.fieldRef.fieldPath") == "metadata.namespace" {
                let namespace = original.at("metadata.namespace");
                *variable = json!({"name": variable["name"], "value": namespace});
            }
        }
    }
    confine_affinity(&mut spec);
    confine_tolerations(&mut spec);
    spec
}

/// A pod must not follow or repel other tenants' pods.
fn confine_affinity(spec: &mut Value) {
    for kind in ["podAffinity", "podAntiAffinity"] {
        for (strength, term) in [("required", ""), ("preferred", "podAffinityTerm.")] {
            let list = format!("affinity.{kind}.{strength}DuringSchedulingIgnoredDuringExecution");
            for entry in spec.items_mut(&list) {
                entry.remove_at(&format!("{term}namespaces"));
                entry.remove_at(&format!("{term}namespaceSelector"));
            }
        }
    }
}

/// Taints keep tenants off nodes, except those that are named after a resource that the pod needs.
fn confine_tolerations(spec: &mut Value) {
    let Some(Value::Array(mut tolerations)) = spec.remove_at("tolerations") else { return };
    // A limit alone, or a request of zero, would be met by any node.
    let needs = requests(&json!({"spec": spec}));
    tolerations.retain(|toleration| {
        let key = toleration["key"].text();
        (BRIEF_OUTAGES.contains(&key) && toleration["effect"] == "NoExecute") || needs.has(key)
    });
    spec["tolerations"] = tolerations.into();
}

/// What can change in a running pod, as a strategic merge patch.
fn changeable(original: &Value) -> Value {
    let (mut patch, mut record) = (json!({}), json!({}));
    for map in MAPS {
        let entries = original["metadata"][map].entries();
        let own = entries.filter(|(key, _)| !RESERVED_KEYS.iter().any(|it| key.starts_with(it)));
        patch["metadata"][map] = own.map(|(key, value)| (key, value.clone())).collect();
        record[map] = patch["metadata"][map].entries().map(|(key, _)| key).collect();
    }
    for list in ["initContainers", "containers"] {
        let containers = original["spec"][list].items().iter();
        let images = containers.map(|it| json!({"name": it["name"], "image": it["image"]}));
        patch["spec"].set(list, Some(images.collect::<Vec<_>>()).filter(|it| !it.is_empty()));
    }
    patch.set("spec.activeDeadlineSeconds", original.at("spec.activeDeadlineSeconds").clone());
    record["digest"] = digest(&patch).into();
    patch["metadata"]["annotations"][COPIED] = record.to_string().into();
    patch
}

/// The patch for what has changed in the original. What the real cluster has added or rewritten in
/// the copy is no reason for one.
pub fn amendment(original: &Value, copy: &Value) -> Option<Value> {
    let (mut patch, record) = (changeable(original), &copy.at("metadata.annotations")[COPIED]);
    if patch.at("metadata.annotations")[COPIED] == *record {
        return None;
    }
    let record: Value = serde_json::from_str(record.text()).unwrap_or_default();
    for map in MAPS {
        for key in record[map].texts() {
            patch["metadata"][map].make_object().entry(key).or_insert(Value::Null);
        }
    }
    Some(patch)
}

/// The patch that adds the ephemeral containers that the copy lacks.
pub fn new_ephemeral_containers(original: &Value, copy: &Value) -> Option<Value> {
    const LIST: &str = "spec.ephemeralContainers";
    let is_new = |new: &&Value| copy.at(LIST).items().iter().all(|it| it["name"] != new["name"]);
    original.at(LIST).items().iter().find(is_new)?;
    let spec = spec(original);
    let added: Vec<_> = spec["ephemeralContainers"].items().iter().filter(is_new).collect();
    Some(json!({"spec": {"ephemeralContainers": added}}))
}
