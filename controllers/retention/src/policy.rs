//! The RetentionPolicy kind.

use insula_apis::time::SignedDuration;
use insula_apis::{Cursor, FieldErrors, Kind};
use insula_native::Definition;
use insula_native::schema::{count, text};
use insula_runs::{RuleGuard, Terms, definition};
use serde_json::json;

/// A finished object goes once it is past either limit.
pub struct Limits {
    pub(crate) keep_last: Option<usize>,
    pub(crate) max_age: Option<SignedDuration>,
}

pub fn kind() -> Kind {
    let description = "Deletes finished objects of any kind with their dependents, oldest first.";
    let limits = json!({
        "keepLast": count("How many finished objects to keep in each group: those created last."),
        "maxAge": text("How long to keep an object once it has finished, such as 90m or 168h."),
    });
    definition(Definition::new("RetentionPolicy", "retentionpolicies", description), &[], limits)
        .column("Keep Last", "integer", ".spec.keepLast")
        .column("Max Age", "string", ".spec.maxAge")
        .stored(RuleGuard::<Limits>::default())
}

impl Terms for Limits {
    const RESOURCE: &str = "retentionpolicies.insula.dev";
    const VERBS: [&str; 3] = ["list", "watch", "delete"];

    fn read(spec: Cursor, errors: &mut FieldErrors) -> Self {
        let [keep_last, max_age] = ["keepLast", "maxAge"].map(|field| spec.at(field).set());
        if keep_last.is_none() && max_age.is_none() {
            errors.required(spec, "one of keepLast and maxAge must be set");
        }
        let max_age = max_age.and_then(|stated| {
            let age = stated.text().parse().ok().filter(|age: &SignedDuration| !age.is_negative());
            if age.is_none() {
                errors.invalid(stated, "must be a duration such as 30s, 90m or 168h");
            }
            age
        });
        // A number that is no 64-bit integer must keep all rather than none.
        let most = |count: Cursor| count.value.as_u64().map_or(usize::MAX, |it| it as usize);
        Self { keep_last: keep_last.map(most), max_age }
    }
}
