//! One entry of `x-kubernetes-validations`.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem};
use serde_json::Value;

use super::field_path;
use crate::allowance::Allowance;
use crate::program::{CompileError, Program};
use crate::shape::Shape;
use crate::types::Type;

const REASONS: [Problem; 4] =
    [Problem::Duplicate, Problem::Forbidden, Problem::Invalid, Problem::Required];

/// A program, or why there is none.
pub type Compiled = Result<Program, String>;

pub struct Rule {
    pub test: Compiled,
    pub source: String,
    /// Empty if there is none.
    pub message: String,
    /// With its source.
    pub message_expression: Option<(Compiled, String)>,
    pub problem: Problem,
    pub field_path: Option<String>,
    pub optional_old_self: bool,
}

impl Rule {
    pub fn compile(
        rule: &Value,
        schema: &Value,
        shape: &Arc<Shape>,
        allowance: &mut Allowance,
    ) -> Self {
        let (ty, optional_old_self) = (Type::of(shape), rule["optionalOldSelf"].flag());
        let old = if optional_old_self { ty.clone().optional() } else { ty.clone() };
        let variables = [("self", ty), ("oldSelf", old)];
        let mut compile = |source, subject: &str, result: Type| {
            let (prefix, program) = if result == Type::Bool {
                ("", "program")
            } else {
                ("messageExpression ", subject)
            };
            match Program::compile(source, &variables, allowance) {
                Ok(program) if *program.result_type() == result => Ok(program),
                Ok(_) => Err(format!("{subject} must evaluate to a {result}")),
                Err(CompileError::Invalid(cause)) => {
                    Err(format!("{prefix}compilation failed: {cause}"))
                }
                Err(CompileError::Unusable(cause)) => {
                    Err(format!("{program} instantiation failed: {cause}"))
                }
            }
        };
        let test = compile(rule["rule"].text(), "cel expression", Type::Bool);
        let message_expression = Some(rule["messageExpression"].text())
            .filter(|source| !source.is_empty() && test.is_ok())
            .map(|source| (compile(source, "messageExpression", Type::String), source.to_owned()));
        let problem = REASONS.into_iter().find(|problem| rule["reason"] == problem.reason());
        Self {
            test,
            source: rule["rule"].text().trim().to_owned(),
            message: rule["message"].text().trim().to_owned(),
            message_expression,
            problem: problem.unwrap_or(Problem::Invalid),
            field_path: field_path::resolve(rule["fieldPath"].text(), schema)
                .filter(|it| !it.is_empty()),
            optional_old_self,
        }
    }

    /// Whether it mentions `oldSelf`.
    pub fn is_transition(&self) -> bool {
        self.test.as_ref().is_ok_and(|program| program.uses(1))
    }

    /// How errors refer to it.
    pub fn name(&self) -> &str {
        if self.message.is_empty() { &self.source } else { &self.message }
    }
}

/// Checks all that needs no compiling.
pub fn check_form(rule: Cursor, schema: &Value, errors: &mut FieldErrors) {
    let is_blank = |field: Cursor| !field.text().is_empty() && field.text().trim().is_empty();
    let has_breaks = |text: &str| text.contains(['\n', '\r']);
    let [source, message, expression, path] =
        ["rule", "message", "messageExpression", "fieldPath"].map(|name| rule.at(name));
    if source.text().trim().is_empty() {
        errors.required(source, "rule is not specified");
    } else if is_blank(message) {
        errors.invalid(message, "must be non-empty if specified");
    } else if has_breaks(message.text().trim()) {
        errors.invalid(message, "must not contain line breaks");
    } else if has_breaks(source.text().trim()) && message.text().is_empty() {
        errors.required(message, "message must be specified if rule contains line breaks");
    }
    if is_blank(expression) {
        errors.required(expression, "messageExpression must be non-empty if specified");
    }
    if let Some(reason) = rule.at("reason").set() {
        errors.one_of(reason, &REASONS.map(Problem::reason));
    }
    if is_blank(path) {
        errors.invalid(path, "must be non-empty if specified");
    }
    if has_breaks(path.text()) {
        errors.invalid(path, "must not contain line breaks");
    }
    if field_path::resolve(path.text(), schema).is_none() {
        errors.invalid(path, "must be a valid path");
    }
}
