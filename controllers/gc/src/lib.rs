//! A workspace's garbage collector.
//!
//! It keeps no graph of its own: the store's owner index changes in the same commit as the objects.
//! The [`Judge`] decides about one object on a consistent view, and the commit checks that the
//! judgement still holds, so no race can cost an object that has a live owner.

mod collector;
mod cycle;
mod decide;
mod judge;
mod warning;

pub use collector::Collector;
pub use decide::{Owner, Verdict, disown};
pub use judge::Judge;
