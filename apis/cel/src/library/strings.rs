//! String functions. Their positions count characters, not bytes.

use super::{Function, function, printf};
use crate::cost::{Cost, reading};
use crate::meter::{Fault, Meter, VALUE_WORK, fail};
use crate::value::{Outcome, Val};

const TEST: &str = "string.(string) bool";
const REWRITE: &str = "string.() string";
const SUBSTRING: &str = "string.(int) string; string.(int, int) string";
const REPLACE: &str = "string.(string, string) string; string.(string, string, int) string";
pub const PIECES: &str = "string.(string) list(string); string.(string, int) list(string)";

pub static FUNCTIONS: &[Function] = &[
    function("contains", TEST, Cost::Contains, |args, _| {
        Ok(args[0].text()?.contains(args[1].text()?).into())
    }),
    function("startsWith", TEST, Cost::Affix, |args, _| {
        Ok(args[0].text()?.starts_with(args[1].text()?).into())
    }),
    function("endsWith", TEST, Cost::Affix, |args, _| {
        Ok(args[0].text()?.ends_with(args[1].text()?).into())
    }),
    function("lowerAscii", REWRITE, Cost::Rewrite, |args, _| {
        Ok(Val::string(args[0].text()?.to_ascii_lowercase()))
    }),
    function("upperAscii", REWRITE, Cost::Rewrite, |args, _| {
        Ok(Val::string(args[0].text()?.to_ascii_uppercase()))
    }),
    function("trim", REWRITE, Cost::Rewrite, |args, _| Ok(Val::string(args[0].text()?.trim()))),
    function("charAt", "string.(int) string", Cost::Unit, |args, _| {
        let rest = &args[0].text()?[boundary(args[0].text()?, args[1].int()?)?..];
        Ok(Val::string(&rest[..rest.ceil_char_boundary(1)]))
    }),
    function("substring", SUBSTRING, Cost::Rewrite, substring),
    function("replace", REPLACE, Cost::Replace, replace),
    function("split", PIECES, Cost::Split, split),
    function("join", "list(string).() string; list(string).(string) string", Cost::Join, join),
    function("format", "string.(list(dyn)) string", Cost::Scan(1), |args, meter| {
        printf::format(args[0].text()?, args[1].list()?, meter).map(Val::string)
    }),
    function("strings.quote", "(string) string", Cost::Quote, |args, _| {
        Ok(Val::string(quote(args[0].text()?)))
    }),
];

/// The byte at which character number `position` starts. The end counts as a position.
fn boundary(text: &str, position: i64) -> Result<usize, Fault> {
    let mut starts = text.char_indices().map(|(start, _)| start).chain([text.len()]);
    let found = usize::try_from(position).ok().and_then(|position| starts.nth(position));
    found.ok_or_else(|| Fault::new(format_args!("index out of range: {position}")))
}

/// An optional count, where a negative one or none means no limit.
pub fn limit(count: Option<&Val>) -> Result<usize, Fault> {
    Ok(count.map_or(Ok(-1), Val::int)?.try_into().unwrap_or(usize::MAX))
}

/// A list of the strings in `pieces`.
pub fn gather<'a, 't>(pieces: impl Iterator<Item = &'t str>, meter: &mut Meter) -> Outcome<'a> {
    pieces
        .map(|piece| meter.work(2 * VALUE_WORK + piece.len()).map(|()| Val::string(piece)))
        .collect()
}

fn substring<'a>(args: &[Val<'a>], _: &mut Meter) -> Outcome<'a> {
    let (text, start) = (args[0].text()?, args[1].int()?);
    match args.get(2).map(Val::int).transpose()? {
        Some(end) if start > end => {
            fail(format_args!("invalid substring range. start: {start}, end: {end}"))
        }
        Some(end) => Ok(Val::string(&text[boundary(text, start)?..boundary(text, end)?])),
        None => Ok(Val::string(&text[boundary(text, start)?..])),
    }
}

fn replace<'a>(args: &[Val<'a>], meter: &mut Meter) -> Outcome<'a> {
    let (text, old, new) = (args[0].text()?, args[1].text()?, args[2].text()?);
    let count = text.matches(old).take(limit(args.get(3))?).count();
    meter.work(count.saturating_mul(new.len() + 1))?;
    Ok(Val::string(text.replacen(old, new, count)))
}

fn split<'a>(args: &[Val<'a>], meter: &mut Meter) -> Outcome<'a> {
    let (mut text, separator, most) = (args[0].text()?, args[1].text()?, limit(args.get(2))?);
    if !separator.is_empty() {
        return gather(text.splitn(most, separator), meter);
    }
    let characters = (1..=most).map_while(|count| {
        let length = if count == most { text.len() } else { text.ceil_char_boundary(1) };
        let piece;
        (piece, text) = text.split_at(length);
        Some(piece).filter(|piece| !piece.is_empty())
    });
    gather(characters, meter)
}

fn join<'a>(args: &[Val<'a>], meter: &mut Meter) -> Outcome<'a> {
    let (list, separator) = (args[0].list()?, args.get(1).map_or(Ok(""), Val::text)?);
    let mut joined = String::new();
    for index in 0..list.len() {
        let item = list.item(index, meter)?;
        meter.work(separator.len() + item.byte_length())?;
        joined.extend([if index == 0 { "" } else { separator }, item.text()?]);
    }
    meter.charge(reading(joined.chars().count() as u64, 2))?;
    Ok(Val::string(joined))
}

/// Finds the first or `last` place of one string in another, from an optional position.
pub fn index_of<'a>(args: &[Val], last: bool) -> Outcome<'a> {
    let (text, wanted) = (args[0].text()?, args[1].text()?);
    let from = args.get(2).map(Val::int).transpose()?;
    let start = match from.map(|from| (from, boundary(text, from))) {
        Some((from, _)) if wanted.is_empty() => return Ok(Val::Int(from)),
        Some((..0, Err(out_of_range))) => return Err(out_of_range),
        Some((_, Ok(start))) if start < text.len() => start,
        Some(_) => return Ok(Val::Int(-1)),
        None if last => text.len(),
        None => 0,
    };
    let found = match last {
        true => text[..text.floor_char_boundary(start + wanted.len())].rfind(wanted),
        false => text[start..].find(wanted).map(|found| start + found),
    };
    Ok(Val::Int(found.map_or(-1, |found| text[..found].chars().count() as i64)))
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".find(letter) {
            Some(index) => quoted.extend(["\\", &"abfnrtv\\\""[index..=index]]),
            None => quoted.push(letter),
        }
    }
    quoted + "\""
}
