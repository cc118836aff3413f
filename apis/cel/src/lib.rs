//! CEL with Kubernetes' types, libraries and cost limits.
//!
//! A `Program` is one expression: parsed by the `cel` crate, checked against the types of its
//! variables, priced, and then evaluated straight over borrowed JSON. One table of functions, in
//! `library`, gives the checker its signatures, both cost models their formulas, and evaluation its
//! code. A [`RuleSet`] holds the programs of a schema's `x-kubernetes-validations`, and
//! [`policy`] has those of admission.

mod allowance;
mod check;
mod collection;
mod compare;
mod cost;
mod escape;
mod estimate;
mod evaluate;
mod expr;
mod library;
mod meter;
mod parse;
pub mod policy;
mod predicate;
mod program;
mod rules;
mod shape;
#[cfg(test)]
mod tests;
mod types;
mod value;

pub use allowance::Allowance;
pub use predicate::Predicate;
pub use rules::RuleSet;
