//! RetentionPolicy: prunes finished objects of any kind, oldest first.
//!
//! Each policy keeps a ledger of the finished objects that it chooses, in the order of their
//! creation and of their expiry. A prune holds only if the object and the policies are unchanged.

mod ledger;
mod policy;
mod pruner;

pub use policy::{Limits, kind};
pub use pruner::Pruner;
