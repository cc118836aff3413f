//! `matchConditions`.

use insula_apis::json::Json;
use insula_cel::policy::{Compiler, Evaluation, Expression, Failure, Inputs, Purpose};
use serde_json::Value;

pub struct Conditions(Vec<Expression>);

impl Conditions {
    /// Reads those of a webhook or of a policy's `spec`.
    pub fn read(holder: &Value, compiler: &mut Compiler) -> Self {
        let compile =
            |it: &Value| compiler.compile(it["expression"].text(), Purpose::MatchCondition);
        Self(holder["matchConditions"].items().iter().map(compile).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One that is false decides, even if others fail.
    pub fn hold(&self, inputs: Inputs) -> Result<bool, String> {
        let (mut evaluation, mut failures) = (Evaluation::of_match_conditions(inputs), Vec::new());
        for condition in &self.0 {
            match evaluation.is_true(condition) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(Failure::Expression(cause)) => failures.push(cause),
                Err(fatal) => return Err(fatal.to_string()),
            }
        }
        if failures.is_empty() { Ok(true) } else { Err(insula_apis::aggregate(&failures)) }
    }
}
