//! RunQueue: holds new objects of any kind back until there is room.
//!
//! An object that a queue chooses, that is unfinished and that nobody holds takes a *seat* in its
//! group. Two halves keep the number of seats taken within `maxRunning`:
//!
//! - The [`Gate`] sees every write. One that would take a seat is stored held instead, with a mark
//!   that only the server can set or remove. Its commit checks that the queues are still the same.
//! - The [`Usher`] alone takes a hold off. It marks the object with its seats, and its commit
//!   counts those marks.
//!
//! A mark says how to undo its holds, so it needs neither its queue nor any state in memory.

mod gate;
mod hold;
mod mark;
mod queue;
mod roster;
#[cfg(test)]
mod tests;
mod usher;

pub use gate::Gate;
pub use mark::{MarkIndex, as_released, unmark};
pub use queue::{Capacity, kind};
pub use usher::Usher;
