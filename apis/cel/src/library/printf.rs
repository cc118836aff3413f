//! `'%s has %d'.format([name, count])`.

use super::conversions::to_double;
use super::plain_text;
use super::strings::quote;
use crate::collection::List;
use crate::expr::{Expr, Op};
use crate::meter::{Fault, Meter, VALUE_WORK, fail};
use crate::shape::ANY;
use crate::types::Type;
use crate::value::Val;

/// The letters of a clause, the types that it takes, and what it says of the others.
const CLAUSES: [(&str, &str, &str); 7] = [
    (
        "s",
        "string bool bytes int uint double map list type null null_type duration timestamp \
         google.protobuf.Duration google.protobuf.Timestamp",
        "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, \
         types, durations, and timestamps",
    ),
    ("d", "int uint", "decimal clause can only be used on integers"),
    ("f", "double string", "fixed-point clause can only be used on doubles"),
    ("e", "double string", "scientific clause can only be used on doubles"),
    ("b", "int uint bool", "only integers and bools can be formatted as binary"),
    (
        "xX",
        "int uint string bytes",
        "only integers, byte buffers, and strings can be formatted as hex",
    ),
    ("o", "int uint", "octal clause can only be used on integers"),
];

enum Piece<'t> {
    Text(&'t str),
    Clause { letter: char, precision: usize, argument: usize },
}

/// Takes `template` apart, given the number of arguments.
fn pieces(mut template: &str, arguments: usize) -> impl Iterator<Item = Result<Piece<'_>, String>> {
    let mut used = 0;
    std::iter::from_fn(move || {
        let (piece, rest) = match template.strip_prefix('%') {
            None if template.is_empty() => return None,
            None => {
                let (text, rest) = template.split_at(template.find('%').unwrap_or(template.len()));
                (Piece::Text(text), rest)
            }
            Some("") => return Some(Err("unexpected end of string".into())),
            Some(rest) if rest.starts_with('%') => (Piece::Text("%"), &rest[1..]),
            Some(_) if used == arguments => return Some(Err(format!("index {used} out of range"))),
            Some(rest) => match clause(rest, used) {
                Ok(found) => found,
                Err(cause) => {
                    return Some(Err(format!("could not parse formatting clause: {cause}")));
                }
            },
        };
        used += usize::from(matches!(piece, Piece::Clause { .. }));
        template = rest;
        Some(Ok(piece))
    })
}

fn clause(text: &str, argument: usize) -> Result<(Piece<'_>, &str), String> {
    let (precision, rest) = match text.strip_prefix('.') {
        Some(rest) => rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count()),
        None => ("6", text),
    };
    let unfinished = "error while parsing precision: could not find end of precision specifier";
    let letter = rest.chars().next().ok_or(unfinished)?;
    let precision: u8 =
        precision.parse().map_err(|cause| format!("error while parsing precision: {cause}"))?;
    if terms(letter).is_none() {
        return Err(format!("unrecognized formatting clause \"{letter}\""));
    }
    Ok((Piece::Clause { letter, precision: precision.into(), argument }, &rest[1..]))
}

/// The types that the clause with this letter takes, and what it says of the others.
fn terms(letter: char) -> Option<(&'static str, &'static str)> {
    let (_, types, complaint) =
        CLAUSES.into_iter().find(|(letters, ..)| letters.contains(letter))?;
    Some((types, complaint))
}

fn refusal(letter: char, type_name: &str) -> String {
    let complaint = terms(letter).unwrap_or_default().1;
    format!("error during formatting: {complaint}, was given {type_name}")
}

fn admit(letter: char, type_name: &str) -> Result<(), String> {
    let mut types = terms(letter).unwrap_or_default().0.split(' ');
    if types.any(|name| name == type_name) { Ok(()) } else { Err(refusal(letter, type_name)) }
}

/// Checks a literal template against the types of its arguments, if they are a list literal.
pub fn check(template: &str, arguments: &Expr) -> Result<(), String> {
    let name = |ty: &Type| ty.to_string().split('(').next().unwrap_or_default().to_owned();
    let literal =
        |json| Val::read(json, &ANY, &mut Meter::default()).map_or("dyn", |it| it.type_name());
    let types: Vec<_> = match &arguments.op {
        Op::List(items) => items.iter().map(|item| name(&item.value.ty)).collect(),
        Op::JsonList(items) => items.iter().map(|item| literal(item).to_owned()).collect(),
        _ => return Ok(()),
    };
    let (given, mut used) = (types.len(), 0);
    for piece in pieces(template, given) {
        if let Piece::Clause { letter, argument, .. } = piece? {
            used += 1;
            if types[argument] != "dyn" {
                admit(letter, &types[argument])?;
            }
        }
    }
    if used < given {
        let counts = format!("expected {used}, got {given}");
        return Err(format!("too many arguments supplied to string.format ({counts})"));
    }
    Ok(())
}

