//! Turns a namespace's quota into capacity on real clusters.
//!
//! A SyncTarget offers capacity. A Placement's status holds slices of it, and a pod's annotations
//! name the target in whose slices it runs. Those objects are the only record: the store sums them,
//! and the [`PlacementGuard`] compares the sums in each commit.
//!
//! - The one [`Slicer`] assigns slices across all workspaces, packed or spread.
//! - A new pod that fits is placed as it is created. A workspace's [`PodScheduler`] places the rest.

mod amounts;
pub mod delivery;
mod guard;
mod kinds;
mod placement;
mod pods;
mod slices;
mod strategy;
mod target;

use insula_apis::Resource;

pub use amounts::Amounts;
pub use guard::{PlacementGuard, admit_report};
pub use kinds::kinds;
pub use placement::{Placement, has_slices_on, holds_slices, placements_on};
pub use pods::{PLACING, PodScheduler, is_used_on, keep_target, place_new, target_of, used_by};
pub use slices::Slicer;
pub use target::{Target, TargetId};

pub const SYNC_TARGETS: Resource = Resource::of("synctargets.insula.dev");
pub const PLACEMENTS: Resource = Resource::of("placements.insula.dev");
/// The name of every Placement.
pub const PLACEMENT_NAME: &str = "default";
/// On a pod: the name of its target.
pub const TARGET: &str = "insula.dev/target";
/// On a pod: the cluster id of its target's workspace.
pub const TARGET_WORKSPACE: &str = "insula.dev/target-workspace";
