//! Conversions between types, and from the strings that a schema gives a format.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use insula_apis::json::go_float;

use super::operators::overflow;
use super::{Function, Instant, function, time_text};
use crate::cost::Cost;
use crate::meter::{Fault, fail};
use crate::shape::Form;
use crate::value::{Outcome, Val};

const TO_STRING: &str =
    "T = string bool int uint double bytes timestamp duration ip cidr: (T) string";
const TO_INT: &str = "T = int uint double string timestamp duration: (T) int";
const TO_TIMESTAMP: &str = "T = timestamp string int: (T) timestamp";

pub static FUNCTIONS: &[Function] = &[
    function("dyn", "(A) dyn", Cost::Identity, |args, _| Ok(args[0].clone())),
    function("type", "(A) type(A)", Cost::Unit, |args, _| Ok(Val::Type(args[0].type_name()))),
    function("bool", "T = bool string: (T) bool", Cost::Unit, |args, _| match &args[0] {
        Val::Bool(flag) => Ok((*flag).into()),
        other => match other.text()? {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true.into()),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false.into()),
            _ => Err(inconvertible("bool")),
        },
    }),
    function("int", TO_INT, Cost::Unit, |args, _| to_int(&args[0]).map(Val::Int)),
    function("uint", "T = int uint double string: (T) uint", Cost::Unit, |args, _| {
        to_uint(&args[0]).map(Val::Uint)
    }),
    function("double", "T = int uint double string: (T) double", Cost::Unit, |args, _| {
        to_double(&args[0]).map(Val::Double)
    }),
    function("string", TO_STRING, Cost::ToString, |args, _| match &args[0] {
        Val::String(_) => Ok(args[0].clone()),
        Val::Null | Val::Type(_) => Err(Fault::NoOverload),
        other => plain_text(other).map(Val::string),
    }),
    function("bytes", "T = bytes string: (T) bytes", Cost::ToBytes, |args, _| match &args[0] {
        Val::Bytes(_) => Ok(args[0].clone()),
        other => Ok(Val::Bytes(other.text()?.as_bytes().into())),
    }),
    function("duration", "T = duration string: (T) duration", Cost::Unit, |args, _| {
        match &args[0] {
            Val::Duration(_) => Ok(args[0].clone()),
            other => time_text::duration(other.text()?)
                .map(Val::Duration)
                .ok_or_else(|| inconvertible("google.protobuf.Duration")),
        }
    }),
    function("timestamp", TO_TIMESTAMP, Cost::Unit, |args, _| match &args[0] {
        Val::Timestamp(_) => Ok(args[0].clone()),
        Val::Int(seconds) => Instant::default().shifted(i128::from(*seconds) * 1_000_000_000),
        other => time_text::timestamp(other.text()?)
            .ok_or_else(|| inconvertible("google.protobuf.Timestamp"))?
            .shifted(0),
    }),
];

fn inconvertible(target: &str) -> Fault {
    Fault::new(format_args!("type conversion error from 'string' to '{target}'"))
}

fn to_int(value: &Val) -> Result<i64, Fault> {
    match value {
        Val::Int(number) | Val::Duration(number) => Ok(*number),
        Val::Uint(number) => i64::try_from(*number).map_err(|_| overflow()),
        Val::Double(number) if number.abs() < i64::MAX as f64 => Ok(*number as i64),
        Val::Double(_) => Err(overflow()),
        Val::Timestamp(instant) => Ok(instant.nanos().div_euclid(1_000_000_000) as i64),
        other => other.text()?.parse().map_err(|_| inconvertible("int")),
    }
}

fn to_uint(value: &Val) -> Result<u64, Fault> {
    match value {
        Val::Uint(number) => Ok(*number),
        Val::Int(number @ 0..) => Ok(number.unsigned_abs()),
        Val::Double(number) if (0.0..u64::MAX as f64).contains(number) => Ok(*number as u64),
        Val::Int(_) | Val::Double(_) => fail("unsigned integer overflow"),
        other => {
            let digits = Some(other.text()?).filter(|text| !text.starts_with('+'));
            digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| inconvertible("uint"))
        }
    }
}

pub fn to_double(value: &Val) -> Result<f64, Fault> {
    match value {
        Val::Double(number) => Ok(*number),
        Val::Int(number) => Ok(*number as f64),
        Val::Uint(number) => Ok(*number as f64),
        other => {
            let text = other.text()?;
            let in_range = |number: &f64| number.is_finite() || text.ends_with(char::is_alphabetic);
            text.parse().ok().filter(in_range).ok_or_else(|| inconvertible("double"))
        }
    }
}

/// A scalar as text, without quotes.
pub fn plain_text(value: &Val) -> Result<String, Fault> {
    Ok(match value {
        Val::String(text) => text.to_string(),
        Val::Bool(flag) => flag.to_string(),
        Val::Int(number) => number.to_string(),
        Val::Uint(number) => number.to_string(),
        Val::Double(number) => go_float(*number),
        Val::Bytes(bytes) => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => return fail("invalid UTF-8 in bytes, cannot convert to string"),
        },
        Val::Duration(nanos) => {
            format!("{}s", (nanos / 1_000_000_000) as f64 + (nanos % 1_000_000_000) as f64 / 1e9)
        }
        Val::Timestamp(instant) => instant.to_string(),
        Val::Ip(address) => address.to_string(),
        Val::Cidr(network) => network.to_string(),
        Val::Type(name) => (*name).to_owned(),
        Val::Null => "null".to_owned(),
        _ => return Err(Fault::NoOverload),
    })
}

/// Reads a string whose schema makes it bytes, a duration or a time.
pub fn from_formatted<'a>(text: &str, form: &Form) -> Outcome<'a> {
    const BASE64: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::URL_SAFE,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    let (value, format) = match form {
        Form::Duration => (time_text::lenient_duration(text).map(Val::Duration), "duration"),
        Form::Date => (time_text::date(text).map(Val::Timestamp), "date formatted string"),
        Form::DateTime => {
            (time_text::timestamp(text).map(Val::Timestamp), "date-time formatted string")
        }
        _ => (BASE64.decode(text).ok().map(|it| Val::Bytes(it.into())), "byte formatted string"),
    };
    value.ok_or_else(|| Fault::new(format_args!("Invalid {format} {text}: it cannot be parsed")))
}
