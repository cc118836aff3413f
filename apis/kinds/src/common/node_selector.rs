//! Selectors of nodes.
//!
//! `any_values` lets through values that are no label values, which upstream does for preferred
//! terms and for objects that already have them.

use insula_apis::{Cursor, FieldErrors, name};

use super::Checks;

/// Checks a `NodeSelector`.
pub fn validate(selector: Cursor, any_values: bool, errors: &mut FieldErrors) {
    let terms = selector.at("nodeSelectorTerms");
    if terms.count() == 0 {
        errors.required(terms, "must have at least one node selector term");
    }
    terms.items().for_each(|term| validate_term(term, any_values, errors));
}

/// Checks a `NodeSelectorTerm`.
pub fn validate_term(term: Cursor, any_values: bool, errors: &mut FieldErrors) {
    for expression in term.at("matchExpressions").items() {
        validate_expression(expression, any_values, errors);
    }
    for requirement in term.at("matchFields").items() {
        let (operator, values) = (requirement.at("operator"), requirement.at("values"));
        match (operator.text(), values.count()) {
            ("In" | "NotIn", 1) => {}
            ("In" | "NotIn", _) => errors.required(
                values,
                "must be only one value when `operator` is 'In' or 'NotIn' for node field selector",
            ),
            _ => errors.invalid(operator, "not a valid selector operator"),
        }
        if requirement.at("key").text() == "metadata.name" {
            values.items().for_each(|value| errors.named(value, name::subdomain));
        } else {
            errors.invalid(requirement.at("key"), "not a valid field selector key");
        }
    }
}

fn validate_expression(expression: Cursor, any_values: bool, errors: &mut FieldErrors) {
    let (operator, values) = (expression.at("operator"), expression.at("values"));
    match (operator.text(), values.count()) {
        ("In" | "NotIn", 1..) | ("Exists" | "DoesNotExist", 0) | ("Gt" | "Lt", 1) => {}
        ("In" | "NotIn", _) => {
            errors.required(values, "must be specified when `operator` is 'In' or 'NotIn'");
        }
        ("Exists" | "DoesNotExist", _) => errors.forbidden(
            values,
            "may not be specified when `operator` is 'Exists' or 'DoesNotExist'",
        ),
        ("Gt" | "Lt", _) => {
            errors
                .required(values, "must be specified single value when `operator` is 'Lt' or 'Gt'");
        }
        _ => errors.invalid(operator, "not a valid selector operator"),
    }
    errors.named(expression.at("key"), name::qualified);
    if !any_values {
        values.items().for_each(|value| errors.named(value, name::label_value));
    }
}

/// The minor version that deprecated a beta label, and the label that replaces it.
pub fn successor(label: &str) -> Option<(u8, &'static str)> {
    Some(match label {
        "beta.kubernetes.io/arch" => (14, "kubernetes.io/arch"),
        "beta.kubernetes.io/os" => (14, "kubernetes.io/os"),
        "beta.kubernetes.io/instance-type" => (17, "node.kubernetes.io/instance-type"),
        "failure-domain.beta.kubernetes.io/region" => (17, "topology.kubernetes.io/region"),
        "failure-domain.beta.kubernetes.io/zone" => (17, "topology.kubernetes.io/zone"),
        _ => return None,
    })
}

/// What to say about a node label that should no longer be used.
pub fn deprecation(label: &str) -> Option<String> {
    if let Some((minor, by)) = successor(label) {
        return Some(format!("deprecated since v1.{minor}; use {by:?} instead"));
    }
    Some(match label {
        "app.kubernetes.io/created-by" => "deprecated since v1.9".into(),
        "scheduler.alpha.kubernetes.io/preferAvoidPods" => {
            "deprecated since v1.22; use Taints and Tolerations instead".into()
        }
        "node-role.kubernetes.io/master" => {
            r#"use "node-role.kubernetes.io/control-plane" instead"#.into()
        }
        _ => return None,
    })
}

/// Warns of deprecated labels in the `matchExpressions` of a term or a label selector.
pub fn warn_of_keys(term: Cursor, warnings: &mut Vec<String>) {
    for expression in term.at("matchExpressions").items() {
        let key = expression.at("key");
        warnings
            .extend(deprecation(key.text()).map(|why| format!("{key}: {} is {why}", key.text())));
    }
}
