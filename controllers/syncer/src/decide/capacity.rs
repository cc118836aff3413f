//! What the real cluster offers, and how much of that is held for tenants.

use std::collections::HashMap;

use insula_apis::json::Json;
pub use insula_placement::Amounts;
use serde_json::Value;

use super::marks::{HELD, Origin, is_terminating};

/// Every new Node has this taint until a controller lifts it, so the condition decides instead.
const NOT_READY: &str = "node.kubernetes.io/not-ready";

pub fn sum<'a>(all: impl Iterator<Item = &'a Amounts>) -> Amounts {
    all.fold(Amounts::default(), |sum, next| sum.plus(next))
}

/// The merge patch that turns `old` into `new`.
pub fn replacing(old: &Value, new: &Amounts) -> Value {
    let gone = old.entries().map(|(name, _)| (name, Value::Null));
    gone.chain(new.iter().map(|(name, it)| (name.as_str(), it.to_string().into()))).collect()
}

/// Nothing, if tenants' pods cannot be scheduled there.
pub fn offered_by(node: &Value) -> Amounts {
    let allocatable = node.at("status.allocatable");
    let is_unwell = |it: &Value| it["type"] == "Ready" && it["status"] != "True";
    // A taint that is named after a resource, such as a GPU, only keeps out pods that need none.
    let repels = |taint: &Value| {
        let key = taint["key"].text();
        taint["effect"] != "PreferNoSchedule" && key != NOT_READY && allocatable[key].is_null()
    };
    let is_closed = node.at("spec.unschedulable").flag()
        || is_terminating(node)
        || node.at("status.conditions").items().iter().any(is_unwell)
        || node.at("spec.taints").items().iter().any(repels);
    if is_closed { Amounts::default() } else { Amounts::read(allocatable) }
}

/// A Placement's slices on the target.
pub fn reserved(target: &str, placement: &Value) -> Amounts {
    let slices = placement.at("status.slices")[target].as_u64().unwrap_or_default();
    Amounts::read(placement.at("status.slice")).times(slices)
}

/// Each namespace counts once: with what it is assigned, or with more that it still holds.
pub fn provisioned(target: &str, placements: &[Value], namespaces: &[Value]) -> Amounts {
    let assigned = placements.iter().map(|it| (Origin::of_original(it), reserved(target, it)));
    let mut each: HashMap<_, _> = assigned.collect();
    for namespace in namespaces {
        let held = serde_json::from_str(namespace.at("metadata.annotations")[HELD].text());
        let own = each.entry(Origin::of_copy(namespace)).or_default();
        *own = own.plus(&Amounts::read(&held.unwrap_or_default()).beyond(own));
    }
    sum(each.values())
}
