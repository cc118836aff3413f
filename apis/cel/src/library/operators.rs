//! The operators that evaluate all of their operands, and `size`.

use super::{Function, function, plain_text};
use crate::compare::{concatenate, contains, equal, order};
use crate::cost::Cost;
use crate::meter::{Fault, Meter, fail};
use crate::value::{Outcome, Val};

const ORDERED: &str = "T = bool int uint double string bytes timestamp duration: (T, T) bool;
    T = uint double: (int, T) bool; T = int double: (uint, T) bool; T = int uint: (double, T) bool";
const SUMS: &str = "T = int uint double string bytes duration list(A): (T, T) T;
    (timestamp, duration) timestamp; (duration, timestamp) timestamp";
const DIFFERENCES: &str = "T = int uint double duration: (T, T) T;
    (timestamp, duration) timestamp; (timestamp, timestamp) duration";
const PRODUCTS: &str = "T = int uint double: (T, T) T";
const MEMBERSHIP: &str = "(A, list(A)) bool; (A, map(A, B)) bool";
const INDICES: &str = "(list(A), int) A; (map(A, B), A) B;
    (optional(list(A)), int) optional(A); (optional(map(A, B)), A) optional(B)";
const OPTIONAL_INDICES: &str = "T = list(A) optional(list(A)): (T, int) optional(A);
    T = map(A,B) optional(map(A,B)): (T, A) optional(B)";
const SIZES: &str = "T = string bytes list(A) map(A,B): (T) int;
    T = string bytes list(A) map(A,B): T.() int";

pub static FUNCTIONS: &[Function] = &[
    function("!_", "(bool) bool", Cost::Unit, |args, _| Ok((!args[0].flag()?).into())),
    function("-_", "T = int double: (T) T", Cost::Unit, |args, _| match args[0] {
        Val::Double(number) => Ok(Val::Double(-number)),
        _ => args[0].int()?.checked_neg().map(Val::Int).ok_or_else(overflow),
    }),
    function("_==_", "(A, A) bool", Cost::Equal, |args, meter| {
        Ok(equal(&args[0], &args[1], meter)?.into())
    }),
    function("_!=_", "(A, A) bool", Cost::NotEqual, |args, meter| {
        Ok((!equal(&args[0], &args[1], meter)?).into())
    }),
    function("_<_", ORDERED, Cost::Order, |args, _| Ok(order(&args[0], &args[1])?.is_lt().into())),
    function("_<=_", ORDERED, Cost::Order, |args, _| Ok(order(&args[0], &args[1])?.is_le().into())),
    function("_>_", ORDERED, Cost::Order, |args, _| Ok(order(&args[0], &args[1])?.is_gt().into())),
    function("_>=_", ORDERED, Cost::Order, |args, _| Ok(order(&args[0], &args[1])?.is_ge().into())),
    function("_+_", SUMS, Cost::Add, |args, meter| add(&args[0], &args[1], meter)),
    function("_-_", DIFFERENCES, Cost::Unit, |args, _| subtract(&args[0], &args[1])),
    function("_*_", PRODUCTS, Cost::Unit, |args, _| match args {
        [Val::Double(left), Val::Double(right)] => Ok(Val::Double(left * right)),
        _ => whole(&args[0], &args[1], i128::checked_mul),
    }),
    function("_/_", PRODUCTS, Cost::Unit, |args, _| match args {
        [Val::Double(left), Val::Double(right)] => Ok(Val::Double(left / right)),
        [Val::Int(_), Val::Int(0)] | [Val::Uint(_), Val::Uint(0)] => fail("division by zero"),
        _ => whole(&args[0], &args[1], i128::checked_div),
    }),
    function("_%_", "T = int uint: (T, T) T", Cost::Unit, |args, _| match args {
        [Val::Int(_), Val::Int(0)] | [Val::Uint(_), Val::Uint(0)] => fail("modulus by zero"),
        [Val::Int(i64::MIN), Val::Int(-1)] => Err(overflow()),
        _ => whole(&args[0], &args[1], i128::checked_rem),
    }),
    function("@in", MEMBERSHIP, Cost::In, |args, meter| match &args[1] {
        Val::Map(map) => Ok(map.get(&args[0], meter)?.is_some().into()),
        list => Ok(contains(list.list()?, &args[0], meter)?.into()),
    }),
    function("_[_]", INDICES, Cost::Index, |args, meter| match (&args[0], look_up(args, meter)?) {
        (Val::Optional(_), found) => Ok(Val::optional(found)),
        (_, Some(found)) => Ok(found),
        (Val::List(_), None) => fail(format!("index out of bounds: {}", plain_text(&args[1])?)),
        (_, None) => no_such_key(&args[1]),
    }),
    function("_[?_]", OPTIONAL_INDICES, Cost::Unit, |args, meter| {
        look_up(args, meter).map(Val::optional)
    }),
    function("size", SIZES, Cost::Unit, |args, _| {
        Ok(Val::Int(args[0].size().ok_or(Fault::NoOverload)? as i64))
    }),
];

