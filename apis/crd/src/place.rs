//! Which resource a definition defines, and where its objects are kept.

use insula_apis::Resource;

/// Stands for the empty group at the end of a name.
const CORE: &str = "core";
/// Keeps the objects of a definition apart from those of the built-in kind that it replaces.
const STAND_IN: &str = "customresources";

/// Kubernetes' groups that are no domain. A definition may use them all the same.
pub(crate) const SHORT_GROUPS: [&str; 4] = ["apps", "autoscaling", "batch", "policy"];

/// Whether this is a built-in resource that kcp lacks, and that a definition or a binding may
/// therefore replace. Stored keys depend on the answer, so the list must not change.
pub fn is_workload(resource: &Resource) -> bool {
    matches!(
        resource.as_str(),
        "endpoints"
            | "limitranges"
            | "nodes"
            | "persistentvolumeclaims"
            | "persistentvolumes"
            | "pods"
            | "podtemplates"
            | "replicationcontrollers"
            | "services"
            | "controllerrevisions.apps"
            | "daemonsets.apps"
            | "deployments.apps"
            | "replicasets.apps"
            | "statefulsets.apps"
            | "horizontalpodautoscalers.autoscaling"
            | "cronjobs.batch"
            | "jobs.batch"
            | "endpointslices.discovery.k8s.io"
            | "ingressclasses.networking.k8s.io"
            | "ingresses.networking.k8s.io"
            | "networkpolicies.networking.k8s.io"
            | "runtimeclasses.node.k8s.io"
            | "poddisruptionbudgets.policy"
            | "priorityclasses.scheduling.k8s.io"
            | "csidrivers.storage.k8s.io"
            | "csinodes.storage.k8s.io"
            | "storageclasses.storage.k8s.io"
            | "volumeattachments.storage.k8s.io"
    )
}

/// The name that a definition of this resource has.
pub fn name_for(resource: &Resource) -> Resource {
    match resource.group() {
        "" => Resource::new(CORE, resource.plural()),
        _ => resource.plain(),
    }
}

/// The resource that the definition with this name defines.
pub fn defined_by(name: &str) -> Resource {
    match name.split_once('.') {
        Some((plural, CORE)) => plural.into(),
        _ => name.into(),
    }
}

/// Where the objects of the definition with this name are kept.
pub fn stored_by(name: &str) -> Resource {
    let resource = defined_by(name);
    if is_workload(&resource) { resource.with_identity(STAND_IN) } else { resource }
}
