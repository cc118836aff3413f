//! What a call costs: the estimate from sizes that the schema allows, and the charge for real values.
//! Both follow upstream, whose limits decide which rules and objects are accepted.

use crate::estimate::{Estimate, Size};
use crate::expr::{Expr, Op};
use crate::library::Overload;
use crate::meter::{Fault, Meter};
use crate::types::{Container, Type};
use crate::value::Val;

pub const LIST_LITERAL: u64 = 10;
pub const MAP_LITERAL: u64 = 30;

/// Reading a character, as a share of one unit of cost.
const TEXT: f64 = 0.1;
/// How many states a character of a regular expression is taken to add.
const PATTERN: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
pub enum Cost {
    Unit,
    /// `or` and `orValue`, which are free at run time.
    Choice,
    Index,
    /// `dyn`, which keeps the size of its argument.
    Identity,
    /// Reads its first argument this many times, if that is a string.
    Scan(u8),
    /// Reads a string and returns one that is no longer.
    Rewrite,
    Quote,
    ToBytes,
    ToString,
    Equal,
    NotEqual,
    Order,
    Add,
    In,
    Affix,
    Contains,
    Match,
    Find,
    Replace,
    Split,
    Join,
    /// Visits each item of a list, or reads a string.
    Traverse,
    /// Compares each pair of items of two lists this many times.
    Pairs(u64),
    /// Compares addresses at this cost, after parsing its argument if that is a string.
    Network(u64),
    Validate,
}

/// `amount * factor`, rounded up in floating point as upstream does.
fn scaled(amount: u64, factor: f64) -> u64 {
    (amount as f64 * factor).ceil() as u64
}

pub fn reading(characters: u64, times: u8) -> u64 {
    scaled(characters, f64::from(times) * TEXT)
}

fn matching(text: u64, pattern: u64) -> u64 {
    reading(text.saturating_add(1), 1).saturating_mul(scaled(pattern, PATTERN))
}

impl Cost {
    /// The highest cost of calling `overload`, and the size of its result where that is known.
    pub fn estimate(
        self,
        overload: &Overload,
        arguments: &[Expr],
        known: &[Estimate],
    ) -> (u64, Option<Size>) {
        let size = |index: usize| known.get(index).map_or(Size::exactly(0), Estimate::size);
        let (first, second) = (size(0), size(1));
        let (scan, shorter) = (reading(first.most, 1), reading(first.most.min(second.most), 1));
        let takes = |index: usize, ty: Type| overload.parameters.get(index) == Some(&ty);
        let takes_text = takes(0, Type::String) || takes(0, Type::Bytes);
        let takes_list =
            |index: usize| overload.parameters[index].inside(Container::List).is_some();
        match self {
            Self::Scan(times) if takes_text => (reading(first.most, times), None),
            Self::Rewrite => (scan, Some(first)),
            Self::Quote => {
                (scan, Some(Size { least: first.least, ..first.times(2) }.plus(Size::exactly(2))))
            }
            Self::ToBytes if takes(0, Type::String) => {
                (scan, Some(Size { least: first.least, ..first.times(4) }))
            }
            Self::ToString if takes(0, Type::Bytes) => {
                (scan, Some(Size { least: first.least / 4, ..first }))
            }
            Self::Equal if arguments[0].ty == arguments[1].ty => match arguments[0].ty {
                Type::Library("kubernetes.NamedFormat") => (reading(64, 1), None),
                Type::Library("kubernetes.URL") => {
                    (known[1].size.map_or(1, |it| reading(it.most, 1)), None)
                }
                Type::Library(_) => (1, None),
                _ => (shorter, None),
            },
            Self::Equal | Self::NotEqual => (shorter, None),
            Self::Order if takes_text => (shorter, None),
            Self::Add if takes_text => {
                (reading(first.plus(second).most, 1), Some(first.plus(second)))
            }
            Self::Add if takes_list(0) => (1, Some(first.plus(second))),
            Self::In if takes_list(1) => (second.most, None),
            Self::Affix => (reading(second.most, 1), None),
            Self::Contains => (scan.saturating_mul(reading(second.most, 1)), None),
            Self::Match if overload.is_method => (matching(first.most, second.most), None),
            Self::Find => (matching(first.most, second.most), Some(Size::up_to(first.most))),
            Self::Replace => (reading(first.most, 2), Some(replaced(first, second, size(2)))),
            Self::Split => {
                let pieces = match arguments.get(2).map(|limit| &limit.op) {
                    Some(Op::Json(limit)) => limit.as_i64().map_or(first.most, i64::cast_unsigned),
                    _ => first.most,
                };
                (reading(first.most, 2), Some(Size::up_to(pieces)))
            }
            Self::Join => {
                let item =
                    if arguments[0].ty.parameters().is_empty() { 0 } else { known[0].item_size() };
                let separators = second.most.saturating_mul(first.most.saturating_sub(1));
                let length = first.most.saturating_mul(item).saturating_add(separators);
                (reading(length, 1), Some(Size::up_to(length)))
            }
            Self::Traverse => match arguments[0].ty.parameters() {
                [] => (scan, None),
                [Type::String | Type::Bytes] => {
                    (first.most.saturating_mul(1 + reading(known[0].item_size(), 1)), None)
                }
                _ => (first.most, None),
            },
            Self::Pairs(times) => {
                (first.times(second.most).times(times).most.saturating_add(1), None)
            }
            Self::Network(base) if takes(1, Type::String) => (base + reading(second.most, 1), None),
            Self::Network(base) => (base, None),
            Self::Validate => (scaled(reading(second.most, 1), 128.0 * PATTERN), None),
            _ => (1, None),
        }
    }

