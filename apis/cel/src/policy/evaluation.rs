use std::fmt;
use std::rc::Rc;

use serde_json::Value;

use super::{Authorize, Expression, NAMES, Question, Variable};
use crate::library::authorizer::Inquiry;
use crate::meter::{Budget, Fault, Meter, fail};
use crate::shape::ANY;
use crate::value::{Outcome, Val};

const MATCH_CONDITIONS_COST: u64 = 2_500_000;

/// What expressions read. What a request lacks is null.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub object: &'a Value,
    pub old_object: &'a Value,
    pub params: &'a Value,
    /// An `AdmissionRequest` without its objects.
    pub request: &'a Value,
    pub namespace: &'a Value,
    pub authorize: Authorize<'a>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    /// One expression failed, for this reason.
    Expression(String),
    /// No further expression can run.
    OutOfBudget,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Expression(cause) => cause,
            Self::OutOfBudget => {
                "validation failed due to running out of cost budget, no further validation rules \
                 will be run"
            }
        })
    }
}

/// Runs expressions under one budget. A variable is computed once, and only if it is read.
pub struct Evaluation<'a> {
    values: Vec<Outcome<'a>>,
    variables: &'a [Variable],
    budget: Budget,
}

impl<'a> Evaluation<'a> {
    /// `variables` must come from the compiler of the expressions.
    pub fn new(inputs: Inputs<'a>, variables: &'a [Variable]) -> Self {
        let Inputs { object, old_object, params, request, namespace, authorize } = inputs;
        let read = |json| Val::read(json, &ANY, &mut Meter::default());
        let inquiry = |question| Ok(Val::Inquiry(Rc::new(Inquiry { question, authorize })));
        let values = ([object, old_object, params, request, namespace].into_iter().map(read))
            .chain([Question::default(), question_of(request)].map(inquiry))
            .chain([Err(Fault::Unbound)])
            .chain((NAMES.len()..).take(variables.len()).map(|slot| Err(Fault::Awaits(slot))));
        Self { values: values.collect(), variables, budget: Budget::default() }
    }

    /// Match conditions have a smaller budget, no variables and no namespace.
    pub fn of_match_conditions(inputs: Inputs<'a>) -> Self {
        let budget = Budget::of(MATCH_CONDITIONS_COST);
        Self { budget, ..Self::new(Inputs { namespace: &Value::Null, ..inputs }, &[]) }
    }

    pub fn is_true(&mut self, expression: &'a Expression) -> Result<bool, Failure> {
        self.value(expression).map(|value| matches!(value, Val::Bool(true)))
    }

    /// Empty for null.
    pub fn text(&mut self, expression: &'a Expression) -> Result<String, Failure> {
        self.value(expression).map(|value| value.text().unwrap_or_default().into())
    }

    fn value(&mut self, expression: &'a Expression) -> Result<Val<'a>, Failure> {
        self.run(expression).map_err(|fault| match fault {
            Fault::OutOfBudget => Failure::OutOfBudget,
            Fault::Uncompiled(cause) => Failure::Expression(format!("compilation error: {cause}")),
            fault => Failure::Expression(format!(
                "expression '{}' resulted in error: {fault}",
                expression.source
            )),
        })
    }

    /// A run that meets an unknown variable is repeated once that is known. Variables can read only
    /// earlier ones, so this ends.
    fn run(&mut self, expression: &'a Expression) -> Outcome<'a> {
        let mut awaited = Vec::<usize>::new();
        loop {
            let variable = awaited.last().map(|slot| &self.variables[slot - NAMES.len()]);
            let outcome = match &variable.map_or(expression, |it| &it.expression).program {
                Ok(program) => program.run(&self.values, &mut self.budget),
                Err(cause) => Err(Fault::Uncompiled(cause.as_str().into())),
            };
            match (outcome, variable.zip(awaited.last().copied())) {
                (Err(Fault::Awaits(slot)), _) => awaited.push(slot),
                (outcome @ Err(Fault::OutOfBudget), _) | (outcome, None) => return outcome,
                (outcome, Some((variable, slot))) => {
                    let name = variable.path.trim_start_matches("variables.");
                    self.values[slot] = outcome.or_else(|fault| {
                        fail(format_args!(
                            "composited variable {name:?} fails to evaluate: {fault}"
                        ))
                    });
                    awaited.pop();
                }
            }
        }
    }
}

/// A question about what the request addresses.
fn question_of(request: &Value) -> Question {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Question {
        group: text(&request["requestResource"]["group"]),
        resource: text(&request["requestResource"]["resource"]),
        subresource: text(&request["subResource"]),
        namespace: text(&request["namespace"]),
        name: text(&request["name"]),
        ..Question::default()
    }
}
