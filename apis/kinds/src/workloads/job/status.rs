//! Writes to a job's `status`, which any controller may make and so must be consistent.
//!
//! Most rules apply only when a field that they read has changed.

use foldhash::HashSet;
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem};
use serde_json::Value;

use super::{indexes, spec};
use crate::common::Checks;
use crate::pod::conditions::{self, holds};
use crate::pod::validation::non_negative;

/// The conditions that say how a job ends.
#[derive(Clone, Copy)]
struct Outcome {
    complete: bool,
    failed: bool,
    succeeding: bool,
    failing: bool,
}

impl Outcome {
    fn of(job: &Value) -> Self {
        Self {
            complete: holds(job, "Complete"),
            failed: holds(job, "Failed"),
            succeeding: holds(job, "SuccessCriteriaMet"),
            failing: holds(job, "FailureTarget"),
        }
    }

    fn is_finished(self) -> bool {
        self.complete || self.failed
    }
}

struct Change<'v> {
    spec: &'v Value,
    status: Cursor<'v, 'v>,
    old_status: &'v Value,
    now: Outcome,
    before: Outcome,
    is_resuming: bool,
}

pub fn validate(job: &Value, old: &Value, errors: &mut FieldErrors) {
    let change = Change {
        spec: &job["spec"],
        status: Cursor::named("status", &job["status"]),
        old_status: &old["status"],
        now: Outcome::of(job),
        before: Outcome::of(old),
        is_resuming: holds(old, "Suspended") && conditions::status(job, "Suspended") == "False",
    };
    change.counts(errors);
    change.conditions(errors);
    change.times(errors);
    change.indexes(errors);
}

