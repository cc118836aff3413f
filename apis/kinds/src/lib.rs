//! Defaults, validation and columns of the built-in kinds, as Kubernetes 1.34 has them with its
//! default feature gates.
//!
//! [`all`] lists the kinds. What needs other objects is kept apart from their rules, as pure
//! functions for the server to call: [`admit`] and [`service::allocate`].

mod access;
mod admission;
mod cluster;
pub mod common;
mod config;
mod limits;
mod lookup;
mod network;
pub mod pod;
pub mod service;
mod storage;
#[cfg(test)]
mod tests;
mod workloads;

use std::cmp::Reverse;

pub use access::review::token_request;
pub use access::signing_request::set_requester;
pub use admission::admit;
pub use cluster::priority_class::SYSTEM_CLASSES as SYSTEM_PRIORITY_CLASSES;
use insula_apis::{Kind, Resource};
pub use limits::ranger::check_bounds;
pub use lookup::Lookup;
pub use storage::class_of;

pub const CLAIMS: Resource = Resource::of("persistentvolumeclaims");

/// The order of discovery, in which clients resolve a name that several groups have.
const GROUPS: [&str; 16] = [
    "",
    "apps",
    "events.k8s.io",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "networking.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "storage.k8s.io",
    "scheduling.k8s.io",
    "coordination.k8s.io",
    "node.k8s.io",
    "discovery.k8s.io",
];

/// Every built-in kind: by group as discovery lists them, then newest version first, then by name.
pub fn all() -> Vec<Kind> {
    let mut kinds = vec![pod::kind(), pod::binding::kind(), service::kind()];
    kinds.extend(access::kinds());
    kinds.extend(cluster::kinds());
    kinds.extend(config::kinds());
    kinds.extend(limits::kinds());
    kinds.extend(network::kinds());
    kinds.extend(storage::kinds());
    kinds.extend(workloads::kinds());
    kinds.sort_by_cached_key(|kind| {
        let rank = GROUPS.iter().position(|group| *group == kind.group);
        (rank, Reverse(kind.version.clone()), kind.resource.clone())
    });
    kinds
}
