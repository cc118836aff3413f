//! What the keys of `spec.hard` mean.

use insula_apis::Resource;
use insula_kinds::common::resources::{COMPUTE, is_huge_pages, is_native};
use smol_str::SmolStr;

use crate::scope::meter_prefix;

/// Follows the name of a storage class in a key.
pub const STORAGE_CLASS: &str = ".storageclass.storage.k8s.io/";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Objects,
    Bytes,
    Count(Resource),
    /// The meters whose names have this prefix.
    Meters(SmolStr),
}

impl Measure {
    /// For a ResourceQuota. `None` where upstream accepts the key but tracks nothing.
    pub fn in_namespace(key: &str) -> Option<Self> {
        let meters = |key: &str| Some(Self::Meters(meter_prefix(key)));
        let is_per_container = |name| COMPUTE.contains(&name) || is_huge_pages(name);
        let of_class = key.split_once(STORAGE_CLASS).map(|(_, what)| what);
        match key {
            "count/events" | "count/events.events.k8s.io" => None,
            "configmaps" | "replicationcontrollers" | "resourcequotas" | "secrets" | "services" => {
                Some(Self::Count(key.into()))
            }
            "persistentvolumeclaims" => meters("count/persistentvolumeclaims"),
            "pods" | "count/pods" | "count/persistentvolumeclaims" | "requests.storage" => {
                meters(key)
            }
            "services.nodeports" | "services.loadbalancers" => meters(key),
            "limits.cpu" | "limits.memory" | "limits.ephemeral-storage" => meters(key),
            _ if matches!(of_class, Some("persistentvolumeclaims" | "requests.storage")) => {
                meters(key)
            }
            _ if is_per_container(key) => meters(&format!("requests.{key}")),
            _ => match key.strip_prefix("requests.") {
                Some(name) if is_per_container(name) || !is_native(name) => meters(key),
                _ => key.strip_prefix("count/").map(|resource| Self::Count(resource.into())),
            },
        }
    }

    /// For a WorkspaceQuota, which nothing may slip past.
    pub fn in_subtree(key: &str) -> Option<Self> {
        match key {
            "objects" => Some(Self::Objects),
            "storage.bytes" => Some(Self::Bytes),
            "count/events" | "count/events.events.k8s.io" => Some(Self::Count(Resource::EVENTS)),
            _ => Self::in_namespace(key),
        }
    }
}