impl Change<'_> {
    fn touches(&self, field: &str) -> bool {
        self.status.value[field] != self.old_status[field]
    }

    /// Whether the job is finished, and either that or this field is new.
    fn finishes_with(&self, field: &str) -> bool {
        self.now.is_finished() && (!self.before.is_finished() || self.touches(field))
    }

    fn counts(&self, errors: &mut FieldErrors) {
        let status = self.status;
        non_negative(status, &["active", "succeeded", "failed", "ready", "terminating"], errors);
        let uncounted = status.at("uncountedTerminatedPods");
        let mut seen = HashSet::default();
        for uid in uncounted.at("succeeded").items().chain(uncounted.at("failed").items()) {
            if uid.text().is_empty() {
                errors.invalid(uid, "must not be empty");
            } else if !seen.insert(uid.text()) {
                errors.duplicate(uid);
            }
        }
        if uncounted.count() > 0 && self.finishes_with("uncountedTerminatedPods") {
            errors.invalid(uncounted, "must be empty for finished job");
        }
        for field in ["active", "terminating"] {
            if status.at(field).int() > 0 && self.finishes_with(field) {
                errors.invalid(
                    status.at(field),
                    format_args!("{field}>0 is invalid for finished job"),
                );
            }
        }
        let ready = status.at("ready");
        let is_above = ready.is_set() && ready.int() > status.at("active").int();
        if is_above && (self.touches("ready") || self.touches("active")) {
            errors.invalid(ready, "cannot set more ready pods than active");
        }
        // Scaling an elastic job down takes its highest indexes out of the count.
        let is_elastic =
            spec::is_indexed(self.spec) && self.spec["completions"] == self.spec["parallelism"];
        for field in ["failed", "succeeded"].into_iter().filter(|it| *it == "failed" || !is_elastic)
        {
            let count = status.at(field);
            if count.int() < self.old_status[field].int() {
                errors.invalid_as(
                    count,
                    count.int(),
                    format_args!("cannot decrease the {field} counter"),
                );
            }
        }
    }

    fn conditions(&self, errors: &mut FieldErrors) {
        let (now, before) = (self.now, self.before);
        let newly_failed = !before.failed || self.touches("failedIndexes");
        let unmet = now.complete && !now.succeeding;
        let faults = [
            (now.complete && now.failed, "set Complete=True and Failed=true conditions"),
            (now.complete && now.failing, "set Complete=True and FailureTarget=true conditions"),
            (
                now.failed && !now.failing && newly_failed,
                "set Failed=True condition without the FailureTarget=true condition",
            ),
            (unmet, "set Complete=True condition without the SuccessCriteriaMet=true condition"),
            (
                now.succeeding && now.failed,
                "set SuccessCriteriaMet=True and Failed=true conditions",
            ),
            (
                now.succeeding && now.failing,
                "set SuccessCriteriaMet=True and FailureTarget=true conditions",
            ),
            (
                unmet && !self.spec["successPolicy"].is_null(),
                "set Complete=True for Job with SuccessPolicy unless SuccessCriteriaMet=True",
            ),
            (before.failed && !now.failed, "disable the terminal Failed=True condition"),
            (before.complete && !now.complete, "disable the terminal Complete=True condition"),
            (before.failing && !now.failing, "disable the terminal FailureTarget=True condition"),
            (before.succeeding && !now.succeeding, "disable the SuccessCriteriaMet=True condition"),
        ];
        for (_, action) in faults.into_iter().filter(|(found, _)| *found) {
            errors.add(Problem::Invalid, "status.conditions", format_args!("cannot {action}"));
        }
    }

    /// Times are decoded to UTC, so they compare as text.
    fn times(&self, errors: &mut FieldErrors) {
        let (start, end) = (self.status.at("startTime"), self.status.at("completionTime"));
        match (end.is_set(), self.now.complete) {
            (true, false) => errors
                .invalid(end, "cannot set completionTime when there is no Complete=True condition"),
            (false, true) => errors.required(end, "completionTime is required for Complete jobs"),
            _ => {}
        }
        if end.is_set() && end.text() < start.text() {
            errors.invalid(end, "must be equal to or after `startTime`");
        }
        if end.is_set() && !self.old_status["completionTime"].is_null() {
            errors.immutable(end, &self.old_status["completionTime"]);
        }
        let is_suspended = self.spec["suspend"].flag();
        let never_ran = is_suspended && self.spec["completions"] == 0;
        if !start.is_set() && !never_ran && self.finishes_with("startTime") {
            errors.required(start, "startTime is required for finished job");
        }
        let is_moved = !self.old_status["startTime"].is_null() && self.touches("startTime");
        if is_moved && !is_suspended && !self.is_resuming {
            errors.required(start, "startTime cannot be removed for unsuspended job");
        }
    }

    fn indexes(&self, errors: &mut FieldErrors) {
        let (completed, failed) =
            (self.status.at("completedIndexes"), self.status.at("failedIndexes"));
        let completions = self.spec["completions"].as_i64();
        let per_index = !self.spec["backoffLimitPerIndex"].is_null();
        for (field, is_read) in [("completedIndexes", true), ("failedIndexes", per_index)] {
            let at = self.status.at(field);
            let checked = completions.filter(|_| is_read && self.touches(field));
            if let Some(Err(why)) =
                checked.map(|completions| indexes::count(at.text(), completions))
            {
                errors.invalid(at, format_args!("error parsing {field}: {why}"));
            }
        }
        if completed.is_set() && self.touches("completedIndexes") && !spec::is_indexed(self.spec) {
            let detail = "cannot set non-empty completedIndexes when non-indexed completion mode";
            errors.invalid(completed, detail);
        }
        if failed.is_set() && self.touches("failedIndexes") && !per_index {
            errors.invalid(
                failed,
                "cannot set non-null failedIndexes when backoffLimitPerIndex is null",
            );
        }
        if let Some(index) =
            completions.and_then(|it| indexes::overlap(completed.text(), failed.text(), it))
        {
            errors.invalid(
                failed,
                format_args!("failedIndexes and completedIndexes overlap at index: {index}"),
            );
        }
    }
}
