//! The limits on evaluation, and the ways it can fail.
//!
//! There are two accounts. *Cost* follows upstream's formulas, so that the same objects are refused.
//! Those formulas miss real effort, such as deep comparisons and strings that grow, so *work* counts
//! that too. Its unit is about a byte allocated or a nanosecond or two.

use std::fmt;
use std::rc::Rc;

use crate::library::Pattern;

const COST_PER_PROGRAM: u64 = 1_000_000;
const COST_PER_OBJECT: u64 = 10_000_000;
const WORK_PER_PROGRAM: u64 = 64 << 20;
const WORK_PER_OBJECT: u64 = 384 << 20;

/// The work of visiting or storing one value.
pub const VALUE_WORK: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    NoOverload,
    /// A variable was read that has no value.
    Unbound,
    Failed(Rc<str>),
    /// There is no program to run, for this reason.
    Uncompiled(Rc<str>),
    /// The variable at this position has to be computed first.
    Awaits(usize),
    /// One program went past its limit.
    TooCostly,
    /// The programs of one object went past their limit together.
    OutOfBudget,
}

impl Fault {
    pub fn new(message: impl fmt::Display) -> Self {
        Self::Failed(message.to_string().into())
    }

    /// Whether evaluation must end, even under an operator that can overlook errors.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::TooCostly | Self::OutOfBudget | Self::Awaits(_))
    }
}

pub fn fail<T>(message: impl fmt::Display) -> Result<T, Fault> {
    Err(Fault::new(message))
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoOverload => "no such overload",
            Self::Unbound | Self::Awaits(_) => "no such attribute",
            Self::Failed(message) | Self::Uncompiled(message) => message,
            Self::TooCostly => "operation cancelled: actual cost limit exceeded",
            Self::OutOfBudget => "running out of cost budget",
        })
    }
}

/// What one run of a program has used.
#[derive(Default)]
pub struct Meter {
    cost: u64,
    work: u64,
    /// The last pattern that was not a literal, kept for the next turn of a loop.
    pub pattern: Option<Rc<Pattern>>,
}

impl Meter {
    /// A run that is to be repeated has done work, but upstream would charge only the repeat.
    pub fn waive_cost(&mut self) {
        self.cost = 0;
    }

    pub fn charge(&mut self, cost: u64) -> Result<(), Fault> {
        spend(&mut self.cost, cost, COST_PER_PROGRAM)
    }

    /// A meter with lower limits than a program's.
    pub fn within(cost: u64, work: u64) -> Self {
        Self { cost: COST_PER_PROGRAM - cost, work: WORK_PER_PROGRAM - work, ..Self::default() }
    }

    pub fn work_done(&self) -> usize {
        self.work.min(WORK_PER_PROGRAM) as usize
    }

    pub fn refund(&mut self, cost: u64) {
        self.cost = self.cost.saturating_sub(cost);
    }

    pub fn work(&mut self, work: usize) -> Result<(), Fault> {
        spend(&mut self.work, work as u64, WORK_PER_PROGRAM)
    }
}

fn spend(account: &mut u64, amount: u64, limit: u64) -> Result<(), Fault> {
    *account = account.saturating_add(amount);
    if *account > limit { Err(Fault::TooCostly) } else { Ok(()) }
}

/// What the programs of one object have used.
#[derive(Default)]
pub struct Budget {
    cost: u64,
    work: u64,
}

impl Budget {
    /// A budget that allows less cost than an object's.
    pub fn of(cost: u64) -> Self {
        Self { cost: COST_PER_OBJECT - cost, work: 0 }
    }

    /// A budget with all of its cost to spend again, but only the work that this one has left.
    pub fn renewed(&self) -> Self {
        Self { cost: 0, work: self.work }
    }

    /// Counts work that is done between programs.
    pub fn work(&mut self, work: usize) -> Result<(), Fault> {
        spend(&mut self.work, work as u64, WORK_PER_OBJECT).map_err(|_| Fault::OutOfBudget)
    }

    pub fn absorb(&mut self, meter: &Meter) -> Result<(), Fault> {
        spend(&mut self.cost, meter.cost, COST_PER_OBJECT).map_err(|_| Fault::OutOfBudget)?;
        self.work(meter.work_done())
    }
}
