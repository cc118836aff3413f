//! Values that may be absent.

use super::{Function, function};
use crate::collection::Map;
use crate::cost::Cost;
use crate::meter::{Fault, Meter};
use crate::value::{Outcome, Val};

const WRAP: &str = "(A) optional(A)";
const END: &str = "list(A).() optional(A)";

pub static FUNCTIONS: &[Function] = &[
    function("optional.none", "() optional(A)", Cost::Unit, |_, _| Ok(Val::Optional(None))),
    function("optional.of", WRAP, Cost::Unit, |args, _| Ok(Val::optional(Some(args[0].clone())))),
    function("optional.ofNonZeroValue", WRAP, Cost::Unit, |args, _| {
        Ok(Val::optional(Some(args[0].clone()).filter(|value| !is_zero(value))))
    }),
    function("hasValue", "optional(A).() bool", Cost::Unit, |args, _| {
        Ok(args[0].content()?.is_some().into())
    }),
    function("value", "optional(A).() A", Cost::Unit, |args, _| {
        args[0].content()?.cloned().ok_or_else(|| Fault::new("optional.none() dereference"))
    }),
    // The evaluator calls these two only if the receiver holds no value.
    function("or", "optional(A).(optional(A)) optional(A)", Cost::Choice, fall_back),
    function("orValue", "optional(A).(A) A", Cost::Choice, fall_back),
    function("first", END, Cost::Unit, |args, meter| end(&args[0], |_| 0, meter)),
    function("last", END, Cost::Unit, |args, meter| end(&args[0], |last| last, meter)),
    function("optional.unwrap", "(list(optional(A))) list(A)", Cost::Unit, unwrap),
    function("unwrapOpt", "list(optional(A)).() list(A)", Cost::Unit, unwrap),
];

fn is_zero(value: &Val) -> bool {
    match value {
        Val::Null | Val::Bool(false) | Val::Int(0) | Val::Uint(0) | Val::Duration(0) => true,
        Val::Double(number) => *number == 0.0,
        // Upstream's views of JSON are never zero, even when they are empty.
        Val::List(list) if list.is_from_schema() => false,
        Val::Map(Map::Json(..)) => false,
        _ => value.size() == Some(0),
    }
}

fn fall_back<'a>(args: &[Val<'a>], _: &mut Meter) -> Outcome<'a> {
    Ok(args[1].clone())
}

fn end<'a>(list: &Val<'a>, choose: fn(usize) -> usize, meter: &mut Meter) -> Outcome<'a> {
    let list = list.list()?;
    let item = list.len().checked_sub(1).map(|last| list.item(choose(last), meter));
    Ok(Val::optional(item.transpose()?))
}

fn unwrap<'a>(args: &[Val<'a>], meter: &mut Meter) -> Outcome<'a> {
    let items = args[0].list()?.to_vec(meter)?;
    items.iter().filter_map(|item| item.content().map(Option::<&Val>::cloned).transpose()).collect()
}
