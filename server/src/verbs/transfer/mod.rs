//! Export and import of a workspace with its descendants.
//!
//! An import creates each object through the usual verb, as its caller, but on a private draft of
//! the store. The finished subtree is then grafted onto the store, which shows all of it at one
//! moment or keeps none of it.

mod build;
mod export;
mod import;
mod item;
mod original;
mod stage;

pub use self::import::Destination;
pub use self::original::Original;

const TYPE_ANNOTATION: &str = "internal.tenancy.kcp.io/type";

/// Joins two paths, of which the first may be empty.
fn below(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}:{name}") }
}
