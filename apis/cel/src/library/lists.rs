//! Functions on lists, and on lists taken as sets.

use std::cmp::Ordering;

use super::operators::add;
use super::{Function, function, strings};
use crate::compare::{contains, equal, order};
use crate::cost::Cost;
use crate::meter::{Fault, Meter, fail};
use crate::value::{Outcome, Val};

const EXTREME: &str = "T = int uint double bool duration timestamp string bytes: list(T).() T";
const SORTED: &str = "T = int uint double bool duration timestamp string bytes: list(T).() bool";
const INDEX_OF: &str = "list(A).(A) int; string.(string) int; string.(string, int) int";
const SETS: &str = "(list(A), list(A)) bool";

pub static FUNCTIONS: &[Function] = &[
    function("isSorted", SORTED, Cost::Traverse, |args, meter| {
        let items = args[0].list()?.to_vec(meter)?;
        Ok(items.is_sorted_by(|left, right| order(left, right) != Ok(Ordering::Greater)).into())
    }),
    // The checker adds a second argument: the zero of the right type.
    function("sum", "T = int uint double duration: list(T).() T", Cost::Traverse, |args, meter| {
        let mut items = args[0].list()?.to_vec(meter)?.into_iter();
        match items.next().unwrap_or_else(|| args[1].clone()) {
            first @ (Val::Int(_) | Val::Uint(_) | Val::Double(_) | Val::Duration(_)) => {
                items.try_fold(first, |sum, item| add(&sum, &item, meter))
            }
            _ => Err(Fault::NoOverload),
        }
    }),
    function("min", EXTREME, Cost::Traverse, |args, meter| {
        extreme(&args[0], "min", Ordering::Less, meter)
    }),
    function("max", EXTREME, Cost::Traverse, |args, meter| {
        extreme(&args[0], "max", Ordering::Greater, meter)
    }),
    function("indexOf", INDEX_OF, Cost::Traverse, |args, meter| index_of(args, false, meter)),
    function("lastIndexOf", INDEX_OF, Cost::Traverse, |args, meter| index_of(args, true, meter)),
    function("sets.contains", SETS, Cost::Pairs(1), |args, meter| {
        Ok(covers(&args[0], &args[1], meter)?.into())
    }),
    function("sets.equivalent", SETS, Cost::Pairs(2), |args, meter| {
        Ok((covers(&args[0], &args[1], meter)? && covers(&args[1], &args[0], meter)?).into())
    }),
    function("sets.intersects", SETS, Cost::Pairs(1), |args, meter| {
        any_membership(&args[0], &args[1], true, meter).map(Val::Bool)
    }),
];

fn extreme<'a>(list: &Val<'a>, name: &str, wanted: Ordering, meter: &mut Meter) -> Outcome<'a> {
    let items = list.list()?.to_vec(meter)?.into_iter();
    match items.reduce(|best, item| if order(&item, &best) == Ok(wanted) { item } else { best }) {
        Some(best) => Ok(best),
        None => fail(format_args!("{name} called on empty list")),
    }
}

fn index_of<'a>(args: &[Val], last: bool, meter: &mut Meter) -> Outcome<'a> {
    let [Val::List(list), wanted] = args else { return strings::index_of(args, last) };
    for step in 0..list.len() {
        let index = if last { list.len() - 1 - step } else { step };
        if equal(&list.item(index, meter)?, wanted, meter)? {
            return Ok(Val::Int(index as i64));
        }
    }
    Ok(Val::Int(-1))
}

fn covers(set: &Val, items: &Val, meter: &mut Meter) -> Result<bool, Fault> {
    Ok(!any_membership(set, items, false, meter)?)
}

/// Whether any of `items` is in `set`, or, if `wanted` is false, whether any is not.
fn any_membership(set: &Val, items: &Val, wanted: bool, meter: &mut Meter) -> Result<bool, Fault> {
    let (set, items) = (set.list()?, items.list()?);
    for index in 0..items.len() {
        if contains(set, &items.item(index, meter)?, meter)? == wanted {
            return Ok(true);
        }
    }
    Ok(false)
}
