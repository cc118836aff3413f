//! Validation of an autoscaler, in its `v2` form.

use insula_apis::json::Json;
use insula_apis::kind::group_version;
use insula_apis::quantity::Quantity;
use insula_apis::{Cursor, FieldErrors, Write, name};
use serde_json::Value;

use super::{DIRECTIONS, SOURCES};
use crate::common::{Checks, resources};
use crate::pod::validation::{non_negative, present};

pub fn validate(object: &Value, write: &Write, errors: &mut FieldErrors) {
    let root = Cursor::root(object);
    if write.subresource == "status" {
        return non_negative(root, &["status.currentReplicas", "status.desiredReplicas"], errors);
    }
    let (least, most) = (root.at("spec.minReplicas"), root.at("spec.maxReplicas"));
    if least.int() < 1 {
        errors.invalid(least, "must be greater than or equal to 1");
    }
    if most.int() < 1 {
        errors.invalid(most, "must be greater than 0");
    }
    if most.int() < least.int() {
        errors.invalid(most, "must be greater than or equal to `minReplicas`");
    }
    let (scaled, metrics) = (root.at("spec.scaleTargetRef"), root.at("spec.metrics"));
    reference(scaled, scaled.at("kind").text() != "ReplicationController", errors);
    metrics.items().for_each(|item| metric(item, errors));
    let outlives_pods = |metric: Cursor| matches!(metric.at("type").text(), "Object" | "External");
    if least.int() == 0 && !metrics.items().any(outlives_pods) {
        let detail = "must specify at least one Object or External metric to support scaling to zero replicas";
        errors.forbidden(metrics, detail);
    }
    present(&root, &DIRECTIONS).for_each(|rules| scaling_rules(rules, errors));
}

fn reference(reference: Cursor, needs_group: bool, errors: &mut FieldErrors) {
    errors.required_name(reference.at("kind"), name::path_segment);
    errors.required_name(reference.at("name"), name::path_segment);
    let at = reference.at("apiVersion");
    let (group, version) = group_version(at.text());
    if version.contains('/') {
        errors.invalid(at, format_args!("unexpected GroupVersion string: {}", at.text()));
    } else if needs_group && group.is_empty() {
        errors.invalid(at, "apiVersion must specify API group");
    }
}

fn metric(metric: Cursor, errors: &mut FieldErrors) {
    let kind = metric.at("type");
    if kind.text().is_empty() {
        errors.required(kind, "must specify a metric source type");
    }
    errors.one_of(kind, &["ContainerResource", "External", "Object", "Pods", "Resource"]);
    let stated = || SOURCES.into_iter().filter(|(_, field)| metric.at(field).is_set());
    if let Some((_, field)) = stated().next() {
        source(field, metric.at(field), errors);
    }
    for (its_type, field) in SOURCES {
        let at = metric.at(field);
        if its_type == kind.text() && !at.is_set() {
            errors.required(at, "must populate information for the given metric source");
        } else if its_type != kind.text() && at.is_set() && stated().count() > 1 {
            errors.forbidden(at, "must populate the given metric source only");
        }
    }
}

/// A string that must be there, and follow `rule`.
fn specified(at: Cursor, what: &str, rule: fn(&str) -> name::Complaints, errors: &mut FieldErrors) {
    if at.text().is_empty() {
        errors.required(at, format_args!("must specify a {what}"));
    }
    errors.named_if_any(at, rule);
}

fn source(field: &str, source: Cursor, errors: &mut FieldErrors) {
    match field {
        "resource" => specified(source.at("name"), "resource name", |_| Vec::new(), errors),
        "containerResource" => {
            specified(source.at("name"), "resource name", resources::container_name, errors);
            specified(source.at("container"), "container", name::label, errors);
        }
        _ => specified(source.at("metric.name"), "metric name", name::path_segment, errors),
    }
    if field == "object" {
        reference(source.at("describedObject"), false, errors);
    }
    let target = source.at("target");
    amounts(target, errors);
    let (measures, choice): (&[_], _) = match field {
        "pods" => (&["averageValue"], "specify a positive target averageValue"),
        "object" => (&["averageValue", "value"], "set either a target value or averageValue"),
        "external" => {
            (&["averageValue", "value"], "set either a target value for metric or a per-pod target")
        }
        _ => (
            &["averageUtilization", "averageValue"],
            "set either a target raw value or a target utilization",
        ),
    };
    match present(&target, measures).count() {
        0 => errors.required(target.at(measures[0]), format_args!("must {choice}")),
        2 if field != "object" => {
            let both = choice.replace("either", "both").replace(" or ", " and ");
            errors.forbidden(target.at(measures[1]), format_args!("may not {both}"));
        }
        _ => {}
    }
}

fn amounts(target: Cursor, errors: &mut FieldErrors) {
    let kind = target.at("type");
    if kind.text().is_empty() {
        errors.required(kind, "must specify a metric target type");
    }
    if !matches!(kind.text(), "Utilization" | "Value" | "AverageValue") {
        errors.invalid(kind, "must be either Utilization, Value, or AverageValue");
    }
    for amount in
        present(&target, &["value", "averageValue"]).filter(|it| Quantity::of(it.value).nanos <= 0)
    {
        errors.invalid(amount, "must be positive");
    }
    if let Some(percent) = target.at("averageUtilization").set().filter(|it| it.int() < 1) {
        errors.invalid(percent, "must be greater than 0");
    }
}

fn scaling_rules(rules: Cursor, errors: &mut FieldErrors) {
    let (window, policies) = (rules.at("stabilizationWindowSeconds"), rules.at("policies"));
    match window.int() {
        ..0 => errors.invalid(window, "must be greater than or equal to zero"),
        3601.. => errors.invalid(window, "must be less than or equal to 3600"),
        _ => {}
    }
    errors.one_of_if_set(rules.at("selectPolicy"), &["Disabled", "Max", "Min"]);
    if policies.count() == 0 {
        errors.required(policies, "must specify at least one Policy");
    }
    for policy in policies.items() {
        errors.one_of(policy.at("type"), &["Percent", "Pods"]);
        for count in ["value", "periodSeconds"]
            .map(|it| policy.at(it))
            .into_iter()
            .filter(|it| it.int() <= 0)
        {
            errors.invalid(count, "must be greater than zero");
        }
        if policy.value["periodSeconds"].int() > 1800 {
            errors.invalid(policy.at("periodSeconds"), "must be less than or equal to 1800");
        }
    }
}
