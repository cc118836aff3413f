//! `allOf`, `anyOf`, `oneOf` and `not`.

use std::cmp::Reverse;
use std::fmt::Arguments;

use insula_apis::{Cursor, Problem};

use super::{Score, Walk};
use crate::tree::{Junctors, Node};

impl Walk<'_> {
    /// Tries a branch without counting its failures, and tells whether it passed.
    fn probe(&mut self, branch: &Node, at: Cursor) -> (bool, Score) {
        let (quiet, failures) = (std::mem::replace(&mut self.quiet, true), self.failures);
        let score = self.check(branch, at, None);
        let passed = self.failures == failures;
        (self.quiet, self.failures) = (quiet, failures);
        (passed, score)
    }

    /// Upstream blames no field for a junctor, and names it in the message.
    fn unmet(&mut self, at: Cursor, must: Arguments) {
        if let Some(field) = self.fail("") {
            let detail = format_args!("{:?} must {must}", at.to_string());
            self.errors.add_with(Problem::Invalid, field, "", detail);
        }
    }

    /// Checks `anyOf`, or `oneOf` if only one branch may pass.
    fn check_alternatives(&mut self, branches: &[Node], only_one: bool, at: Cursor) -> Score {
        let (mut passed, mut first_pass, mut closest) = (0, 0, None);
        for (index, branch) in branches.iter().enumerate() {
            match self.probe(branch, at) {
                (true, score) if !only_one => return score,
                (true, score) => (passed, first_pass) = (passed + 1, score),
                (false, score) => closest = closest.max(Some((score, Reverse(index)))),
            }
        }
        let one_of = "validate one and only one schema (oneOf). Found";
        match (passed, closest) {
            (1, _) | (0, None) => first_pass,
            (0, Some((score, Reverse(index)))) => {
                match only_one {
                    true => self.unmet(at, format_args!("{one_of} none valid")),
                    false => self.unmet(at, format_args!("validate at least one schema (anyOf)")),
                }
                if self.quiet { score } else { self.check(&branches[index], at, None) }
            }
            _ => {
                self.unmet(at, format_args!("{one_of} {passed} valid alternatives"));
                0
            }
        }
    }

    pub(super) fn check_junctors(&mut self, junctors: &Junctors, at: Cursor) -> Score {
        let mut score = self.check_alternatives(&junctors.any_of, false, at)
            + self.check_alternatives(&junctors.one_of, true, at);
        let mut failed = 0;
        for branch in &junctors.all_of {
            let failures = self.failures;
            score += self.check(branch, at, None);
            failed += usize::from(self.failures > failures);
        }
        if failed > 0 {
            let none = if failed == junctors.all_of.len() { ". None validated" } else { "" };
            self.unmet(at, format_args!("validate all the schemas (allOf){none}"));
        }
        if junctors.not.as_ref().is_some_and(|not| self.probe(not, at).0) {
            self.unmet(at, format_args!("not validate the schema (not)"));
        }
        score
    }
}
