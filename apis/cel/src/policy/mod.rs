//! The expressions of admission policies and of webhooks' match conditions.
//!
//! A [`Compiler`] serves one configuration, and an [`Evaluation`] one request under one budget.

mod compile;
mod evaluation;
#[cfg(test)]
mod tests;

pub use self::compile::{Compiler, Expression, Purpose, Variable};
pub use self::evaluation::{Evaluation, Failure, Inputs};
pub use crate::library::authorizer::{Authorize, Decision, Question};

/// Whether a variable may have this name.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && !crate::escape::is_reserved(name)
}

/// What every expression is compiled against, by position. A policy's own variables follow.
const NAMES: [&str; 8] = [
    "object",
    "oldObject",
    "params",
    "request",
    "namespaceObject",
    "authorizer",
    "authorizer.requestResource",
    "variables",
];
