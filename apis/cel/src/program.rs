//! One expression over named variables, ready to run.

use crate::allowance::{Allowance, Exhausted, STEPS_PER_BYTE};
use crate::check::{Refusal, check};
use crate::estimate::estimate;
use crate::evaluate::evaluate;
use crate::expr::Expr;
use crate::meter::{Budget, Fault, Meter};
use crate::parse::{parse, point_at};
use crate::shape::Shape;
use crate::types::Type;
use crate::value::Outcome;

pub struct Program {
    expr: Expr,
    used: Vec<bool>,
}

pub enum CompileError {
    /// The expression does not parse or check.
    Invalid(String),
    /// A constant in it can only fail.
    Unusable(String),
}

impl From<Exhausted> for CompileError {
    fn from(_: Exhausted) -> Self {
        Self::Invalid("the expressions of this object take too long to compile together".into())
    }
}

impl Program {
    pub fn compile(
        source: &str,
        variables: &[(&str, Type)],
        allowance: &mut Allowance,
    ) -> Result<Self, CompileError> {
        // A name is looked for among all the variables.
        allowance
            .spend(source.len() * (STEPS_PER_BYTE + variables.len() / 32) + variables.len())?;
        let tree = parse(source).map_err(CompileError::Invalid)?;
        let (expr, used) = check(&tree, variables, allowance).map_err(|refusal| match refusal {
            Refusal::At(id, message) => CompileError::Invalid(point_at(source, id, &message)),
            Refusal::Unusable(cause) => CompileError::Unusable(cause),
            Refusal::Exhausted => Exhausted.into(),
        })?;
        Ok(Self { expr, used })
    }

    pub fn result_type(&self) -> &Type {
        &self.expr.ty
    }

    /// Whether it mentions the variable declared at this position.
    pub fn uses(&self, variable: usize) -> bool {
        self.used[variable]
    }

    /// Upstream's estimate of the highest cost of one run, if every variable has this shape.
    pub fn estimate(&self, shape: &Shape) -> u64 {
        estimate(&self.expr, shape)
    }

    /// Like [`Program::run`], for a program that shares its limits with no other.
    pub fn run_metered<'a>(&'a self, variables: &[Outcome<'a>], meter: &mut Meter) -> Outcome<'a> {
        evaluate(&self.expr, variables, meter)
    }

    /// `variables` are in the order of their declaration. One that is an error counts only if read.
    pub fn run<'a>(&'a self, variables: &[Outcome<'a>], budget: &mut Budget) -> Outcome<'a> {
        let mut meter = Meter::default();
        let outcome = evaluate(&self.expr, variables, &mut meter);
        if matches!(outcome, Err(Fault::Awaits(_))) {
            meter.waive_cost();
        }
        budget.absorb(&meter).and(outcome)
    }
}
