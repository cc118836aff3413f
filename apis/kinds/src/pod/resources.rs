//! What a pod's containers ask for, taken together.

use std::collections::BTreeMap;

use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use serde_json::Value;

use super::{is_sidecar, lasting_containers};
use crate::common::resources::is_huge_pages;

pub const COMPUTE: [&str; 2] = ["cpu", "memory"];

/// Whether `spec.resources` may name this resource.
pub fn is_pod_level(resource: &str) -> bool {
    COMPUTE.contains(&resource) || is_huge_pages(resource)
}

/// The most that the containers need at once, by their `requests` or their `limits`.
pub fn aggregate<'v>(spec: &'v Value, side: &str) -> BTreeMap<&'v str, Quantity> {
    let amounts = |container: &'v Value| {
        container["resources"][side].entries().map(|(name, amount)| (name, Quantity::of(amount)))
    };
    let (mut running, mut peak) = (BTreeMap::new(), BTreeMap::new());
    let init = spec["initContainers"].items().iter().map(|it| (it, is_sidecar(it)));
    for (container, stays) in init.chain(spec["containers"].items().iter().map(|it| (it, true))) {
        for (name, amount) in amounts(container) {
            let needed = running.get(name).map_or(amount, |&held| held + amount);
            if stays {
                running.insert(name, needed);
            }
            let most = peak.entry(name).or_insert(needed);
            *most = needed.max(*most);
        }
    }
    peak
}

/// What the pod needs: `spec.resources` where that speaks, and else what its containers need.
pub fn total<'v>(spec: &'v Value, side: &str) -> BTreeMap<&'v str, Quantity> {
    let mut total = aggregate(spec, side);
    total.extend(spec["resources"][side].entries().map(|(name, it)| (name, Quantity::of(it))));
    total
}

fn default_amount(resources: &mut Value, side: &str, name: &str, amount: Value) {
    resources.slot(side).make_object().entry(name).or_insert(amount);
}

/// Requests whatever is limited but not requested.
pub fn request_the_limits(resources: &mut Value, wanted: fn(&str) -> bool) {
    let limits = resources["limits"].entries();
    let missing: Vec<_> = limits
        .filter(|(name, _)| wanted(name) && resources["requests"][name].is_null())
        .map(|(name, limit)| (name.to_owned(), limit.clone()))
        .collect();
    for (name, limit) in missing {
        default_amount(resources, "requests", &name, limit);
    }
}

/// Completes a `spec.resources` that states anything, from what the containers state.
pub fn default_pod_level(spec: &mut Value) {
    if !has_pod_level(spec) {
        return;
    }
    let mut resources = spec["resources"].clone();
    for (name, limit) in aggregate(spec, "limits") {
        if is_huge_pages(name) && resources["requests"][name].is_null() {
            default_amount(&mut resources, "limits", name, limit.to_string().into());
        }
    }
    if resources["limits"].count() > 0 {
        for (name, request) in aggregate(spec, "requests") {
            if COMPUTE.contains(&name) {
                default_amount(&mut resources, "requests", name, request.to_string().into());
            }
        }
        request_the_limits(&mut resources, is_pod_level);
    }
    spec["resources"] = resources;
}

pub fn has_pod_level(spec: &Value) -> bool {
    spec.at("resources.limits").count() + spec.at("resources.requests").count() > 0
}

pub fn qos_class(spec: &Value) -> &'static str {
    let zero = Quantity::default();
    let mut totals = [(zero, zero); 2];
    let mut all_limited = true;
    let mut count = |holder: &Value| {
        for (name, (requested, limited)) in COMPUTE.into_iter().zip(&mut totals) {
            let amount = |side: &str| Quantity::of(&holder["resources"][side][name]).max(zero);
            let limit = amount("limits");
            (*requested, *limited) = (*requested + amount("requests"), *limited + limit);
            all_limited &= limit > zero;
        }
    };
    match spec.get("resources") {
        Some(_) => count(spec),
        None => lasting_containers(spec).for_each(count),
    }
    if totals == [(zero, zero); 2] {
        "BestEffort"
    } else if all_limited && totals.iter().all(|(requested, limited)| requested == limited) {
        "Guaranteed"
    } else {
        "Burstable"
    }
}
