//! What a transaction adds to usage, and the limits that this breaks.

use std::sync::Arc;

use insula_apis::Resource;
use insula_apis::quantity::Quantity;
use insula_storage::{Change, Entries, Object, RESERVED, Usage};

use crate::charges::Unstated;
use crate::limits::{Limit, Quota};
use crate::measure::Measure;
use crate::reserve;
use crate::scope::{Meter, meter_prefix};

pub struct Demand<'a> {
    /// Sorted by measure.
    parts: Vec<Part<'a>>,
    /// The pods that are new or that move to other scopes.
    pods: Vec<&'a Object>,
}

struct Part<'a> {
    measure: Measure,
    meter: Option<Meter<'a>>,
    /// Below zero for what an object used before.
    amount: Quantity,
}

impl<'a> Part<'a> {
    fn metered(name: &'a str, nanos: i128) -> Self {
        let meter = Meter(name);
        let measure = Measure::Meters(meter.prefix().into());
        Self { measure, meter: Some(meter), amount: meter.reading(nanos) }
    }
}

impl<'a> Demand<'a> {
    pub fn of(changes: impl Iterator<Item = &'a Arc<Change>>) -> Self {
        let mut demand = Self { parts: Vec::new(), pods: Vec::new() };
        changes.for_each(|change| demand.add(change));
        demand.parts.sort_by(|a, b| a.measure.cmp(&b.measure));
        demand
    }

    /// Adds all that a subtree uses.
    pub fn with(mut self, usage: Usage<'a>) -> Self {
        let size = usage.size();
        self.add_counts([(Measure::Objects, size.objects), (Measure::Bytes, size.bytes)]);
        self.add_counts(usage.counts().map(|(it, count)| (Measure::Count(it.plain()), count)));
        self.parts.extend(usage.charges("").map(|(name, nanos)| Part::metered(name, nanos)));
        self.parts.sort_by(|a, b| a.measure.cmp(&b.measure));
        self
    }

    fn add_counts(&mut self, counts: impl IntoIterator<Item = (Measure, i64)>) {
        for (measure, count) in counts {
            self.parts.push(Part { measure, meter: None, amount: Quantity::whole(count) });
        }
    }

    fn add(&mut self, change: &'a Change) {
        let (before, after) = (change.before.as_deref(), change.after.as_deref());
        let growth = |of: fn(&Object) -> i64| after.map_or(0, of) - before.map_or(0, of);
        let resource = &change.object().key().resource;
        self.add_counts([
            (Measure::Objects, growth(|_| 1)),
            (Measure::Bytes, growth(|it| it.size() as i64)),
            (Measure::Count(resource.plain()), growth(|_| 1)),
        ]);
        let charges =
            |object: Option<&'a Object>| object.map_or(&[][..], |it| &Entries::of(it).charges);
        if charges(before) == charges(after) {
            return;
        }
        for (object, sign) in [(after, 1), (before, -1)] {
            let charges = charges(object).iter();
            self.parts.extend(charges.map(|(name, nanos)| Part::metered(name, sign * nanos)));
        }
        let has_new_traits = charges(before).first() != charges(after).first();
        self.pods.extend(after.filter(|_| has_new_traits && *resource == Resource::PODS));
    }

    /// Leaves out what a namespace had reserved already. Its `usage` includes the demand.
    pub fn beyond_reserved(mut self, usage: Usage) -> Self {
        for parts in self.parts.chunk_by_mut(|a, b| a.measure == b.measure) {
            let Measure::Meters(prefix) = &parts[0].measure else { continue };
            let reserved = reserve::read(usage, RESERVED, prefix).nanos;
            if reserved == 0 {
                continue;
            }
            let used = reserve::read(usage, "", prefix).nanos;
            let growth: i128 = parts.iter().map(|part| part.amount.nanos).sum();
            parts[0].amount.nanos -= used.min(reserved) - (used - growth).min(reserved);
        }
        self
    }

    /// Why the quota refuses this, in upstream's words. `usage` already includes the demand.
    pub fn refusal(&self, quota: &Object, usage: Usage) -> Option<String> {
        let (name, quota) = (&quota.key().name, Quota::of(quota));
        if let Some(missing) = self.pods.iter().find_map(|pod| missing_amounts(quota, pod)) {
            return Some(format!("failed quota: {name}: must specify {missing}"));
        }
        let mut broken = Vec::new();
        for parts in self.parts.chunk_by(|a, b| a.measure == b.measure) {
            for limit in quota.limits_on(&parts[0].measure) {
                let covered = parts.iter().filter(|part| quota.covers(part.meter));
                let requested = covered.fold(Quantity::default(), |sum, part| sum + part.amount);
                let used = (requested.nanos > 0).then(|| quota.used(limit, usage));
                if used.is_some_and(|used| used > limit.hard) {
                    broken.push((
                        limit,
                        [requested, used_before(quota, limit, usage, parts), limit.hard],
                    ));
                }
            }
        }
        broken.sort_by_key(|(limit, _)| &limit.key);
        let column = |index: usize| {
            let cells = broken.iter().map(|(limit, row)| format!("{}={}", limit.key, row[index]));
            cells.collect::<Vec<_>>().join(",")
        };
        (!broken.is_empty()).then(|| {
            let [requested, used, limited] = [0, 1, 2].map(column);
            format!(
                "exceeded quota: {name}, requested: {requested}, used: {used}, limited: {limited}"
            )
        })
    }
}

/// Takes the demand off meter by meter, so that its units do not colour what was there before.
fn used_before(quota: &Quota, limit: &Limit, usage: Usage, parts: &[Part]) -> Quantity {
    let covered = || parts.iter().filter(|part| quota.covers(part.meter));
    let mut used = covered().fold(quota.used(limit, usage), |used, part| used - part.amount);
    if let Measure::Meters(prefix) = &limit.measure {
        let is_all_new = |name: &str, sum| {
            let own = covered().filter(|part| part.meter.is_some_and(|meter| meter.0 == name));
            own.map(|part| part.amount.nanos).sum::<i128>() == sum
        };
        let mut meters = usage.charges(prefix).filter(|(name, _)| quota.covers(Some(Meter(name))));
        if let Some((name, _)) = meters.find(|(name, sum)| !is_all_new(name, *sum)) {
            used = Meter(name).reading(used.nanos);
        }
    }
    used
}

/// A quota on CPU or memory makes every container in its scopes state the amount.
fn missing_amounts(quota: &Quota, pod: &Object) -> Option<String> {
    let meter = Entries::of(pod).charges.first().map(|(name, _)| Meter(name));
    let Unstated(unstated) = pod.memo(|_| Unstated::default());
    let unstated = unstated.iter().filter(|_| quota.covers(meter));
    let missing = unstated.flat_map(|(key, containers)| {
        let limits = quota.limits_on(&Measure::Meters(meter_prefix(key))).iter();
        limits.map(move |limit| format!("{} for: {containers}", limit.key))
    });
    let mut missing: Vec<_> = missing.collect();
    missing.sort();
    (!missing.is_empty()).then(|| missing.join("; "))
}
