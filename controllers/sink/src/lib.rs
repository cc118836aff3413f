//! SinkBinding: puts a sink's address in each container of its subjects, as `K_SINK`.
//!
//! What a subject should carry is a function of the workspace: the *aim* of the oldest [`Binding`]
//! that chooses it.
//!
//! - The [`Gate`] sees every write. It takes the last aim out of the object and puts the current one
//!   in, so what is stored follows from what the writer sent, and nobody owns the variable.
//! - The [`Binder`] finds the subjects whose aim has changed since, sends them through the gate, and
//!   reports in each binding's status.
//!
//! A mark on the subject says how to undo its aim, so a binding needs no finalizer.

mod address;
mod binder;
mod binding;
mod gate;
mod kind;
mod mark;

pub use address::Kinds;
pub use binder::Binder;
pub use binding::{Binding, Index, RESOURCE, Reference};
pub use gate::{Gate, Passage, keep_mark, unbind, unbound};
pub use kind::kind;
