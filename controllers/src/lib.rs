//! Runs each workspace's own controllers.
//!
//! The [`Runtime`] starts one instance of every registered [`Controller`] when a workspace appears
//! and stops it when the workspace is gone. An instance opens [`Informer`]s, its workspace's views
//! of the one shared watch, turns their [`Event`]s into keys, and reconciles those through a
//! [`Client`]. While it has nothing to do it is a small value, without a task or a timer.
//! One that few workspaces use runs only where there is [`Demand`] for it.

mod client;
mod clock;
mod controller;
mod demand;
mod detached;
mod driver;
mod informer;
mod instance;
mod meters;
mod pace;
mod queue;
mod review;
mod runtime;
pub mod sweep;
#[cfg(test)]
mod tests;
mod workspace;
mod writes;

pub use client::{Client, Clients, Kinds, MetadataEdit, Served};
pub use clock::{ManualClock, SystemClock};
pub use controller::{Controller, Next, Work};
pub use demand::Demand;
pub use informer::{Event, Informer, Selection};
pub use meters::{Meter, Meters};
pub use pace::run_blocking;
pub use queue::Queue;
pub use runtime::{Activity, Environment, Runtime, RuntimeBuilder};
pub use workspace::Workspace;
pub use writes::{warning, write_all};
