//! Keeps one tenant's load from becoming another's latency.
//!
//! A request takes a [`Seat`] in its *flow*, which is its workspace and user, and each flow belongs
//! to a tenant. The seat times every step of the request, and the tenant's recent steps decide how
//! the next one runs:
//!
//! - While the tenant has little work under way, at once.
//! - With more, when its turn comes: tenants take turns, and within each its flows do.
//! - If steps are long, also on a thread of its own, which the system can interrupt.
//!
//! A turn is only a wake-up. Nothing is held between steps, so a request that waits for a commit, a
//! webhook or its client holds up no other.

mod lines;
mod recent;
mod scheduler;
mod seat;
mod tenant;
#[cfg(test)]
mod tests;

pub use scheduler::{Occupancy, Scheduler, TenantLimits};
pub use seat::{Seat, Slot};
pub use tenant::Traffic;
