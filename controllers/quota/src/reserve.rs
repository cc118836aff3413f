//! Requests that a namespace reserves ahead of its pods.
//!
//! A WorkspaceQuota counts the larger of the two for each namespace: what pods use, and what is
//! left of the reservation. Resources are named here as a container names them.

use insula_apis::ClusterId;
use insula_apis::quantity::Quantity;
use insula_storage::{Cluster, Object, RESERVED, Snapshot, Usage};
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

use crate::charges;
use crate::limits::{self, Quota};
use crate::logical_cluster::path_of;
use crate::measure::Measure;
use crate::scope::{Meter, Traits, meter_prefix};

const REQUESTS: &str = "requests.";

fn prefix_of(resource: &str) -> SmolStr {
    meter_prefix(&format_smolstr!("{REQUESTS}{resource}"))
}

/// The sum of the meters with this prefix after `lead`.
pub(crate) fn read(usage: Usage, lead: &str, prefix: &str) -> Quantity {
    let start = format_smolstr!("{lead}{prefix}");
    let readings = usage.charges(&start).map(|(name, sum)| Meter(&name[lead.len()..]).reading(sum));
    readings.fold(Quantity::default(), |all, it| all + it)
}

/// The charge by which an object reserves this much in its namespace.
pub fn charge(resource: &str, amount: Quantity) -> (SmolStr, i128) {
    let meter = Traits::default().meter_name(&format!("{REQUESTS}{resource}"), amount.format);
    (format_smolstr!("{RESERVED}{meter}"), amount.nanos)
}

/// What a pod with these charges requests, with one of `pods`. Nothing once it has finished.
pub fn requests_in(charges: &[(SmolStr, i128)]) -> impl Iterator<Item = (SmolStr, Quantity)> {
    charges.iter().filter_map(|(name, nanos)| {
        request(Meter(name).prefix().trim_end(), Meter(name).reading(*nanos))
    })
}

/// The same for a pod that is about to be created, which it does not change.
pub fn requests_of_new(pod: &mut Value) -> impl Iterator<Item = (SmolStr, Quantity)> + use<> {
    charges::pod(pod).into_iter().filter_map(|(key, amount)| request(&key, amount))
}

fn request(key: &str, amount: Quantity) -> Option<(SmolStr, Quantity)> {
    let resource = key.strip_prefix(REQUESTS).or((key == "pods").then_some(key))?;
    (amount.nanos > 0).then(|| (resource.into(), amount))
}

/// The smallest limit on requests among a namespace's own ResourceQuotas without scopes.
pub fn budget(view: &Cluster, namespace: &SmolStr, resource: &str) -> Option<Quantity> {
    let measure = Measure::Meters(prefix_of(resource));
    let quotas = limits::over_namespace(view, namespace).map(|it| Quota::of(it));
    let own = quotas.filter(|it| it.target == *namespace && it.scope_count() == 0);
    own.flat_map(|it| it.limits_on(&measure)).map(|limit| limit.hard).min()
}

/// Whether two revisions of a quota allow the same, as when only its status was written.
pub fn allow_the_same(one: &Object, other: &Object) -> bool {
    let (one, other) = (Quota::of(one), Quota::of(other));
    let limits = [one, other].map(|it| it.limits.iter().map(|it| (&it.key, it.hard)));
    let [own_limits, other_limits] = limits;
    (&one.target, one.scope_count()) == (&other.target, other.scope_count())
        && own_limits.eq(other_limits)
}

/// Why a WorkspaceQuota keeps a namespace from reserving `amount` in place of what it has.
pub fn refusal(
    state: &Snapshot,
    (id, namespace): (ClusterId, &str),
    resource: &str,
    amount: Quantity,
) -> Option<String> {
    let (usage, prefix) = (state.cluster(id)?.usage(namespace), prefix_of(resource));
    let growth = amount - read(usage, RESERVED, &prefix).max(read(usage, "", &prefix));
    let measure = (growth.nanos > 0).then_some(Measure::Meters(prefix))?;
    limits::over_cluster(state, id).find_map(|(top, object)| {
        let (quota, name) = (Quota::of(object), &object.key().name);
        let mut limits = quota.limits_on(&measure).iter();
        let broken = limits.find(|it| quota.used(it, state.subtree(top)) + growth > it.hard)?;
        Some(format!(
            "exceeded quota: {name}, the slices take {key}={amount}, limited: {key}={} (the \
             WorkspaceQuota over {})",
            broken.hard,
            path_of(state, top),
            key = broken.key,
        ))
    })
}
