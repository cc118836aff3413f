//! The order in which a draft takes objects. It has no bearing on the order in which they commit.

use std::cmp::Reverse;

use insula_access::POLICY_RESOURCES;
use insula_apis::Resource;
use insula_quota::WORKSPACE_QUOTAS;

/// Within a stage, the order is that of the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Content,
    /// No controller will be there to supply a Secret, a schema or an export that comes later.
    Exports,
    Bindings,
    /// By now, the ids that their subjects name are known.
    Rights,
    /// Includes the LogicalCluster, which can limit the number of objects.
    Quotas,
    /// The deepest first.
    WorkspaceQuotas(Reverse<usize>),
}

impl Stage {
    pub fn of(resource: &Resource, workspace: &str) -> Self {
        match resource {
            it if *it == Resource::API_EXPORTS => Self::Exports,
            it if *it == Resource::API_BINDINGS => Self::Bindings,
            it if [Resource::RESOURCE_QUOTAS, Resource::LOGICAL_CLUSTERS].contains(it) => {
                Self::Quotas
            }
            it if *it == WORKSPACE_QUOTAS => Self::WorkspaceQuotas(Reverse(workspace.len())),
            it if POLICY_RESOURCES.contains(it) => Self::Rights,
            _ => Self::Content,
        }
    }

    /// A limit waits until all that it could stand in the way of is there.
    pub fn is_limit(self) -> bool {
        self >= Self::Quotas
    }
}
