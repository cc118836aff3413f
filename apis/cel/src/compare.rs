//! Equality and order, including the lists that Kubernetes treats as sets and maps.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::collection::{Key, List, Map};
use crate::meter::{Fault, Meter, VALUE_WORK, fail};
use crate::shape::{ANY, Identity};
use crate::value::Val;

pub fn equal(left: &Val, right: &Val, meter: &mut Meter) -> Result<bool, Fault> {
    meter.work(VALUE_WORK / 8 + left.byte_length().min(right.byte_length()) / 8)?;
    Ok(match (left, right) {
        (Val::String(left), Val::String(right)) => **left == **right,
        (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => true,
        (Val::Optional(Some(left)), Val::Optional(Some(right))) => equal(left, right, meter)?,
        (Val::List(left), Val::List(right)) => lists_equal(left, right, meter)?,
        (Val::Map(left), Val::Map(right)) => maps_equal(left, right, meter)?,
        (Val::Type(left), Val::Type(right)) => left == right,
        (Val::Url(left), Val::Url(right)) => {
            meter.work(left.len())?;
            left == right
        }
        (Val::Ip(left), Val::Ip(right)) => left == right,
        (Val::Cidr(left), Val::Cidr(right)) => left == right,
        (Val::Quantity(left), Val::Quantity(right)) => left.value == right.value,
        (Val::Semver(left), Val::Semver(right)) => {
            meter.work(left.pre.len())?;
            left.cmp_precedence(right).is_eq()
        }
        (Val::Format(left), Val::Format(right)) => left.name == right.name,
        _ => partial_order(left, right) == Some(Some(Ordering::Equal)),
    })
}

pub fn order(left: &Val, right: &Val) -> Result<Ordering, Fault> {
    match partial_order(left, right).ok_or(Fault::NoOverload)? {
        Some(ordering) => Ok(ordering),
        None => fail("NaN values cannot be ordered"),
    }
}

/// `None` for types that have no order, and `Some(None)` for NaN.
fn partial_order(left: &Val, right: &Val) -> Option<Option<Ordering>> {
    let whole = |value: &Val| match value {
        Val::Int(number) => Some(i128::from(*number)),
        Val::Uint(number) => Some(i128::from(*number)),
        _ => None,
    };
    Some(match (left, right) {
        (Val::Bool(left), Val::Bool(right)) => left.partial_cmp(right),
        (Val::String(left), Val::String(right)) => (**left).partial_cmp(&**right),
        (Val::Bytes(left), Val::Bytes(right)) => left.partial_cmp(right),
        (Val::Duration(left), Val::Duration(right)) => left.partial_cmp(right),
        (Val::Timestamp(left), Val::Timestamp(right)) => left.nanos().partial_cmp(&right.nanos()),
        (Val::Double(left), Val::Double(right)) => left.partial_cmp(right),
        (Val::Double(left), _) => left.partial_cmp(&(whole(right)? as f64)),
        (_, Val::Double(right)) => (whole(left)? as f64).partial_cmp(right),
        _ => whole(left)?.partial_cmp(&whole(right)?),
    })
}

pub fn contains(list: &List, wanted: &Val, meter: &mut Meter) -> Result<bool, Fault> {
    for index in 0..list.len() {
        if equal(&list.item(index, meter)?, wanted, meter)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The left list decides whether order matters.
fn lists_equal(left: &List, right: &List, meter: &mut Meter) -> Result<bool, Fault> {
    if left.len() != right.len() {
        return Ok(false);
    }
    let mut same = 0;
    while same < left.len() && equal(&left.item(same, meter)?, &right.item(same, meter)?, meter)? {
        same += 1;
    }
    if same == left.len() || matches!(left.identity(), Identity::Position) {
        return Ok(same == left.len());
    }
    let members = Members::of(left, meter)?;
    for index in same..right.len() {
        let item = right.item(index, meter)?;
        match members.find(&item, meter)? {
            Some(found) if equal(&members.items[found], &item, meter)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

fn maps_equal(left: &Map, right: &Map, meter: &mut Meter) -> Result<bool, Fault> {
    if left.len() != right.len() {
        return Ok(false);
    }
    let Map::Json(entries, shape) = left else {
        for key in left.keys(meter)? {
            if !both_equal(left.get(&key, meter)?, right.get(&key, meter)?, meter)? {
                return Ok(false);
            }
        }
        return Ok(true);
    };
    for name in entries.keys() {
        let same = match (shape.entry(name), right) {
            (Some(_), _) => {
                both_equal(left.property(name, meter)?, right.property(name, meter)?, meter)?
            }
            // Upstream compares a preserved unknown field only if both sides have it.
            (None, Map::Json(others, _)) => {
                let mine = Map::Json(entries, &ANY).property(name, meter)?;
                let theirs = Map::Json(others, &ANY).property(name, meter)?;
                theirs.is_none() || both_equal(mine, theirs, meter)?
            }
            (None, Map::Built(_)) => false,
        };
        if !same {
            return Ok(false);
        }
    }
    Ok(true)
}

fn both_equal(left: Option<Val>, right: Option<Val>, meter: &mut Meter) -> Result<bool, Fault> {
    match (left, right) {
        (Some(left), Some(right)) => equal(&left, &right, meter),
        (left, right) => Ok(left.is_none() && right.is_none()),
    }
}

/// `left + right`. A set gains only what it lacks, and a map list takes the new item for a key.
pub fn concatenate<'a>(
    left: &List<'a>,
    right: &List<'a>,
    meter: &mut Meter,
) -> Result<List<'a>, Fault> {
    let added = right.to_vec(meter)?;
    if matches!(left.identity(), Identity::Position) {
        return Ok(List::plain([left.to_vec(meter)?, added].into_iter().flatten().collect()));
    }
    let mut members = Members::of(left, meter)?;
    for item in added {
        match members.find(&item, meter)? {
            Some(found) => members.items[found] = item,
            None => members.push(item, meter)?,
        }
    }
    Ok(List::Built(Rc::new(members.items), left.identity()))
}

/// The items of a set or map list, indexed by what identifies them.
struct Members<'a> {
    identity: &'a Identity,
    items: Vec<Val<'a>>,
    positions: BTreeMap<Vec<Key>, Vec<usize>>,
}

impl<'a> Members<'a> {
    fn of(list: &List<'a>, meter: &mut Meter) -> Result<Self, Fault> {
        let mut members =
            Self { identity: list.identity(), items: Vec::new(), positions: BTreeMap::new() };
        list.to_vec(meter)?.into_iter().try_for_each(|item| members.push(item, meter))?;
        Ok(members)
    }

    fn key(&self, item: &Val, meter: &mut Meter) -> Result<Vec<Key>, Fault> {
        let (Identity::Keys(names), Val::Map(fields)) = (self.identity, item) else {
            return Ok(vec![Key::of(item, meter)?]);
        };
        let key =
            |name: &String| Key::of(&fields.property(name, meter)?.unwrap_or(Val::Null), meter);
        names.iter().map(key).collect()
    }

    fn push(&mut self, item: Val<'a>, meter: &mut Meter) -> Result<(), Fault> {
        self.positions.entry(self.key(&item, meter)?).or_default().push(self.items.len());
        self.items.push(item);
        Ok(())
    }

    fn find(&self, item: &Val, meter: &mut Meter) -> Result<Option<usize>, Fault> {
        for &position in self.positions.get(&self.key(item, meter)?).into_iter().flatten() {
            if matches!(self.identity, Identity::Keys(_))
                || equal(&self.items[position], item, meter)?
            {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }
}
