//! A `JobSpec`, whether of a Job or of a CronJob's template.

use foldhash::HashSet;
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem, Write, name};
use serde_json::Value;

use super::indexes;
use crate::common::{Checks, names};
use crate::pod::lasting_containers;
use crate::pod::validation::{self, non_negative, present};
use crate::workloads::template;

const COUNTS: &[&str] = &[
    "parallelism",
    "completions",
    "activeDeadlineSeconds",
    "backoffLimit",
    "ttlSecondsAfterFinished",
    "backoffLimitPerIndex",
    "maxFailedIndexes",
];
/// Beyond these, a job's sets of indexes might not fit in its status.
const MANY_INDEXES: i64 = 100_000;
const MOST_SCATTERED_INDEXES: i64 = 10_000;
const MOST_RULES: usize = 20;
const NEEDS_INDEXES: &str = "requires indexed completion mode";

pub fn is_indexed(spec: &Value) -> bool {
    spec["completionMode"] == "Indexed"
}

/// The defaults that apply in a CronJob too.
pub fn default(spec: &mut Value) {
    template::default(spec, "template");
    for rule in spec.items_mut("podFailurePolicy.rules") {
        let patterns = rule.items_mut("onPodConditions").iter_mut();
        patterns
            .filter(|it| it["status"].text().is_empty())
            .for_each(|it| it.set("status", "True"));
    }
}

pub fn warnings(object: &Value, path: &str, write: &Write) -> Vec<String> {
    let mut found = template::warnings_with_name(object, &format!("{path}.template"), write);
    let spec = object.at(path);
    let is_huge = spec["completions"].int() > MANY_INDEXES
        && spec["parallelism"].int() > MOST_SCATTERED_INDEXES;
    if is_huge && is_indexed(spec) && template::is_news(object, write) {
        found.push(format!(
            "{path}: In Indexed Jobs with a number of completions higher than 10^5 and a \
             parallelism higher than 10^4, Kubernetes might not be able to track completedIndexes \
             when a big number of indexes fail"
        ));
    }
    found
}

