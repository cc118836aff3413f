//! Pods, and the pod templates that workloads embed.

mod admission;
pub(crate) mod binding;
pub mod conditions;
pub(crate) mod defaults;
mod eviction;
mod image;
pub(crate) mod prepare;
mod profiles;
mod resources;
mod service_account;
mod table;
pub(crate) mod validation;
pub(crate) mod warnings;

pub(crate) use admission::admit;
pub use binding::bind;
pub use eviction::{Eviction, evict};
use insula_apis::json::Json;
use insula_apis::kind::{Column, Subresource, scalar_text};
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write};
pub use resources::{has_pod_level, total};
use serde_json::Value;

use crate::common::{Build, builtin};

const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];
const REQUIRED_AFFINITY: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED_AFFINITY: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const POD_AFFINITIES: [&str; 2] = ["affinity.podAffinity", "affinity.podAntiAffinity"];

pub(crate) fn kind() -> Kind {
    let action = |name, body| Subresource { name, verbs: &["create"], body: Some(body) };
    let part = |name| Subresource { name, verbs: &["get", "patch", "update"], body: None };
    let fields = [
        "spec.host",
        "spec.hostNetwork",
        "spec.nodeName",
        "spec.restartPolicy",
        "spec.schedulerName",
        "spec.serviceAccountName",
        "status.nominatedNodeName",
        "status.phase",
        "status.podIP",
        "status.podIPs",
    ];
    let kind =
        builtin("v1", "Pod", "pods", Pod).short(&["po"]).in_all().with_status().with_generation();
    let kind = kind.selectable(&fields).conduct(|conduct| {
        conduct.returns_deleted = true;
        // `prepare` resets it, all but a stated QoS class.
        conduct.keeps_status_on_create = true;
    });
    let subresources = vec![
        action("binding", ("v1", "Binding")),
        part("ephemeralcontainers"),
        action("eviction", ("policy/v1", "Eviction")),
        part("resize"),
    ];
    Kind { subresources, ..kind }
}

/// The seconds that a DELETE waits for this pod to stop. Nothing runs a pod that is unbound or
/// finished, so it goes at once.
pub fn grace_period(pod: &Value, requested: Option<i64>) -> i64 {
    if pod.at("spec.nodeName").text().is_empty() || is_finished(pod) {
        return 0;
    }
    match requested.unwrap_or(pod.at("spec.terminationGracePeriodSeconds").int()) {
        ..0 => 1,
        seconds => seconds,
    }
}

fn is_finished(pod: &Value) -> bool {
    matches!(pod.at("status.phase").text(), "Succeeded" | "Failed")
}

fn is_mirror(pod: &Value) -> bool {
    !pod.at("metadata.annotations")[MIRROR_ANNOTATION].is_null()
}

fn is_windows(spec: &Value) -> bool {
    spec.at("os.name") == "windows"
}

/// Whether an init container keeps running beside the main ones.
fn is_sidecar(container: &Value) -> bool {
    container["restartPolicy"] == "Always"
}

/// The init and main containers, which are the ones that hold resources.
pub(crate) fn lasting_containers(spec: &Value) -> impl Iterator<Item = &Value> {
    spec["initContainers"].items().iter().chain(spec["containers"].items())
}

fn name_of(item: &Value) -> &str {
    item["name"].text()
}

fn each_container<'v>(spec: Cursor<'v, '_>, mut visit: impl FnMut(Cursor<'v, '_>)) {
    for list in CONTAINER_LISTS {
        spec.at(list).items().for_each(&mut visit);
    }
}

fn each_container_mut(spec: &mut Value, mut visit: impl FnMut(&mut Value)) {
    for list in CONTAINER_LISTS {
        spec.items_mut(list).iter_mut().for_each(&mut visit);
    }
}

/// Visits the terms of pod affinity and anti-affinity.
fn each_affinity_term(spec: Cursor, mut visit: impl FnMut(Cursor)) {
    for affinity in POD_AFFINITIES.into_iter().filter_map(|path| spec.at(path).set()) {
        affinity.at(REQUIRED_AFFINITY).items().for_each(&mut visit);
        affinity.at(PREFERRED_AFFINITY).items().for_each(|item| visit(item.at("podAffinityTerm")));
    }
}

struct Pod;

impl Rules for Pod {
    fn default(&self, pod: &mut Value) {
        defaults::pod(pod);
    }

    fn prepare(&self, pod: &mut Value, write: &Write) {
        prepare::pod(pod, write);
    }

    fn validate(&self, pod: &Value, write: &Write, errors: &mut FieldErrors) {
        validation::pod(Cursor::root(pod), write, errors);
    }

    fn warnings(&self, pod: &Value, write: &Write) -> Vec<String> {
        warnings::pod(Cursor::root(pod), write)
    }

    fn reset_fields(&self, subresource: &str) -> &'static [&'static str] {
        match subresource {
            "" => &["status"],
            "status" => &["spec", "metadata.deletionTimestamp", "metadata.ownerReferences"],
            // Upstream lets these writers own even what they cannot change.
            _ => &[],
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::columns()
    }

    fn cell_fields(&self) -> &'static [&'static str] {
        table::CELL_FIELDS
    }

    fn cells(&self, pod: &Value, now: Timestamp) -> Vec<Value> {
        table::cells(pod, now)
    }

    fn field_value(&self, pod: &Value, field: &str) -> String {
        match field {
            "spec.host" => scalar_text(pod.at("spec.nodeName")),
            "spec.hostNetwork" => pod.at(field).flag().to_string(),
            // Upstream accepts this selector and gives it no value.
            "status.podIPs" => String::new(),
            _ => scalar_text(pod.at(field)),
        }
    }
}
