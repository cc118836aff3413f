//! Counts of replicas: how many may differ during an update, and how many there are.

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, name};
use serde_json::Value;

use crate::common::Checks;

fn percent_digits(value: &Value) -> Option<&str> {
    let digits = value.as_str()?.strip_suffix('%')?;
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

/// The number in a count or a percentage; 0 if it is neither.
pub fn amount(value: &Value) -> i64 {
    match percent_digits(value) {
        Some(digits) => digits.parse().unwrap_or(i64::MAX),
        None => value.text().parse().unwrap_or(value.int()),
    }
}

pub fn validate_amount(at: Cursor, errors: &mut FieldErrors) {
    errors.non_negative(at);
    if at.value.is_string() && percent_digits(at.value).is_none() {
        let rule = "a valid percent string must be a numeric string followed by an ending '%'";
        errors.invalid(at, name::explain(rule, &["1%", "93%"], "[0-9]+%"));
    }
}

/// A count, or a percentage up to 100.
pub fn validate_share(at: Cursor, errors: &mut FieldErrors) {
    validate_amount(at, errors);
    if percent_digits(at.value).is_some() && amount(at.value) > 100 {
        errors.invalid(at, "must not be greater than 100%");
    }
}

/// No number in a workload's `status` is negative, and none of its `parts` exceeds `replicas`.
pub fn validate_status(object: &Value, old: &Value, parts: &[&str], errors: &mut FieldErrors) {
    let status = Cursor::named("status", &object["status"]);
    status.value.entries().for_each(|(field, _)| errors.non_negative(status.field(field)));
    let bounds = parts.iter().map(|part| (*part, "replicas", "status.replicas"));
    for (part, total, described) in
        bounds.chain([("availableReplicas", "readyReplicas", "readyReplicas")])
    {
        if status.at(part).int() > status.at(total).int() {
            errors.invalid_as(
                status.at(part),
                status.at(part).int(),
                format_args!("cannot be greater than {described}"),
            );
        }
    }
    let collisions = status.at("collisionCount");
    if collisions.value.as_i64() < old.at("status.collisionCount").as_i64() {
        errors.invalid_as(collisions, collisions.int(), "cannot be decremented");
    }
}

/// `ready/desired`.
pub fn ready_cell(object: &Value) -> String {
    format!("{}/{}", object.at("status.readyReplicas").int(), object.at("spec.replicas").int())
}
