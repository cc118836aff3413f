//! Resource quantities, and the comparisons that they share with versions.

use std::cmp::Ordering;

use insula_apis::quantity::{Format, Quantity};

use super::{Function, function};
use crate::cost::Cost;
use crate::meter::{Fault, Meter};
use crate::value::{Outcome, Val};

#[derive(Clone, Copy)]
pub struct Amount {
    pub value: Quantity,
    /// Upstream's `isInteger` goes by how a quantity was written: `1k` is one, and `1000m` is not.
    written_whole: bool,
}

impl Amount {
    fn parse(text: &str) -> Result<Self, Fault> {
        let value: Quantity = text.parse().map_err(Fault::new)?;
        let unsigned = text.trim_start_matches(['+', '-']).trim_start_matches('0');
        let suffix = unsigned.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
        let number = &unsigned[..unsigned.len() - suffix.len()];
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let unit: Quantity = format!("1{suffix}").parse().map_err(Fault::new)?;
        let (digits, zeros) =
            (whole.len().max(1) + fraction.len(), unit.nanos.max(1).ilog10() as usize);
        let written_whole = match value.format {
            Format::Binary => fraction.is_empty() && digits + zeros <= 14 + 9,
            _ => digits <= 18 && zeros >= fraction.len() + 9,
        };
        Ok(Self { value, written_whole })
    }

    fn integer(self) -> Option<i64> {
        self.value.ceiling().try_into().ok().filter(|_| self.written_whole)
    }
}

const TEST: &str = "T = quantity semver: T.(T) bool";
const ARITHMETIC: &str = "T = quantity int: quantity.(T) quantity";

pub static FUNCTIONS: &[Function] = &[
    function("quantity", "(string) quantity", Cost::Scan(1), |args, _| {
        Ok(Val::Quantity(Amount::parse(args[0].text()?)?.into()))
    }),
    function("isQuantity", "(string) bool", Cost::Scan(1), |args, _| {
        Ok(args[0].text()?.parse::<Quantity>().is_ok().into())
    }),
    function("sign", "(quantity) int", Cost::Unit, |args, _| {
        Ok(Val::Int(args[0].quantity()?.value.nanos.signum() as i64))
    }),
    function("isInteger", "quantity.() bool", Cost::Unit, |args, _| {
        Ok(args[0].quantity()?.integer().is_some().into())
    }),
    function("asInteger", "quantity.() int", Cost::Unit, |args, _| {
        let integer = args[0].quantity()?.integer();
        integer.map(Val::Int).ok_or_else(|| Fault::new("cannot convert value to integer"))
    }),
    function("asApproximateFloat", "quantity.() double", Cost::Unit, |args, _| {
        let value = args[0].quantity()?.value;
        Ok(Val::Double(if value.is_whole() {
            value.ceiling() as f64
        } else {
            value.nanos as f64 / 1e9
        }))
    }),
    function("add", ARITHMETIC, Cost::Unit, |args, _| combine(args, |left, right| left + right)),
    function("sub", ARITHMETIC, Cost::Unit, |args, _| combine(args, |left, right| left - right)),
    function("isLessThan", TEST, Cost::Unit, |args, meter| {
        Ok(compare(args, meter)?.is_lt().into())
    }),
    function("isGreaterThan", TEST, Cost::Unit, |args, meter| {
        Ok(compare(args, meter)?.is_gt().into())
    }),
    function("compareTo", "T = quantity semver: T.(T) int", Cost::Unit, |args, meter| {
        Ok(Val::Int(compare(args, meter)? as i64))
    }),
];

fn combine<'a>(args: &[Val], operation: fn(Quantity, Quantity) -> Quantity) -> Outcome<'a> {
    let whole = |units| Ok(Amount { value: Quantity::whole(units), written_whole: true });
    let (left, right) =
        (args[0].quantity()?, args[1].int().map_or_else(|_| args[1].quantity(), whole)?);
    let written_whole = [left, right].iter().all(|it| it.written_whole || it.value.nanos == 0);
    Ok(Val::Quantity(Amount { value: operation(left.value, right.value), written_whole }.into()))
}

fn compare(args: &[Val], meter: &mut Meter) -> Result<Ordering, Fault> {
    match &args[0] {
        Val::Semver(left) => {
            meter.work(left.pre.len()).and(Ok(left.cmp_precedence(args[1].semver()?)))
        }
        left => Ok(left.quantity()?.value.cmp(&args[1].quantity()?.value)),
    }
}
