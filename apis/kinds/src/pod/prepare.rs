//! What the server sets, keeps and drops when a pod or a template is written.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Write};
use serde_json::{Value, json};

use super::defaults::{STATUS_LISTS, drop_if_empty};
use super::profiles::{self, APPARMOR_FIELD, APPARMOR_PREFIX};
use super::{
    POD_AFFINITIES, PREFERRED_AFFINITY, REQUIRED_AFFINITY, conditions, each_container_mut,
    is_sidecar, is_windows, name_of, resources, validation,
};

const KEPT_BY_SPEC_SUBRESOURCES: [&str; 5] = [
    "status",
    "metadata.annotations",
    "metadata.finalizers",
    "metadata.labels",
    "metadata.ownerReferences",
];

/// Gives these fields their old values again.
pub fn restore(object: &mut Value, old: &Value, paths: &[&str]) {
    paths.iter().for_each(|path| object.set(path, old.at(path).clone()));
}

pub(super) fn pod(pod: &mut Value, write: &Write) {
    let Some(old) = write.old else { return create(pod, write.now) };
    match write.subresource {
        "status" => status(pod, old),
        "ephemeralcontainers" => {
            let containers = pod.remove_at("spec.ephemeralContainers");
            restore(pod, old, &["spec"]);
            restore(pod, old, &KEPT_BY_SPEC_SUBRESOURCES);
            pod.set("spec.ephemeralContainers", containers);
        }
        "resize" => resize(pod, old),
        _ => {}
    }
    drop_disabled(pod.slot("spec"));
}

fn create(pod: &mut Value, now: Timestamp) {
    let stated = pod.remove_at("status.qosClass");
    let class = stated.unwrap_or_else(|| resources::qos_class(&pod["spec"]).into());
    pod.set("status", json!({"phase": "Pending", "qosClass": class}));
    if pod.at("spec.schedulingGates").count() > 0 {
        let gated = json!({
            "type": "PodScheduled",
            "status": "False",
            "reason": "SchedulingGated",
            "message": "Scheduling is blocked due to non-empty scheduling gates",
        });
        conditions::set_on_pod(pod, gated, now);
    }
    let mut spec = pod.slot("spec").take();
    drop_disabled(&mut spec);
    merge_label_keys(&mut spec, pod.at("metadata.labels"));
    adopt_apparmor_annotations(&mut spec, pod.at("metadata.annotations"));
    pod["spec"] = spec;
}

/// Drops the fields of features that are off by default.
pub fn drop_disabled(spec: &mut Value) {
    spec.remove_at("hostnameOverride");
    let mut images = HashSet::default();
    for volume in spec.items_mut("volumes") {
        if volume.get("image").is_some() {
            images.insert(name_of(volume).to_owned());
        }
        for projection in volume.items_mut("projected.sources") {
            projection.remove_at("clusterTrustBundle");
            projection.remove_at("podCertificate");
        }
    }
    if !images.is_empty() {
        retain(spec, "volumes", |volume| volume.get("image").is_none());
        each_container_mut(spec, |container| {
            retain(container, "volumeMounts", |mount| !images.contains(name_of(mount)));
        });
    }
    for list in super::CONTAINER_LISTS {
        for container in spec.items_mut(list) {
            container.remove_at("restartPolicyRules");
            if !(list == "initContainers" && is_sidecar(container)) {
                container.remove_at("restartPolicy");
            }
            if container.remove_at("lifecycle.stopSignal").is_some() {
                drop_if_empty(container, "lifecycle");
            }
            for variable in container.items_mut("env") {
                variable.remove_at("valueFrom.fileKeyRef");
            }
        }
    }
}

fn retain(object: &mut Value, list: &str, keep: impl FnMut(&Value) -> bool) {
    object.slot(list).make_list().retain(keep);
    drop_if_empty(object, list);
}

