//! ResourceQuota, exactly.
//!
//! Usage is the store's own counters, which change in the same commit as the objects. The
//! [`QuotaGuard`] compares them with the limits inside that commit. Nothing depends on a quota's
//! `status`; each workspace's [`QuotaController`] only keeps it current for people to read.

mod charges;
mod controller;
mod guard;
mod kinds;
mod limits;
mod scope;

pub use controller::QuotaController;
pub use guard::QuotaGuard;
pub use kinds::kinds;
