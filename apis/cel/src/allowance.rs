//! The limits on compiling. Upstream has none, and a definition of legal size can take it minutes.

use crate::library::PatternStore;
use crate::meter::Budget;

/// A step is one comparison of types, or some tens of nanoseconds of anything else.
const MOST_STEPS: usize = 10_000_000;
const MOST_PATTERN_BYTES: usize = 128 << 20;
/// What parsing and pricing add for each byte of an expression.
pub const STEPS_PER_BYTE: usize = 8;

/// What the expressions of one definition, policy or configuration may take together.
pub struct Allowance {
    steps: usize,
    /// None for programs that are only checked, and never run.
    pub(crate) patterns: Option<PatternStore>,
    /// For running rules on a schema's defaults.
    pub(crate) defaults: Budget,
}

pub struct Exhausted;

impl Default for Allowance {
    fn default() -> Self {
        Self::with_patterns(Some(PatternStore::within(MOST_PATTERN_BYTES)))
    }
}

impl Allowance {
    pub(crate) fn with_patterns(patterns: Option<PatternStore>) -> Self {
        Self { steps: 0, patterns, defaults: Budget::default() }
    }

    pub(crate) fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        self.steps += steps;
        if self.steps > MOST_STEPS { Err(Exhausted) } else { Ok(()) }
    }
}
