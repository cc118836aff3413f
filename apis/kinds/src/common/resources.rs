//! Names and amounts of resources such as `cpu` and `example.com/gpu`.

use insula_apis::json::Json;
use insula_apis::name::{self, Complaints};
use insula_apis::quantity::Quantity;
use insula_apis::{Cursor, FieldErrors};
use serde_json::Value;

use super::Checks;

pub const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
const COUNTED: [&str; 9] = [
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
];

pub fn is_huge_pages(resource: &str) -> bool {
    resource.starts_with("hugepages-")
}

pub fn is_native(resource: &str) -> bool {
    !resource.contains('/') || resource.contains("kubernetes.io/")
}

fn is_extended(resource: &str) -> bool {
    !is_native(resource)
        && !resource.starts_with("requests.")
        && name::qualified(&format!("requests.{resource}")).is_empty()
}

/// Whether a request may be below its limit.
pub(crate) fn may_overcommit(resource: &str) -> bool {
    is_native(resource) && !is_huge_pages(resource)
}

/// Whether a ResourceQuota knows this name without a domain.
pub(crate) fn is_standard_for_quota(resource: &str) -> bool {
    let requested = resource.strip_prefix("requests.");
    let bare = requested.or(resource.strip_prefix("limits.")).unwrap_or(resource);
    COMPUTE.contains(&bare)
        || COUNTED.contains(&resource)
        || requested == Some("storage")
        || is_huge_pages(requested.unwrap_or(resource))
}

/// Any resource's name: a standard one, or one with a domain.
pub fn any_name(resource: &str) -> Complaints {
    if resource == "storage" || COMPUTE.contains(&resource) {
        return Vec::new();
    }
    let mut found = name::qualified(resource);
    if found.is_empty() && !resource.contains('/') && !is_standard_for_quota(resource) {
        found.push("must be a standard resource type or fully qualified".into());
    }
    found
}

/// The name of a resource that a container can ask for.
pub fn container_name(resource: &str) -> Complaints {
    let mut found = any_name(resource);
    if !resource.contains('/') && !COMPUTE.contains(&resource) && !is_huge_pages(resource) {
        found.push("must be a standard resource for containers".into());
    } else if !is_native(resource) && !is_extended(resource) {
        found.push("doesn't follow extended resource name standard".into());
    }
    found
}

/// Blames the entry `at` of a resource list for what `rule` finds in its name.
pub fn validate_name(
    resource: &str,
    at: Cursor,
    rule: impl FnOnce(&str) -> Complaints,
    errors: &mut FieldErrors,
) {
    errors.named_as(at, resource, rule);
}

/// An amount is not negative, and is whole if the resource is counted.
pub fn validate_amount(resource: &str, at: Cursor, errors: &mut FieldErrors) {
    let amount = Quantity::of(at.value);
    if amount.nanos < 0 {
        errors.invalid(at, "must be greater than or equal to 0");
    }
    if !amount.is_whole() && (COUNTED.contains(&resource) || is_extended(resource)) {
        errors.invalid(at, "must be an integer");
    }
}

pub fn validate_positive(at: Cursor, errors: &mut FieldErrors) {
    if Quantity::of(at.value).nanos <= 0 {
        errors.invalid(at, "must be greater than zero");
    }
}

/// Rounds each amount of a resource list away from zero, to a thousandth.
pub(crate) fn round_up(list: Option<&mut Value>) {
    const MILLI: i128 = 1_000_000;
    for value in list.and_then(Value::as_object_mut).into_iter().flat_map(|list| list.values_mut())
    {
        let mut amount = Quantity::of(value);
        if amount.nanos % MILLI != 0 {
            amount.nanos = (amount.nanos / MILLI + amount.nanos.signum()).saturating_mul(MILLI);
            *value = amount.to_string().into();
        }
    }
}

/// Whether two resource lists hold the same amounts, however they are written.
pub(crate) fn same_amounts(one: &Value, other: &Value) -> bool {
    let has = |(resource, amount): (&str, &Value)| {
        other.get(resource).is_some_and(|theirs| Quantity::of(theirs) == Quantity::of(amount))
    };
    one.count() == other.count() && one.entries().all(has)
}
