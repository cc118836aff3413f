//! What several kinds share: checks, defaults and table cells.

mod builder;
mod checks;
pub(crate) mod claim;
pub(crate) mod ip;
pub(crate) mod names;
pub(crate) mod node_selector;
mod object;
pub(crate) mod pem;
pub mod prelude;
pub mod resources;
pub mod table;

pub use builder::{Build, builtin};
pub use checks::Checks;
