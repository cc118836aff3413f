//! What several kinds share: checks, defaults and table cells.

mod builder;
mod checks;
pub mod claim;
pub mod ip;
pub mod names;
pub mod node_selector;
mod object;
pub mod pem;
pub mod prelude;
pub mod resources;
pub mod table;

pub use builder::{Build, builtin};
pub use checks::Checks;