pub fn overflow() -> Fault {
    Fault::new("integer overflow")
}

pub fn no_such_key<'a>(key: &Val) -> Outcome<'a> {
    fail(format_args!("no such key: {}", plain_text(key)?))
}

/// Arithmetic on two ints or on two uints.
fn whole<'a>(left: &Val, right: &Val, operation: fn(i128, i128) -> Option<i128>) -> Outcome<'a> {
    match (left, right) {
        (Val::Int(left), Val::Int(right)) => operation((*left).into(), (*right).into())
            .and_then(|exact| exact.try_into().ok().map(Val::Int))
            .ok_or_else(overflow),
        (Val::Uint(left), Val::Uint(right)) => operation((*left).into(), (*right).into())
            .and_then(|exact| exact.try_into().ok().map(Val::Uint))
            .ok_or_else(|| Fault::new("unsigned integer overflow")),
        _ => Err(Fault::NoOverload),
    }
}

fn duration<'a>(nanos: i128) -> Outcome<'a> {
    nanos.try_into().map(Val::Duration).map_err(|_| overflow())
}

pub fn add<'a>(left: &Val<'a>, right: &Val<'a>, meter: &mut Meter) -> Outcome<'a> {
    match (left, right) {
        (Val::Double(left), Val::Double(right)) => Ok(Val::Double(left + right)),
        (Val::String(left), Val::String(right)) => Ok(Val::string([&**left, &**right].concat())),
        (Val::Bytes(left), Val::Bytes(right)) => {
            Ok(Val::Bytes([&**left, &**right].concat().into()))
        }
        (Val::List(left), Val::List(right)) => concatenate(left, right, meter).map(Val::List),
        (Val::Duration(left), Val::Duration(right)) => {
            duration(i128::from(*left) + i128::from(*right))
        }
        (Val::Timestamp(instant), Val::Duration(nanos))
        | (Val::Duration(nanos), Val::Timestamp(instant)) => instant.shifted((*nanos).into()),
        _ => whole(left, right, i128::checked_add),
    }
}

fn subtract<'a>(left: &Val, right: &Val) -> Outcome<'a> {
    match (left, right) {
        (Val::Double(left), Val::Double(right)) => Ok(Val::Double(left - right)),
        (Val::Duration(left), Val::Duration(right)) => {
            duration(i128::from(*left) - i128::from(*right))
        }
        (Val::Timestamp(instant), Val::Duration(nanos)) => instant.shifted(-i128::from(*nanos)),
        (Val::Timestamp(left), Val::Timestamp(right)) => duration(left.nanos() - right.nanos()),
        _ => whole(left, right, i128::checked_sub),
    }
}

/// What the first argument holds under the second, looking inside an optional.
fn look_up<'a>(args: &[Val<'a>], meter: &mut Meter) -> Result<Option<Val<'a>>, Fault> {
    match args[0].content().unwrap_or(Some(&args[0])) {
        Some(Val::Map(map)) => map.get(&args[1], meter),
        Some(Val::List(list)) => {
            let index = position(&args[1])?.filter(|index| *index < list.len());
            index.map(|index| list.item(index, meter)).transpose()
        }
        _ => Ok(None),
    }
}

/// `None` for a negative index.
fn position(index: &Val) -> Result<Option<usize>, Fault> {
    match index {
        Val::Int(index) => Ok(usize::try_from(*index).ok()),
        Val::Uint(index) => Ok(usize::try_from(*index).ok()),
        Val::Double(index) if index.fract() == 0.0 => Ok((*index >= 0.0).then_some(*index as _)),
        other => fail(format_args!("unsupported index type '{}' in list", other.type_name())),
    }
}