    /// Charges for a call before it runs. `join` charges for itself, by the length of its result.
    pub fn charge(self, arguments: &[Val], meter: &mut Meter) -> Result<(), Fault> {
        let size = |index: usize| arguments[index].size().unwrap_or(1) as u64;
        let is_text = |index: usize| matches!(arguments[index], Val::String(_) | Val::Bytes(_));
        // Counting the characters of the longer string could cost far more than comparing them.
        let shorter = || match is_text(0) && is_text(1) {
            true => size((arguments[1].byte_length() < arguments[0].byte_length()).into()),
            false => size(0).min(size(1)),
        };
        let cost = match self {
            Self::Choice | Self::Join => 0,
            Self::Scan(times) if is_text(0) => reading(size(0), times),
            Self::Rewrite | Self::Quote | Self::Affix => reading(size(0), 1),
            Self::ToBytes if matches!(arguments[0], Val::String(_)) => reading(size(0), 1),
            Self::ToString if matches!(arguments[0], Val::Bytes(_)) => reading(size(0), 1),
            Self::Equal | Self::NotEqual | Self::Order => reading(shorter(), 1),
            Self::Add if is_text(0) => reading(size(0) + size(1), 1),
            Self::In if matches!(arguments[1], Val::List(_)) => size(1),
            Self::Contains => reading(size(0), 1).saturating_mul(reading(size(1), 1)),
            Self::Match | Self::Find => matching(size(0), size(1)),
            Self::Replace | Self::Split => reading(size(0), 2),
            Self::Traverse => traversal(&arguments[0], meter)?,
            Self::Pairs(times) => 1 + size(0).saturating_mul(size(1)).saturating_mul(times),
            Self::Network(base) => base / 2 + if is_text(1) { reading(size(1), 1) } else { 0 },
            Self::Validate => matching(size(1), arguments[0].format()?.pattern_length),
            _ => 1,
        };
        meter.charge(cost)
    }
}

/// The size of `text` once `new` has replaced `old`.
fn replaced(text: Size, old: Size, new: Size) -> Size {
    let most = match old.least {
        0 => text.most.saturating_add(1).saturating_mul(new.most).saturating_add(text.most),
        _ if new.most <= old.least => text.most,
        _ => text.most.div_ceil(old.least).saturating_mul(new.most),
    };
    Size::up_to(most)
}

fn traversal(value: &Val, meter: &mut Meter) -> Result<u64, Fault> {
    match value {
        Val::String(_) | Val::Bytes(_) => Ok(value.byte_length() as u64 / 10),
        Val::List(list) => (0..list.len()).map(|at| traversal(&list.item(at, meter)?, meter)).sum(),
        Val::Map(map) => {
            let keys = map.keys(meter)?;
            let entry = |key| {
                let value = map.get(key, meter)?.unwrap_or(Val::Null);
                Ok(traversal(key, meter)? + traversal(&value, meter)?)
            };
            keys.iter().map(entry).sum()
        }
        _ => Ok(1),
    }
}
