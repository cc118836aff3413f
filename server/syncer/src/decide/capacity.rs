//! What the real cluster offers, and how much of that is held for tenants.

use std::collections::HashMap;

use insula_apis::json::Json;
pub use insula_placement::Amounts;
use insula_placement::delivery::{is_finished, requests};
use serde_json::Value;

use super::marks::{HELD, Origin, REQUESTS, is_terminating};
use super::status::Obstacle;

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

fn noted(object: &Value, annotation: &str) -> Amounts {
    let amounts = serde_json::from_str(object.at("metadata.annotations")[annotation].text());
    Amounts::read(&amounts.unwrap_or_default())
}

/// A namespace's slices, and what copies take of them. That can be more than their originals are
/// charged: those may have been resized, removed by force, or given a false status.
pub struct Room {
    reserved: Amounts,
    occupied: Amounts,
}

impl Room {
    pub fn new(reserved: Amounts, copies: &[Value]) -> Self {
        let live = copies.iter().filter(|it| !is_finished(it));
        let all = live.fold(Amounts::default(), |sum, copy| sum.plus(&noted(copy, REQUESTS)));
        Self { occupied: reserved.map(|name, _| all.get(name)), reserved }
    }

    pub fn held(&self) -> Amounts {
        self.reserved.plus(&self.occupied.beyond(&self.reserved))
    }

    pub fn take(&mut self, original: &Value) -> Result<(), Obstacle> {
        let needs = requests(original);
        let needs = self.reserved.map(|name, _| needs.get(name));
        let occupied = self.occupied.plus(&needs);
        if occupied.beyond(&self.reserved).iter().any(|(name, _)| needs.has(name)) {
            let message = "other pods still fill the namespace's slices on the real cluster";
            return Err(Obstacle::new("NoRoom", message));
        }
        self.occupied = occupied;
        Ok(())
    }
}

/// Each namespace counts once: with what it is assigned, or with more that it still holds.
pub fn provisioned(target: &str, placements: &[Value], namespaces: &[Value]) -> Amounts {
    let assigned = placements.iter().map(|it| (Origin::of_original(it), reserved(target, it)));
    let mut each: HashMap<_, _> = assigned.collect();
    for namespace in namespaces {
        let own = each.entry(Origin::of_copy(namespace)).or_default();
        *own = own.plus(&noted(namespace, HELD).beyond(own));
    }
    sum(each.values())
}
