//! Running totals over objects.

use insula_apis::Resource;
use smol_str::{SmolStr, format_smolstr};

use crate::map::Map;
use crate::{Entries, Object};

/// Before a meter's name, makes a charge a reservation in its namespace. The meters that begin with
/// the same word use it up.
pub const RESERVED: &str = " reserved ";
/// Before a meter's name: what is left of each namespace's reservation. The store derives it.
pub const SPARE: &str = " spare ";

/// How much room some objects take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub objects: i64,
    /// Of their JSON.
    pub bytes: i64,
    /// An estimate of the bytes of memory that they and their index entries hold.
    pub footprint: i64,
}

impl Size {
    pub fn of(object: &Object) -> Self {
        let footprint = object.footprint() + Entries::of(object).footprint();
        Self { objects: 1, bytes: object.size() as i64, footprint: footprint as i64 }
    }

    fn add(&mut self, other: Self, sign: i64) {
        self.objects += sign * other.objects;
        self.bytes += sign * other.bytes;
        self.footprint += sign * other.footprint;
    }

    pub(crate) fn record(&mut self, before: Option<&Object>, after: Option<&Object>) {
        signed(before, after).for_each(|(object, sign)| self.add(Self::of(object), sign));
    }
}

fn signed<'a>(
    before: Option<&'a Object>,
    after: Option<&'a Object>,
) -> impl Iterator<Item = (&'a Object, i64)> {
    after.map(|it| (it, 1)).into_iter().chain(before.map(|it| (it, -1)))
}

/// By namespace, then name. The empty namespace holds the sum of all. Zero has no entry.
#[derive(Clone, Default)]
pub(crate) struct Totals(Map<(SmolStr, SmolStr), i128>);

impl Totals {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, namespace: &SmolStr, name: &SmolStr, amount: i128) {
        let own = (!namespace.is_empty()).then(|| namespace.clone());
        for namespace in own.into_iter().chain([SmolStr::default()]).filter(|_| amount != 0) {
            let key = (namespace, name.clone());
            match self.0.get_mut(&key) {
                Some(total) if *total == -amount => drop(self.0.remove(&key)),
                Some(total) => *total += amount,
                None => drop(self.0.insert(key, amount)),
            }
        }
    }

    pub fn starting<'a>(
        &'a self,
        namespace: &str,
        prefix: &str,
    ) -> impl Iterator<Item = (&'a SmolStr, i128)> + use<'a> {
        let start = (SmolStr::new(namespace), SmolStr::new(prefix));
        self.0
            .range(start.clone()..)
            .take_while(move |((namespace, name), _)| {
                *namespace == start.0 && name.starts_with(&*start.1)
            })
            .map(|((_, name), total)| (name, *total))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub size: Size,
    /// By resource.
    counts: Totals,
    /// By meter.
    charges: Totals,
}

impl Tally {
    /// Accounts for a write, also under `namespace` unless that is empty.
    pub fn record(&mut self, namespace: &SmolStr, before: Option<&Object>, after: Option<&Object>) {
        self.size.record(before, after);
        let same_charges = before.zip(after).is_some_and(|(before, after)| {
            Entries::of(before).charges == Entries::of(after).charges
        });
        for (object, sign) in signed(before, after).filter(|_| !same_charges) {
            if before.is_none() || after.is_none() {
                self.counts.add(namespace, object.key().resource.name(), sign.into());
            }
            for (meter, amount) in &Entries::of(object).charges {
                self.charges.add(namespace, meter, i128::from(sign) * amount);
            }
        }
    }

    pub fn charge(&mut self, namespace: &SmolStr, charges: &[(SmolStr, i128)]) {
        charges.iter().for_each(|(meter, amount)| self.charges.add(namespace, meter, *amount));
    }

    /// Brings a namespace's [`SPARE`] meters up to date, and returns what that added to them.
    pub fn respare(&mut self, namespace: &SmolStr) -> Vec<(SmolStr, i128)> {
        let starting = |prefix| self.charges.starting(namespace, prefix);
        let new = starting(RESERVED).map(|(name, reserved)| {
            let meter = &name[RESERVED.len()..];
            let word = meter.split_inclusive(' ').next().unwrap_or_default();
            let used: i128 = starting(word).map(|(_, used)| used).sum();
            (format_smolstr!("{SPARE}{meter}"), (reserved - used).max(0))
        });
        let old = starting(SPARE).map(|(name, spare)| (name.clone(), -spare));
        let changes: Vec<_> = new.chain(old).collect();
        self.charge(namespace, &changes);
        changes
    }

    /// Adds or takes away the sums of `other`, without their namespaces.
    pub fn merge(&mut self, other: &Self, sign: i64) {
        self.size.add(other.size, sign);
        for (own, other) in [(&mut self.counts, &other.counts), (&mut self.charges, &other.charges)]
        {
            for (name, total) in other.starting("", "") {
                own.add(&SmolStr::default(), name, i128::from(sign) * total);
            }
        }
    }

    pub fn counts(&self, namespace: &str) -> impl Iterator<Item = (&SmolStr, i128)> + use<'_> {
        self.counts.starting(namespace, "")
    }

    pub fn index_entries(&self) -> usize {
        self.counts.len() + self.charges.len()
    }
}

/// The totals of a namespace, of a cluster, or of a cluster and all below it.
#[derive(Clone, Copy, Default)]
pub struct Usage<'a> {
    pub(crate) tallies: [Option<&'a Tally>; 2],
    pub(crate) namespace: &'a str,
}

impl<'a> Usage<'a> {
    fn tallies(self) -> impl Iterator<Item = &'a Tally> {
        self.tallies.into_iter().flatten()
    }

    /// Sizes are not kept by namespace, so this is of whole clusters.
    pub fn size(self) -> Size {
        let mut size = Size::default();
        self.tallies().for_each(|tally| size.add(tally.size, 1));
        size
    }

    pub fn count(self, resource: &Resource) -> u64 {
        let key = (self.namespace.into(), resource.name().clone());
        self.tallies().filter_map(|tally| tally.counts.0.get(&key)).sum::<i128>() as u64
    }

    /// The resources that have objects, with their number. A resource's number may come in parts.
    pub fn counts(self) -> impl Iterator<Item = (Resource, i64)> {
        let counts = self.tallies().flat_map(move |tally| tally.counts(self.namespace));
        counts.map(|(name, count)| (name.as_str().into(), count as i64))
    }

    /// The objects of a plain resource, under whatever identity they are stored.
    pub fn count_with_identities(self, resource: &Resource) -> u64 {
        let prefix = resource.with_identity("");
        let bound =
            self.tallies().flat_map(|it| it.counts.starting(self.namespace, prefix.as_str()));
        self.count(resource) + bound.map(|(_, count)| count as u64).sum::<u64>()
    }

    /// The sums of the meters whose names start with `prefix`. A meter's sum may come in parts.
    pub fn charges(self, prefix: &str) -> impl Iterator<Item = (&'a SmolStr, i128)> {
        self.tallies().flat_map(move |tally| tally.charges.starting(self.namespace, prefix))
    }
}
