//! Resource lists, and how many slices fit in one.

use std::collections::BTreeMap;
use std::fmt;

use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use serde_json::Value;
use smol_str::SmolStr;

/// More than any namespace can have. Sums of such counts cannot overflow.
pub const TOO_MANY: u64 = 1_000_000_000_000;

/// Has only amounts above zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Amounts(BTreeMap<SmolStr, Quantity>);

impl FromIterator<(SmolStr, Quantity)> for Amounts {
    fn from_iter<I: IntoIterator<Item = (SmolStr, Quantity)>>(amounts: I) -> Self {
        Self(amounts.into_iter().filter(|(_, amount)| amount.nanos > 0).collect())
    }
}

impl Amounts {
    /// The cap keeps the store's sums from overflowing.
    pub fn read(list: &Value) -> Self {
        let most = Quantity::whole(i64::MAX);
        list.entries().map(|(name, it)| (name.into(), Quantity::of(it).min(most))).collect()
    }

    /// Null if there are none.
    pub fn to_value(&self) -> Value {
        let list = self.iter().map(|(name, amount)| (name.as_str(), amount.to_string()));
        if self.is_empty() { Value::Null } else { list.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, resource: &str) -> Quantity {
        self.0.get(resource).copied().unwrap_or_default()
    }

    pub fn has(&self, resource: &str) -> bool {
        self.0.contains_key(resource)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SmolStr, Quantity)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    pub fn map(&self, change: impl Fn(&str, Quantity) -> Quantity) -> Self {
        self.iter().map(|(name, amount)| (name.clone(), change(name, amount))).collect()
    }

    pub fn times(&self, count: u64) -> Self {
        self.map(|_, it| Quantity { nanos: it.nanos.saturating_mul(count.into()), ..it })
    }

    pub fn plus(&self, other: &Self) -> Self {
        let names = self.0.keys().chain(other.0.keys());
        names.map(|name| (name.clone(), self.get(name) + other.get(name))).collect()
    }

    /// By how much each amount is larger than the other's.
    pub fn beyond(&self, other: &Self) -> Self {
        self.map(|name, amount| amount - other.get(name))
    }

    /// How many whole slices fit in it.
    pub fn room_for(&self, slice: &Self) -> u64 {
        let counts = slice.iter().map(|(name, size)| self.get(name).nanos / size.nanos);
        bounded(counts.min().unwrap_or_default())
    }

    /// How many slices it takes to cover what it has of their resources.
    pub fn slices_of(&self, slice: &Self) -> u64 {
        let count = |(name, size): (&SmolStr, Quantity)| {
            let amount = self.get(name).nanos;
            amount / size.nanos + i128::from(amount % size.nanos != 0)
        };
        bounded(slice.iter().map(count).max().unwrap_or_default())
    }
}

fn bounded(count: i128) -> u64 {
    count.min(TOO_MANY.into()) as u64
}

impl fmt::Display for Amounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each: Vec<_> = self.iter().map(|(name, amount)| format!("{name}={amount}")).collect();
        f.write_str(&each.join(","))
    }
}
