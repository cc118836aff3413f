//! Affinity, tolerations, topology spread and scheduling gates.

use foldhash::{HashMap, HashSet};
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem, meta, name};

use super::present;
use crate::common::{Checks, node_selector};
use crate::pod::{POD_AFFINITIES, PREFERRED_AFFINITY, REQUIRED_AFFINITY, each_affinity_term};

pub fn validate(spec: Cursor, errors: &mut FieldErrors) {
    if spec.at("affinity").is_set() {
        affinity(spec, errors);
    }
    let mut gates = HashSet::default();
    for gate in spec.at("schedulingGates").items() {
        let name = gate.holding(&gate.value["name"]);
        errors.named(name, name::qualified);
        if !gates.insert(name.text()) {
            errors.duplicate(name);
        }
    }
    topology_spread(spec.at("topologySpreadConstraints"), errors);
    tolerations(spec.at("tolerations"), errors);
    if let Some(policy) = spec.at("preemptionPolicy").set() {
        errors.required_one_of(policy, &["PreemptLowerPriority", "Never"]);
    }
}

fn affinity(spec: Cursor, errors: &mut FieldErrors) {
    let nodes = spec.at("affinity.nodeAffinity");
    if let Some(selector) = nodes.at(REQUIRED_AFFINITY).set() {
        node_selector::validate(selector, false, errors);
    }
    for preferred in nodes.at(PREFERRED_AFFINITY).items() {
        node_selector::validate_term(preferred.at("preference"), true, errors);
    }
    for affinity in present(&spec, &POD_AFFINITIES).chain([nodes]) {
        for preferred in affinity.at(PREFERRED_AFFINITY).items() {
            if !(1..=100).contains(&preferred.at("weight").int()) {
                errors.invalid(preferred.at("weight"), "must be in the range 1-100");
            }
        }
    }
    each_affinity_term(spec, |term| {
        meta::validate_selector(term.at("namespaceSelector"), errors);
        for namespace in term.value["namespaces"].items() {
            errors.named(term.at("namespace").holding(namespace), name::label);
        }
        pods_by_topology(term, errors);
        errors.named(term.at("topologyKey"), name::qualified);
    });
}

/// What an affinity term and a spread constraint have in common.
fn pods_by_topology(term: Cursor, errors: &mut FieldErrors) {
    let (selector, matching) = (term.at("labelSelector"), term.at("matchLabelKeys"));
    meta::validate_selector(selector, errors);
    if term.at("topologyKey").text().is_empty() {
        errors.required(term.at("topologyKey"), "can not be empty");
    }
    for keys in present(&term, &["matchLabelKeys", "mismatchLabelKeys"]) {
        if selector.is_set() {
            keys.items().for_each(|key| errors.named(key, name::qualified));
        } else {
            errors.forbidden(keys, "must not be specified when labelSelector is not set");
        }
    }
    if !matching.is_set() {
        return;
    }
    // A pod's selector has had the keys merged into it, so only a second use is a clash.
    let positions: HashMap<_, _> = matching.value.texts().zip(0..).collect();
    let mut selected: HashSet<_> = selector.value["matchLabels"].entries().map(|it| it.0).collect();
    for key in selector.value["matchExpressions"].items().iter().map(|it| it["key"].text()) {
        if let (false, Some(&index)) = (selected.insert(key), positions.get(key)) {
            errors.invalid_as(
                term.index(index),
                key,
                "exists in both matchLabelKeys and labelSelector",
            );
        }
    }
    let mismatching: HashSet<_> = term.value["mismatchLabelKeys"].texts().collect();
    for key in matching.items().filter(|key| mismatching.contains(key.text())) {
        errors.invalid(key, "exists in both matchLabelKeys and mismatchLabelKeys");
    }
}

fn topology_spread(constraints: Cursor, errors: &mut FieldErrors) {
    // Of constraints that repeat each other, all but the last are blamed.
    let mut later = HashSet::default();
    for constraint in (0..constraints.count()).rev().map(|index| constraints.index(index)) {
        let (key, action) =
            (constraint.at("topologyKey").text(), constraint.at("whenUnsatisfiable"));
        for count in present(&constraint, &["maxSkew", "minDomains"]).filter(|it| it.int() <= 0) {
            errors.invalid(count, "must be greater than zero");
        }
        errors.one_of(action, &["DoNotSchedule", "ScheduleAnyway"]);
        let action = action.text();
        if !later.insert((key, action)) {
            let field = constraint.field("{topologyKey, whenUnsatisfiable}");
            errors.add_with(Problem::Duplicate, field, format!("{{{key}, {action}}}"), "");
        }
        if let Some(domains) =
            constraint.at("minDomains").set().filter(|_| action != "DoNotSchedule")
        {
            let rule = "can only use minDomains if whenUnsatisfiable=DoNotSchedule";
            errors.invalid(domains, format_args!("{rule}, not {action}"));
        }
        for policy in present(&constraint, &["nodeAffinityPolicy", "nodeTaintsPolicy"]) {
            errors.one_of(policy, &["Honor", "Ignore"]);
        }
        pods_by_topology(constraint, errors);
    }
}

pub fn tolerations(tolerations: Cursor, errors: &mut FieldErrors) {
    for toleration in tolerations.items() {
        let [key, operator, value, effect] =
            ["key", "operator", "value", "effect"].map(|field| toleration.at(field));
        errors.named_if_any(key, name::qualified);
        if key.text().is_empty() && operator.text() != "Exists" {
            let detail = "operator must be Exists when `key` is empty, which means \"match all \
                values and all keys\"";
            errors.invalid(operator, detail);
        }
        if toleration.at("tolerationSeconds").is_set() && effect.text() != "NoExecute" {
            errors.invalid(effect, "effect must be 'NoExecute' when `tolerationSeconds` is set");
        }
        match operator.text() {
            "Equal" | "" => errors.named(operator.holding(value.value), name::label_value),
            "Exists" if !value.text().is_empty() => {
                errors.invalid_as(
                    operator,
                    value.text(),
                    "value must be empty when `operator` is 'Exists'",
                );
            }
            _ => errors.one_of(operator, &["Equal", "Exists"]),
        }
        if !effect.text().is_empty() {
            errors.one_of(effect, &["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        }
    }
}