pub fn format(template: &str, arguments: &List, meter: &mut Meter) -> Result<String, Fault> {
    let mut formatted = String::new();
    for piece in pieces(template, arguments.len()) {
        match piece.map_err(Fault::new)? {
            Piece::Text(text) => formatted.push_str(text),
            Piece::Clause { letter, precision, argument } => {
                let value = arguments.item(argument, meter)?;
                admit(letter, value.type_name()).map_err(Fault::new)?;
                meter.work(16 * (VALUE_WORK + precision) + 2 * value.byte_length())?;
                formatted.push_str(&render(letter, precision, &value, meter)?);
            }
        }
    }
    Ok(formatted)
}

fn render(letter: char, precision: usize, value: &Val, meter: &mut Meter) -> Result<String, Fault> {
    let hex = |bytes: &[u8]| {
        let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
    };
    let whole = |negative: bool, size: u64| {
        let sign = if negative { "-" } else { "" };
        match letter {
            'b' => format!("{sign}{size:b}"),
            'o' => format!("{sign}{size:o}"),
            _ => format!("{sign}{size:x}"),
        }
    };
    Ok(match (letter, value) {
        ('s', Val::List(_) | Val::Map(_)) => literal(value, meter)?,
        ('s' | 'd', _) => plain_text(value)?,
        ('f' | 'e', Val::String(text)) if !matches!(&**text, "NaN" | "Infinity" | "-Infinity") => {
            return fail(refusal(letter, "string"));
        }
        ('f' | 'e', _) => in_english(to_double(value)?, letter, precision),
        ('X', _) => render('x', precision, value, meter)?.to_ascii_uppercase(),
        (_, Val::Int(number)) => whole(*number < 0, number.unsigned_abs()),
        (_, Val::Uint(number)) => whole(false, *number),
        (_, Val::Bool(flag)) => whole(false, (*flag).into()),
        (_, Val::Bytes(bytes)) => hex(bytes),
        _ => hex(value.text()?.as_bytes()),
    })
}

/// Upstream writes these clauses for a reader: `1,234.50` and `1.234500×10⁰³`.
fn in_english(number: f64, letter: char, precision: usize) -> String {
    let sign = if number < 0.0 { "-" } else { "" };
    if !number.is_finite() {
        return format!("{sign}{}", if number.is_nan() { "NaN" } else { "∞" });
    }
    if let Some((digits, exponent)) =
        format!("{number:.6e}").split_once('e').filter(|_| letter == 'e')
    {
        let raise = |digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize);
        let size = format!("{:0>2}", exponent.trim_start_matches('-'));
        let size: String = size.chars().filter_map(|digit| raise(digit.to_digit(10)?)).collect();
        let minus = if exponent.starts_with('-') { "⁻" } else { "" };
        return format!("{digits}×10{minus}{size}");
    }
    let mut digits = format!("{:.precision$}", number.abs());
    let whole = digits.find('.').unwrap_or(digits.len());
    (1..whole).rev().filter(|at| (whole - at) % 3 == 0).for_each(|at| digits.insert(at, ','));
    format!("{sign}{digits}")
}

/// A value as it would be written in an expression.
fn literal(value: &Val, meter: &mut Meter) -> Result<String, Fault> {
    meter.work(2 * value.byte_length())?;
    let text = match value {
        Val::List(list) => {
            let items = (0..list.len()).map(|index| literal(&list.item(index, meter)?, meter));
            format!("[{}]", items.collect::<Result<Vec<_>, _>>()?.join(", "))
        }
        Val::Map(map) => {
            let mut entries = Vec::new();
            for key in map.keys(meter)? {
                let value = map.get(&key, meter)?.unwrap_or(Val::Null);
                entries.push([literal(&key, meter)?, literal(&value, meter)?]);
            }
            entries.sort();
            format!("{{{}}}", entries.iter().map(|it| it.join(":")).collect::<Vec<_>>().join(", "))
        }
        Val::String(text) => quote(text),
        Val::Bytes(_) => format!("b{}", quote(&plain_text(value)?)),
        Val::Double(number) if number.is_finite() => format!("{number:.6}"),
        Val::Double(_) => quote(&plain_text(value)?),
        Val::Duration(_) => format!("duration(\"{}\")", plain_text(value)?),
        Val::Timestamp(instant) => format!("timestamp(\"{instant}\")"),
        Val::Null | Val::Bool(_) | Val::Int(_) | Val::Uint(_) | Val::Type(_) => plain_text(value)?,
        _ => {
            let name = value.type_name();
            return fail(format_args!(
                "error during formatting: no formatting function for {name}"
            ));
        }
    };
    meter.work(2 * VALUE_WORK + text.len()).map(|()| text)
}
