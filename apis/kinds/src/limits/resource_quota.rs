use std::collections::BTreeSet;

use insula_apis::quantity::Quantity;

use crate::common::prelude::*;
use crate::common::resources;

const LISTS: [&str; 3] = ["spec.hard", "status.hard", "status.used"];
const OPPOSITES: [[&str; 2]; 2] =
    [["BestEffort", "NotBestEffort"], ["Terminating", "NotTerminating"]];
const MISAPPLIED: &str = "unsupported scope applied to resource";

pub fn kind() -> Kind {
    builtin("v1", "ResourceQuota", "resourcequotas", ResourceQuota)
        .short(&["quota"])
        .with_status()
        .conduct(|conduct| conduct.returns_deleted = true)
}

struct ResourceQuota;

impl Rules for ResourceQuota {
    fn default(&self, quota: &mut Value) {
        LISTS.iter().for_each(|list| resources::round_up(quota.at_mut(list)));
    }

    fn validate(&self, quota: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(quota);
        let lists = if write.subresource == "status" { &LISTS[1..] } else { &LISTS[..1] };
        for list in lists {
            for (resource, amount) in root.at(list).entries() {
                errors.named_as(amount, resource, resource_name);
                resources::validate_amount(resource, amount, errors);
            }
        }
        if write.subresource == "status" {
            return;
        }
        validate_scopes(root.at("spec"), errors);
        let scopes = root.at("spec.scopes");
        if write.old.is_some_and(|old| set_of(old.at("spec.scopes")) != set_of(scopes.value)) {
            errors.invalid(scopes, "field is immutable");
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::text("Request", "Usage against the quota, for requests and counts."),
            table::text("Limit", "Usage against the quota, for limits."),
        ])
    }

    fn cells(&self, quota: &Value, now: Timestamp) -> Vec<Value> {
        let mut hard: Vec<_> = quota.at("status.hard").entries().collect();
        hard.sort_by_key(|(resource, _)| *resource);
        let usage = |of_limits: bool| {
            let chosen = hard.iter().filter(|(it, _)| it.starts_with("limits.") == of_limits);
            let shown = chosen.map(|(resource, hard)| {
                let used = Quantity::of(&quota.at("status.used")[resource]);
                format!("{resource}: {used}/{}", hard.text())
            });
            shown.collect::<Vec<_>>().join(", ")
        };
        row![table::name(quota), usage(false), usage(true), age_cell(quota, now)]
    }
}

fn set_of(list: &Value) -> BTreeSet<&str> {
    list.texts().collect()
}

fn resource_name(resource: &str) -> name::Complaints {
    let mut found = resources::any_name(resource);
    if !resource.contains('/') && !resources::is_standard_for_quota(resource) {
        found.push("must be a standard resource for quota".into());
    }
    found
}

/// The standard resources that a scope can count; none if there is no such scope.
fn counted_by(scope: &str) -> Option<&'static [&'static str]> {
    Some(match scope {
        "BestEffort" => &["pods"],
        "VolumeAttributesClass" => &["persistentvolumeclaims", "requests.storage"],
        "Terminating"
        | "NotTerminating"
        | "NotBestEffort"
        | "PriorityClass"
        | "CrossNamespacePodAffinity" => &[
            "pods",
            "cpu",
            "memory",
            "limits.cpu",
            "limits.memory",
            "requests.cpu",
            "requests.memory",
        ],
        _ => return None,
    })
}

fn validate_scopes(spec: Cursor, errors: &mut FieldErrors) {
    let standard = spec.value["hard"].entries().map(|(resource, _)| resource);
    let standard: Vec<_> = standard.filter(|it| resources::is_standard_for_quota(it)).collect();
    let fault = |scope: &str| match counted_by(scope) {
        None => Some("unsupported scope"),
        Some(counted) => standard.iter().any(|it| !counted.contains(it)).then_some(MISAPPLIED),
    };
    let conflict = |scopes: &BTreeSet<&str>| {
        let found = OPPOSITES.iter().any(|pair| pair.iter().all(|scope| scopes.contains(scope)));
        found.then_some("conflicting scopes")
    };

    let scopes = set_of(&spec.value["scopes"]);
    let faults: BTreeSet<_> = scopes.iter().filter_map(|scope| fault(scope)).collect();
    for detail in faults.into_iter().chain(conflict(&scopes)) {
        errors.invalid(spec.at("scopes"), detail);
    }

    // Upstream blames the parts of a requirement without its index.
    let (blamed, mut selected) = (spec.at("scopeSelector.matchExpressions"), BTreeSet::new());
    for requirement in blamed.value.items() {
        let scope = requirement["scopeName"].text();
        selected.insert(scope);
        match fault(scope) {
            Some(MISAPPLIED) => errors.invalid_as(blamed, scope, MISAPPLIED),
            Some(detail) => errors.invalid_as(blamed.at("scopeName"), scope, detail),
            None => {}
        }
        validate_operator(requirement, blamed, errors);
    }
    if let Some(detail) = conflict(&selected) {
        errors.invalid_as(blamed, spec.value["scopes"].clone(), detail);
    }
}

fn validate_operator(requirement: &Value, blamed: Cursor, errors: &mut FieldErrors) {
    let (scope, operator) = (requirement["scopeName"].text(), requirement["operator"].text());
    let takes_no_values =
        OPPOSITES.as_flattened().contains(&scope) || scope == "CrossNamespacePodAffinity";
    if takes_no_values && operator != "Exists" {
        let detail = "must be 'Exists' when scope is any of ResourceQuotaScopeTerminating, \
            ResourceQuotaScopeNotTerminating, ResourceQuotaScopeBestEffort, \
            ResourceQuotaScopeNotBestEffort or ResourceQuotaScopeCrossNamespacePodAffinity";
        errors.invalid_as(blamed.at("operator"), operator, detail);
    }
    match (operator, requirement["values"].count()) {
        ("In" | "NotIn", 1..) | ("Exists" | "DoesNotExist", 0) => {}
        ("In" | "NotIn", _) => errors.required(
            blamed.at("values"),
            "must be at least one value when `operator` is 'In' or 'NotIn' for scope selector",
        ),
        ("Exists" | "DoesNotExist", _) => errors.invalid_as(
            blamed.at("values"),
            requirement["values"].clone(),
            "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector",
        ),
        _ => errors.invalid_as(blamed.at("operator"), operator, "not a valid selector operator"),
    }
}
