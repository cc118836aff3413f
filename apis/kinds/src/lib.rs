//! Defaults, validation and columns of the built-in kinds.

pub mod common;
