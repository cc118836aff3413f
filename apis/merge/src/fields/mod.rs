//! Sets of fields, and the walks over objects that make and use them.

pub mod check;
pub mod diff;
pub mod merge;
pub mod prune;
pub mod set;
mod shape;
pub mod step;

pub use set::Fields;
pub use shape::{Shape, Unkeyed};
