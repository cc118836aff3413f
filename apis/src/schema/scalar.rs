//! Checks scalars as Go's types do, and gives them the form in which those types print.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD};
use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use serde_json::Value;
use smol_str::format_smolstr;

use super::Type;
use crate::quantity::{Format, ParseError, Quantity};

pub(super) enum Refusal {
    WrongType,
    Invalid(String),
}

pub(super) fn decode(kind: Type, value: &mut Value) -> Result<(), Refusal> {
    let replacement = match (kind, &*value) {
        (Type::Boolean, Value::Bool(_)) | (Type::IntOrString, Value::String(_)) => None,
        (Type::Int64, value) if value.is_i64() => None,
        (Type::Int32 | Type::IntOrString, value)
            if value.as_i64().is_some_and(|integer| i32::try_from(integer).is_ok()) =>
        {
            None
        }
        (Type::Number, Value::Number(written)) => written.as_f64().map(number),
        (Type::Bytes, Value::String(text)) => bytes(text)?,
        (Type::Bytes, Value::Array(items)) => {
            let byte = |item: &Value| u8::try_from(item.as_u64()?).ok();
            let bytes: Option<Vec<u8>> = items.iter().map(byte).collect();
            Some(STANDARD.encode(bytes.ok_or(Refusal::WrongType)?).into())
        }
        (Type::Quantity, Value::String(text)) => quantity(text)?,
        (Type::Quantity, Value::Number(written)) => {
            let text = written.to_string();
            quantity(&text)?.or(Some(text.into()))
        }
        (Type::Quantity, _) => return Err(Refusal::Invalid(ParseError::Form.to_string())),
        (Type::Time | Type::MicroTime, Value::String(text)) => time(text, kind)?,
        _ => return Err(Refusal::WrongType),
    };
    if let Some(replacement) = replacement {
        *value = replacement;
    }
    Ok(())
}

/// A float as Go prints it, which is without a fraction if it has none.
pub(crate) fn number(float: f64) -> Value {
    let whole = float.fract() == 0.0 && float.abs() < i64::MAX as f64;
    if whole { (float as i64).into() } else { float.into() }
}

/// Turns each `1.0` into `1`, as a trip through Go would.
pub(crate) fn shorten_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(shorten_numbers),
        Value::Object(entries) => entries.values_mut().for_each(shorten_numbers),
        Value::Number(float) if float.is_f64() => *value = float.as_f64().map_or(0.into(), number),
        _ => {}
    }
}

/// Like the functions below, this returns none if the text is already in its final form.
fn bytes(text: &str) -> Result<Option<Value>, Refusal> {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/');
    let (body, tail) = text.as_bytes().split_at(text.len().saturating_sub(4));
    // Without an early exit the compiler checks many bytes at once.
    let plain = body.iter().fold(true, |plain, &byte| plain & is_digit(byte));
    if plain && body.len() % 4 == 0 && STANDARD.decode_slice(tail, &mut [0; 3]).is_ok() {
        return Ok(None);
    }
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let lenient = GeneralPurpose::new(&base64::alphabet::STANDARD, lenient);
    match lenient.decode(text.replace(['\r', '\n'], "")) {
        Ok(bytes) => Ok(Some(STANDARD.encode(bytes).into())),
        Err(_) => {
            let stray = text.bytes().position(|byte| !is_digit(byte) && !b"\r\n=".contains(&byte));
            let at = stray.or(text.find('=')).unwrap_or(text.len() / 4 * 4);
            Err(Refusal::Invalid(format!("illegal base64 data at input byte {at}")))
        }
    }
}

fn quantity(written: &str) -> Result<Option<Value>, Refusal> {
    let text = written.trim();
    let parsed = text.parse::<Quantity>().map_err(|error| Refusal::Invalid(error.to_string()))?;
    let printed =
        if keeps_spelling(text, parsed) { text.into() } else { format_smolstr!("{parsed}") };
    Ok((printed != written).then(|| printed.as_str().into()))
}

/// Upstream takes some spellings for canonical and keeps them, such as `1.125` and `+2`.
fn keeps_spelling(text: &str, parsed: Quantity) -> bool {
    let unsigned = text.trim_start_matches(['+', '-']).trim_start_matches('0');
    let end = unsigned.find(|letter: char| letter.is_ascii_alphabetic()).unwrap_or(unsigned.len());
    let (digits, suffix) = unsigned.split_at(end);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let last_three = fraction.bytes().rev().chain(whole.bytes().rev()).take(3);
    let scale = match (parsed.format, suffix) {
        (Format::Binary, _) => return false,
        (Format::Exponent, _) => suffix[1..].parse().unwrap_or(1),
        (_, "n") => -9,
        (_, "u") => -6,
        (_, "m") => -3,
        _ => 0,
    } - fraction.len() as i64;
    !whole.is_empty()
        && whole.len() + fraction.len() <= 18
        && scale >= -9
        && scale % 3 == 0
        && !last_three.eq(*b"000")
}

