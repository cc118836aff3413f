//! A test of any object, cheap enough to run on every change.

use serde_json::Value;

use crate::allowance::Allowance;
use crate::library::PatternStore;
use crate::meter::Meter;
use crate::program::{CompileError, Program};
use crate::shape::ANY;
use crate::types::Type;
use crate::value::Val;

const MOST_COST: u64 = 10_000;
const MOST_WORK: u64 = 1 << 20;
const MOST_PATTERN_BYTES: usize = 4 << 20;

/// An expression over `self`, which has no schema.
pub struct Predicate {
    program: Program,
    footprint: usize,
}

impl Predicate {
    /// Fails with what is wrong with the expression.
    pub fn compile(source: &str) -> Result<Self, String> {
        let mut allowance =
            Allowance::with_patterns(Some(PatternStore::within(MOST_PATTERN_BYTES)));
        let program = Program::compile(source, &[("self", Type::Dyn)], &mut allowance);
        let pattern_bytes = allowance.patterns.map_or(0, |patterns| patterns.bytes());
        if pattern_bytes > MOST_PATTERN_BYTES {
            return Err("its patterns are too large".into());
        }
        let program =
            program.map_err(|(CompileError::Invalid(cause) | CompileError::Unusable(cause))| {
                format!("compilation failed: {cause}")
            })?;
        match program.result_type() {
            Type::Bool | Type::Dyn => {
                Ok(Self { program, footprint: pattern_bytes + 128 * source.len() })
            }
            other => Err(format!("must evaluate to bool but got {other}")),
        }
    }

    /// An estimate of the bytes of memory that it takes.
    pub fn footprint(&self) -> usize {
        self.footprint
    }

    /// False also if evaluation fails or costs too much.
    pub fn holds_for(&self, object: &Value) -> bool {
        let mut meter = Meter::within(MOST_COST, MOST_WORK);
        let variables = [Val::read(object, &ANY, &mut meter)];
        matches!(self.program.run_metered(&variables, &mut meter), Ok(Val::Bool(true)))
    }
}
