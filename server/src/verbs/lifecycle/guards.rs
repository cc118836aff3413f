//! What the store has to be told about the kinds.

use insula_apis::Resource;
use insula_storage::{Guard, Key};

use super::{definition, service, workspace};

/// The invariants that every commit keeps.
pub fn guards(quota: insula_quota::QuotaGuard) -> Vec<Box<dyn Guard>> {
    vec![
        Box::new(insula_access::BindingIndex),
        Box::new(quota),
        Box::new(insula_access_controller::TokenSecretIndex),
        Box::new(service::Addresses),
        Box::new(definition::Names),
        Box::new(crate::views::WaitingIndex),
        Box::new(insula_exports::BindingGuard::default()),
        Box::new(insula_runs::RuleGuard::<insula_retention::Limits>::default()),
        Box::new(insula_runs::RuleGuard::<insula_runqueue::Capacity>::default()),
        Box::new(insula_runqueue::MarkIndex),
        Box::new(insula_sink::Index),
        Box::new(insula_placement::PlacementGuard),
    ]
}

/// Whether this is the key of something that every workspace has, give or take its names.
pub fn recurs(key: &Key) -> bool {
    const WHOLE: [Resource; 4] = [
        Resource::API_BINDINGS,
        Resource::LOGICAL_CLUSTERS,
        Resource::NAMESPACES,
        Resource::WORKSPACES,
    ];
    WHOLE.contains(&key.resource)
        || insula_namespace_controller::is_starting(key)
        || (key.name == workspace::ADMIN_BINDING
            && key.resource == insula_access::CLUSTER_ROLE_BINDINGS)
}