/// A time in UTC as JSON, at the precision of its type. Go's zero time is null.
pub(crate) fn rfc3339(time: DateTime, kind: Type) -> Value {
    match kind {
        _ if time == civil::datetime(1, 1, 1, 0, 0, 0, 0) => Value::Null,
        Type::MicroTime => format!("{time:.6}Z").into(),
        _ => format!("{time:.0}Z").into(),
    }
}

fn time(text: &str, kind: Type) -> Result<Option<Value>, Refusal> {
    let fraction = if kind == Type::MicroTime { ".000000" } else { "" };
    let utc = parse_time(text, kind).map_err(|problem| {
        Refusal::Invalid(match problem {
            TimeProblem::Syntax { rest, expected } => format!(
                "parsing time {text:?} as \"2006-01-02T15:04:05{fraction}Z07:00\": \
                 cannot parse {rest:?} as {expected:?}"
            ),
            TimeProblem::Range(part) => format!("parsing time {text:?}: {part} out of range"),
        })
    })?;
    let canonical = text.len() == 20 + fraction.len() && text.ends_with('Z') && utc.year() > 1;
    Ok((!canonical).then(|| rfc3339(utc, kind)))
}

enum TimeProblem<'a> {
    Syntax { rest: &'a str, expected: &'static str },
    Range(&'static str),
}

/// Splits off a number of exactly `width` digits.
fn digits(text: &str, width: usize) -> Option<(i32, &str)> {
    let (digits, rest) = text.split_at_checked(width)?;
    let all_digits = digits.bytes().all(|byte| byte.is_ascii_digit());
    Some((digits.parse().ok().filter(|_| all_digits)?, rest))
}

fn parse_time(text: &str, kind: Type) -> Result<DateTime, TimeProblem<'_>> {
    const PARTS: [(&str, &str, &str, i32, i32); 6] = [
        ("", "2006", "year", 0, 9999),
        ("-", "01", "month", 1, 12),
        ("-", "02", "day", 1, 31),
        ("T", "15", "hour", 0, 23),
        (":", "04", "minute", 0, 59),
        (":", "05", "second", 0, 59),
    ];
    let syntax = |rest, expected| TimeProblem::Syntax { rest, expected };
    let (mut rest, mut parts) = (text, [0; 6]);
    for (part, (separator, layout, name, least, most)) in parts.iter_mut().zip(PARTS) {
        rest = rest.strip_prefix(separator).ok_or(syntax(rest, separator))?;
        (*part, rest) = digits(rest, layout.len()).ok_or(syntax(rest, layout))?;
        if !(least..=most).contains(part) {
            return Err(TimeProblem::Range(name));
        }
    }
    let mut micros = 0;
    let fraction = rest.strip_prefix('.');
    if kind == Type::MicroTime {
        (micros, rest) =
            fraction.and_then(|rest| digits(rest, 6)).ok_or(syntax(rest, ".000000"))?;
    } else if let Some(fraction) = fraction.filter(|rest| digits(rest, 1).is_some()) {
        rest = fraction.trim_start_matches(|letter: char| letter.is_ascii_digit());
    }
    let offset = offset(rest).ok_or(syntax(rest, "Z07:00"))?;
    let [_, month, day, hour, minute, second] = parts.map(|part| part as i8);
    let local = DateTime::new(parts[0] as i16, month, day, hour, minute, second, micros * 1000);
    let utc = local.map_err(|_| TimeProblem::Range("day"))?.checked_sub(offset);
    utc.ok().filter(|utc| utc.year() >= 0).ok_or(TimeProblem::Range("year"))
}

fn offset(text: &str) -> Option<SignedDuration> {
    let (sign, rest) = match text.split_at_checked(1)? {
        ("Z", "") => return Some(SignedDuration::ZERO),
        ("+", rest) => (1, rest),
        ("-", rest) => (-1, rest),
        _ => return None,
    };
    let (hours, rest) = digits(rest, 2)?;
    let (minutes, rest) = digits(rest.strip_prefix(':')?, 2)?;
    let valid = rest.is_empty() && hours <= 24 && minutes <= 60;
    valid.then(|| SignedDuration::from_mins((sign * (hours * 60 + minutes)).into()))
}
