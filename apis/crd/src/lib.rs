//! CustomResourceDefinitions, and the kinds they define.
//!
//! [`crd_kind`] serves the definitions themselves and refuses bad ones, [`naming`] decides which of
//! their names they get, and [`compile`] turns an accepted one into kinds that the engine serves
//! like any other.

mod custom;
mod definition;
mod jsonpath;
mod keyword;
pub mod naming;
pub mod place;
#[cfg(test)]
mod testing;
mod tree;

pub use custom::compile;
pub use definition::crd_kind;
