//! Defaults of pods and of pod templates.

use insula_apis::json::Json;
use serde_json::{Value, json};

use super::{each_container_mut, image, resources};
use crate::common::{self, claim};

/// Annotations from before init containers had fields. They are never stored.
const INIT_CONTAINER_ANNOTATIONS: [&str; 4] = [
    "pod.alpha.kubernetes.io/init-containers",
    "pod.alpha.kubernetes.io/init-container-statuses",
    "pod.beta.kubernetes.io/init-containers",
    "pod.beta.kubernetes.io/init-container-statuses",
];

pub(super) const STATUS_LISTS: [&str; 3] = [
    "status.initContainerStatuses",
    "status.containerStatuses",
    "status.ephemeralContainerStatuses",
];

/// Stores each text whose field is absent.
pub fn fill(object: &mut Value, texts: &[(&str, &str)]) {
    texts.iter().for_each(|(path, text)| object.set_default(path, *text));
}

/// Removes a list or map that has become empty, as Go's `omitempty` would.
pub fn drop_if_empty(object: &mut Value, path: &str) {
    if object.at(path).count() == 0 {
        object.remove_at(path);
    }
}

pub fn remove_annotations(object: &mut Value, keys: &[&str]) {
    if let Some(annotations) = object.at_mut("metadata.annotations") {
        annotations.make_object().retain(|key, _| !keys.contains(&key.as_str()));
        drop_if_empty(object, "metadata.annotations");
    }
}

/// Defaults for the `metadata` and `spec` that a template has in common with a pod.
pub fn template(template: &mut Value) {
    remove_annotations(template, &INIT_CONTAINER_ANNOTATIONS);
    let spec = template.slot("spec");
    fill(spec, &[("dnsPolicy", "ClusterFirst"), ("restartPolicy", "Always")]);
    spec.set_default("schedulerName", "default-scheduler");
    spec.set_default("securityContext", json!({}));
    spec.set_default("terminationGracePeriodSeconds", 30);
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        set_service_account(spec, account);
    }
    round(spec, &["overhead", "resources.limits", "resources.requests"]);
    each_container_mut(spec, container);
    spec.items_mut("volumes").iter_mut().for_each(volume);
}

/// The field has an older name, which always mirrors it.
pub(super) fn set_service_account(spec: &mut Value, name: Value) {
    spec.set("serviceAccount", name.clone());
    spec.set("serviceAccountName", name);
}

pub(super) fn pod(pod: &mut Value) {
    template(pod);
    let spec = pod.slot("spec");
    spec.set_default("enableServiceLinks", true);
    if spec["terminationGracePeriodSeconds"].int() < 0 {
        spec.set("terminationGracePeriodSeconds", 1);
    }
    let host_network = spec["hostNetwork"].flag();
    for list in ["initContainers", "containers"] {
        for container in spec.items_mut(list) {
            resources::request_the_limits(container.slot("resources"), |_| true);
            for port in container.items_mut("ports") {
                if host_network && port["containerPort"] != 0 {
                    port.set_default("hostPort", port["containerPort"].clone());
                }
            }
        }
    }
    resources::default_pod_level(spec);
    status(pod);
}

fn status(pod: &mut Value) {
    // `podIP` wins where the two disagree, since older kubelets patch only that.
    let (single, first) = (pod.at("status.podIP"), &pod.at("status.podIPs")[0]["ip"]);
    if single.is_null() && !first.text().is_empty() {
        pod.set("status.podIP", first.clone());
    } else if !single.is_null() && single != first {
        pod.set("status.podIPs", json!([{"ip": single}]));
    }
    for list in STATUS_LISTS {
        for status in pod.items_mut(list) {
            round(status, &["allocatedResources", "resources.limits", "resources.requests"]);
        }
    }
}

fn round(object: &mut Value, lists: &[&str]) {
    lists.iter().for_each(|list| common::resources::round_up(object.at_mut(list)));
}

fn container(container: &mut Value) {
    if container["imagePullPolicy"].is_null() {
        container.set("imagePullPolicy", image::default_pull_policy(container["image"].text()));
    }
    container.set_default("terminationMessagePath", "/dev/termination-log");
    container.set_default("terminationMessagePolicy", "File");
    round(container, &["resources.limits", "resources.requests"]);
    container.items_mut("ports").iter_mut().for_each(|port| port.set_default("protocol", "TCP"));
    for source in container.items_mut("env").iter_mut().filter_map(|it| it.get_mut("valueFrom")) {
        field_reference(source);
    }
    for name in ["livenessProbe", "readinessProbe", "startupProbe"] {
        let Some(probe) = container.get_mut(name) else { continue };
        probe.set_default("timeoutSeconds", 1);
        probe.set_default("periodSeconds", 10);
        probe.set_default("successThreshold", 1);
        probe.set_default("failureThreshold", 3);
        handler(probe);
    }
    for hook in ["lifecycle.postStart", "lifecycle.preStop"] {
        container.at_mut(hook).into_iter().for_each(handler);
    }
}

fn handler(handler: &mut Value) {
    if let Some(request) = handler.get_mut("httpGet") {
        fill(request, &[("path", "/"), ("scheme", "HTTP")]);
    }
    if let Some(call) = handler.get_mut("grpc") {
        call.set_default("service", "");
    }
}

fn field_reference(holder: &mut Value) {
    if let Some(reference) = holder.get_mut("fieldRef") {
        reference.set_default("apiVersion", "v1");
    }
}

fn volume(volume: &mut Value) {
    if volume.entries().all(|(field, _)| field == "name") {
        volume.set("emptyDir", json!({}));
    }
    volume.items_mut("downwardAPI.items").iter_mut().for_each(field_reference);
    for projection in volume.items_mut("projected.sources") {
        projection.items_mut("downwardAPI.items").iter_mut().for_each(field_reference);
        if let Some(token) = projection.get_mut("serviceAccountToken") {
            token.set_default("expirationSeconds", 3600);
        }
    }
    if let Some(spec) = volume.at_mut("ephemeral.volumeClaimTemplate.spec") {
        claim::default_spec(spec);
    }
    volume_sources(volume);
}

/// The sources in a pod's volume, or in the `spec` of a PersistentVolume.
pub fn volume_sources(holder: &mut Value) {
    for (kind, source) in holder.make_object() {
        match kind.as_str() {
            "configMap" | "downwardAPI" | "projected" | "secret" => {
                source.set_default("defaultMode", 0o644);
            }
            "hostPath" => source.set_default("type", ""),
            "iscsi" => source.set_default("iscsiInterface", "default"),
            "rbd" => fill(
                source,
                &[("pool", "rbd"), ("user", "admin"), ("keyring", "/etc/ceph/keyring")],
            ),
            "scaleIO" => fill(source, &[("storageMode", "ThinProvisioned"), ("fsType", "xfs")]),
            "azureDisk" => {
                fill(
                    source,
                    &[("cachingMode", "ReadWrite"), ("fsType", "ext4"), ("kind", "Shared")],
                );
                source.set_default("readOnly", false);
            }
            _ => {}
        }
    }
}
