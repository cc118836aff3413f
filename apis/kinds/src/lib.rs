//! Defaults, validation and columns of the built-in kinds.

mod lookup;

pub use lookup::Lookup;