/// Pins `matchLabelKeys` and `mismatchLabelKeys` to the labels that the pod starts with.
fn merge_label_keys(spec: &mut Value, labels: &Value) {
    let merge = |term: &mut Value| {
        if term["labelSelector"].is_null() {
            return;
        }
        for (keys, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
            // A label too long to be valid is refused anyway, and must not be multiplied first.
            let value_of = |key: &str| labels.get(key).filter(|value| value.text().len() <= 63);
            let requirement =
                |key| Some(json!({"key": key, "operator": operator, "values": [value_of(key)?]}));
            let added: Vec<_> = term[keys].texts().filter_map(requirement).collect();
            if !added.is_empty() {
                term.slot("labelSelector.matchExpressions").make_list().extend(added);
            }
        }
    };
    spec.items_mut("topologySpreadConstraints").iter_mut().for_each(merge);
    for path in POD_AFFINITIES {
        let Some(affinity) = spec.at_mut(path) else { continue };
        affinity.items_mut(REQUIRED_AFFINITY).iter_mut().for_each(merge);
        let preferred = affinity.items_mut(PREFERRED_AFFINITY).iter_mut();
        preferred.filter_map(|item| item.get_mut("podAffinityTerm")).for_each(merge);
    }
}

fn adopt_apparmor_annotations(spec: &mut Value, annotations: &Value) {
    if annotations.is_null() || is_windows(spec) {
        return;
    }
    let of_pod = spec.at(APPARMOR_FIELD).clone();
    each_container_mut(spec, |container| {
        let annotation = profiles::annotation(annotations, APPARMOR_PREFIX, container);
        let Some(profile) = annotation.and_then(|(_, text)| profiles::apparmor(text)) else {
            return;
        };
        let mut errors = FieldErrors::default();
        validation::apparmor_profile(Cursor::root(&profile), &mut errors);
        if errors.is_empty() && profile != of_pod {
            container.set_default(APPARMOR_FIELD, profile);
        }
    });
}

fn status(pod: &mut Value, old: &Value) {
    restore(pod, old, &["metadata.ownerReferences"]);
    for field in ["status.qosClass", "status.observedGeneration"] {
        if pod.at(field).is_null() {
            restore(pod, old, &[field]);
        }
    }
    // Clients that predate `observedGeneration` must not erase it.
    let mut observed = HashMap::<_, VecDeque<_>>::default();
    for condition in old.at("status.conditions").items() {
        let generation = &condition["observedGeneration"];
        observed.entry(condition["type"].text()).or_default().push_back(generation);
    }
    for condition in pod.items_mut("status.conditions") {
        let before = observed.get_mut(condition["type"].text()).and_then(VecDeque::pop_front);
        if condition["observedGeneration"].is_null() {
            condition.set("observedGeneration", before.cloned());
        }
    }
    pod.remove_at("status.extendedResourceClaimStatus");
    for list in STATUS_LISTS {
        for status in pod.items_mut(list) {
            status.remove_at("allocatedResourcesStatus");
        }
    }
}

/// Containers that were added, removed or reordered stay as written, for validation to refuse.
fn resize(pod: &mut Value, old: &Value) {
    const LISTS: [&str; 2] = ["spec.containers", "spec.initContainers"];
    if LISTS.iter().any(|list| pod.at(list).count() != old.at(list).count()) {
        return;
    }
    let written = LISTS.map(|list| (list, pod.remove_at(list).unwrap_or_default()));
    restore(pod, old, &["spec"]);
    restore(pod, old, &KEPT_BY_SPEC_SUBRESOURCES);
    for (list, written) in written {
        if !written.items().iter().map(name_of).eq(old.at(list).items().iter().map(name_of)) {
            pod.set(list, written);
            continue;
        }
        for (container, written) in pod.items_mut(list).iter_mut().zip(written.items()) {
            restore(container, written, &["resources", "resizePolicy"]);
        }
    }
}

/// Leaves node affinity out of a `spec` that is about to be compared.
pub fn forget_node_affinity(spec: &mut Value) {
    spec.remove_at("affinity.nodeAffinity");
    drop_if_empty(spec, "affinity");
}
