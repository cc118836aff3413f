//! Quota, exactly: ResourceQuota, WorkspaceQuota, kcp's object limit and the store's capacity.
//!
//! Usage is the store's own totals, which change in the same commit as the objects. The
//! [`QuotaGuard`] compares them with the limits inside that commit. Nothing depends on a quota's
//! `status`; each workspace's [`QuotaController`] only keeps it current for people to read.

mod bounds;
mod capacity;
mod charges;
mod controller;
mod demand;
mod guard;
mod kinds;
mod limits;
mod logical_cluster;
mod measure;
mod refusals;
mod report;
pub mod reserve;
mod scope;

use insula_apis::Resource;

pub use capacity::Capacity;
pub use controller::QuotaController;
pub use guard::QuotaGuard;
pub use kinds::kinds;
pub use logical_cluster::admit_object_limit;
pub use refusals::Refusals;
pub use report::report;

pub const WORKSPACE_QUOTAS: Resource = Resource::of("workspacequotas.insula.dev");
