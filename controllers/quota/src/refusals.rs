use std::sync::atomic::AtomicU64;

/// How many transactions each kind of limit has refused.
#[derive(Default)]
pub struct Refusals {
    pub resource_quota: AtomicU64,
    pub object_limit: AtomicU64,
    pub workspace_quota: AtomicU64,
    pub capacity: AtomicU64,
}