pub fn validate(spec: Cursor, errors: &mut FieldErrors) {
    non_negative(spec, COUNTS, errors);
    if spec.at("maxFailedIndexes").is_set() && !spec.at("backoffLimitPerIndex").is_set() {
        errors.required(spec.at("backoffLimitPerIndex"), "when maxFailedIndexes is specified");
    }
    if let Some(manager) = spec.at("managedBy").set() {
        errors.required_name(manager, names::domain_prefixed_path);
        errors.at_most_bytes(manager, 63);
    }
    let mode = spec.at("completionMode");
    errors.one_of_if_set(mode, &["NonIndexed", "Indexed"]);
    if is_indexed(spec.value) {
        indexed(spec, errors);
    } else {
        let all = ["successPolicy", "backoffLimitPerIndex", "maxFailedIndexes"];
        let refused = if mode.is_set() && mode.text() != "NonIndexed" { &all[..1] } else { &all };
        present(&spec, refused).for_each(|field| errors.invalid(field, NEEDS_INDEXES));
    }
    let has_failure_policy = spec.at("podFailurePolicy").is_set();
    failure_policy(spec, errors);
    let endings: &[_] =
        if has_failure_policy { &["Failed"] } else { &["Failed", "TerminatingOrFailed"] };
    errors.one_of_if_set(spec.at("podReplacementPolicy"), endings);
    validation::template(spec.at("template"), errors);
    let restart = spec.at("template.spec.restartPolicy");
    match restart.text() {
        "Always" => errors.required(restart, r#"valid values: "OnFailure", "Never""#),
        "OnFailure" if has_failure_policy => {
            errors.invalid(
                restart,
                r#"only "Never" is supported when podFailurePolicy is specified"#,
            );
        }
        _ => errors.one_of(restart, &["OnFailure", "Never"]),
    }
}

fn at_most(at: Cursor, most: i64, why: &str, errors: &mut FieldErrors) {
    if at.is_set() && at.int() > most {
        errors.invalid(at, format_args!("must be less than or equal to {most}{why}"));
    }
}

fn indexed(spec: Cursor, errors: &mut FieldErrors) {
    let [completions, parallelism, failures] =
        ["completions", "parallelism", "maxFailedIndexes"].map(|field| spec.at(field));
    at_most(parallelism, MANY_INDEXES, " when completion mode is Indexed", errors);
    at_most(failures, MANY_INDEXES, "", errors);
    if !completions.is_set() {
        return errors.required(completions, "when completion mode is Indexed");
    }
    if failures.is_set() && failures.int() > completions.int() {
        errors.invalid(failures, "must be less than or equal to completions");
    }
    if completions.int() > MANY_INDEXES && spec.at("backoffLimitPerIndex").is_set() {
        if !failures.is_set() {
            errors.required(failures, "must be specified when completions is above 100000");
        }
        let why = " when completions are above 100000 and used with backoff limit per index";
        at_most(parallelism, MOST_SCATTERED_INDEXES, why, errors);
        at_most(failures, MOST_SCATTERED_INDEXES, why, errors);
    }
    if spec.at("successPolicy").is_set() {
        success_rules(spec.at("successPolicy.rules"), completions.int(), errors);
    }
}

fn success_rules(rules: Cursor, completions: i64, errors: &mut FieldErrors) {
    if rules.count() == 0 {
        errors.required(
            rules,
            "at least one rules must be specified when the successPolicy is specified",
        );
    }
    errors.at_most_items(rules, MOST_RULES);
    for rule in rules.items() {
        if rule.count() == 0 {
            errors.required(
                rule,
                "at least one of succeededCount or succeededIndexes must be specified",
            );
        }
        let count = rule.at("succeededCount");
        errors.non_negative(count);
        at_most(count, completions, " (the number of specified completions)", errors);
        let Some(listed) = rule.at("succeededIndexes").set() else { continue };
        errors.at_most_bytes(listed, 64 * 1024);
        let total = indexes::count(listed.text(), completions).unwrap_or_else(|why| {
            errors.invalid(listed, format_args!("error parsing succeededIndexes: {why}"));
            0
        });
        at_most(
            count,
            total,
            " (the number of indexes in the specified succeededIndexes field)",
            errors,
        );
    }
}

fn failure_policy(spec: Cursor, errors: &mut FieldErrors) {
    let Some(rules) = spec.at("podFailurePolicy.rules").set() else { return };
    errors.at_most_items(rules, MOST_RULES);
    let containers = lasting_containers(spec.value.at("template.spec"));
    let containers: HashSet<_> = containers.map(|container| container["name"].text()).collect();
    for rule in rules.items() {
        let (action, codes, patterns) =
            (rule.at("action"), rule.at("onExitCodes"), rule.at("onPodConditions"));
        errors.required_one_of(action, &["Count", "FailIndex", "FailJob", "Ignore"]);
        if action.text() == "FailIndex" && !spec.at("backoffLimitPerIndex").is_set() {
            errors.invalid(action, "requires the backoffLimitPerIndex to be set");
        }
        if codes.is_set() {
            exit_codes(codes, &containers, errors);
        }
        errors.at_most_items(patterns, MOST_RULES);
        for pattern in patterns.items() {
            errors.named(pattern.at("type"), name::qualified);
            errors.one_of(pattern.at("status"), &["False", "True", "Unknown"]);
        }
        let detail = match (codes.is_set(), patterns.count() > 0) {
            (true, true) => "specifying both OnExitCodes and OnPodConditions is not supported",
            (false, false) => "specifying one of OnExitCodes and OnPodConditions is required",
            _ => continue,
        };
        errors.add(Problem::Invalid, rule, detail);
    }
}

fn exit_codes(codes: Cursor, containers: &HashSet<&str>, errors: &mut FieldErrors) {
    let (operator, container, values) =
        (codes.at("operator"), codes.at("containerName"), codes.at("values"));
    errors.required_one_of(operator, &["In", "NotIn"]);
    if container.is_set() && !containers.contains(container.text()) {
        errors.invalid(
            container,
            "must be one of the container or initContainer names in the pod template",
        );
    }
    if values.count() == 0 {
        errors.invalid(values, "at least one value is required");
    }
    errors.at_most_items(values, 255);
    let mut seen = HashSet::default();
    for value in values.items() {
        if operator.text() == "In" && value.int() == 0 {
            errors.invalid(value, "must not be 0 for the In operator");
        }
        if !seen.insert(value.int()) {
            errors.duplicate(value);
        }
    }
    if !values.value.items().is_sorted_by_key(Json::int) {
        errors.invalid(values, "must be ordered");
    }
}
