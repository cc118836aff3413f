//! What RetentionPolicies and RunQueues share.
//!
//! Both are a [`Rule`]: a [`Choice`] among the objects on one [`Shelf`], which is a resource in a
//! namespace, and [`Terms`] of their own. A workspace's [`Keeper`] holds a [`Book`] for each shelf
//! that has rules, tells it of every change there, lets it act, and reports in the rules' status.

mod choice;
mod finish;
mod keeper;
mod line;
mod rule;

pub use choice::{Choice, target_of};
pub use finish::finish_time;
pub use keeper::{Book, Keeper};
pub use line::Line;
pub use rule::{Rule, RuleGuard, Shelf, Terms, definition};
