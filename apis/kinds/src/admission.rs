//! What upstream's default admission plugins do to the built-in kinds.

use std::cmp::Reverse;

use insula_apis::quantity::Quantity;
use insula_apis::{ApiError, Resource};

use crate::common::prelude::*;
use crate::network::ingress::CLASS_ANNOTATION;
use crate::storage::{self, class_of};
use crate::{Lookup, pod};

const INGRESS_CLASSES: Resource = Resource::of("ingressclasses.networking.k8s.io");
const STORAGE_CLASSES: Resource = Resource::of("storageclasses.storage.k8s.io");

/// Admits a create or an update. Of subresources, call it only for `ephemeralcontainers`.
pub fn admit(
    kind: &Kind,
    object: &mut Value,
    old: Option<&Value>,
    cluster: &impl Lookup,
) -> Result<(), ApiError> {
    let mut refusal = None;
    match (kind.stored_as.as_str(), old) {
        ("pods", _) => return pod::admit(object, old, cluster),
        ("nodes", None) => taint_as_not_ready(object),
        ("ingresses.networking.k8s.io", None) => default_ingress_class(object, cluster),
        ("persistentvolumeclaims", None) => default_storage_class(object, cluster),
        ("persistentvolumeclaims", Some(old)) => refusal = resize_refusal(object, old, cluster),
        ("priorityclasses.scheduling.k8s.io", _) if object["globalDefault"].flag() => {
            refusal = second_default_refusal(object, old, cluster.list(&kind.resource, ""));
        }
        _ => {}
    }
    refusal.map_or(Ok(()), |why| Err(ApiError::forbidden(&kind.resource, table::name(object), why)))
}

fn taint_as_not_ready(node: &mut Value) {
    const KEY: &str = "node.kubernetes.io/not-ready";
    let taints = node.slot("spec.taints").make_list();
    if !taints.iter().any(|taint| taint["key"] == KEY && taint["effect"] == "NoSchedule") {
        taints.push(json!({"key": KEY, "effect": "NoSchedule"}));
    }
}

/// Of several default classes the newest wins, and then the first by name.
fn default_among(classes: &[Value], is_default: impl Fn(&Value) -> bool) -> Option<&str> {
    let defaults = classes.iter().filter(|class| is_default(class));
    let ranked =
        defaults.map(|it| (Reverse(it.at("metadata.creationTimestamp").text()), table::name(it)));
    ranked.min().map(|(_, name)| name)
}

fn default_ingress_class(ingress: &mut Value, cluster: &impl Lookup) {
    const FIELD: &str = "spec.ingressClassName";
    if ingress.at(FIELD).is_null() && annotation(ingress, CLASS_ANNOTATION).is_none() {
        let is_default = |class: &Value| {
            annotation(class, "ingressclass.kubernetes.io/is-default-class") == Some("true")
        };
        ingress.set(FIELD, default_among(&cluster.list(&INGRESS_CLASSES, ""), is_default));
    }
}

fn default_storage_class(claim: &mut Value, cluster: &impl Lookup) {
    if class_of(claim).is_none() {
        let classes = cluster.list(&STORAGE_CLASSES, "");
        claim.set("spec.storageClassName", default_among(&classes, storage::is_default_class));
    }
}

fn resize_refusal(claim: &Value, old: &Value, cluster: &impl Lookup) -> Option<String> {
    let size = |claim: &Value| Quantity::of(claim.at("spec.resources.requests.storage"));
    // Validation refuses any change to the size of an unbound claim.
    if size(claim) <= size(old) || old.at("status.phase") != "Bound" {
        return None;
    }
    let class = class_of(claim).filter(|class| class_of(old) == Some(class));
    let class = class.and_then(|class| cluster.get(&STORAGE_CLASSES, "", class));
    let why = "only dynamically provisioned pvc can be resized and the storageclass that \
        provisions the pvc must support resize";
    class.is_none_or(|class| !class["allowVolumeExpansion"].flag()).then(|| why.into())
}

fn second_default_refusal(class: &Value, old: Option<&Value>, all: Vec<Value>) -> Option<String> {
    let defaults = all.iter().filter(|class| class["globalDefault"].flag());
    let current = table::name(defaults.min_by_key(|class| class["value"].int())?);
    (old.is_none() || current != table::name(class)).then(|| {
        format!("PriorityClass {current} is already marked as default. Only one default can exist")
    })
}
