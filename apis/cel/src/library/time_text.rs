//! Durations and times as text.

use jiff::civil::{Date, Time};

use super::Instant;

const SECOND: i64 = 1_000_000_000;

/// A unit's length, its abbreviations, and how its full name starts.
const UNITS: [(i64, &[&str], &str); 8] = [
    (1, &["ns"], "nano"),
    (1_000, &["us", "µs", "μs"], "micro"),
    (1_000_000, &["ms"], "milli"),
    (SECOND, &["s"], "sec"),
    (60 * SECOND, &["m"], "min"),
    (3600 * SECOND, &["h", "hr"], "hour"),
    (24 * 3600 * SECOND, &["d"], "day"),
    (7 * 24 * 3600 * SECOND, &["w", "wk"], "week"),
];

fn split_while(text: &str, wanted: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|letter| !wanted(letter)).unwrap_or(text.len()))
}

fn split_digits(text: &str) -> (&str, &str) {
    split_while(text, |letter| letter.is_ascii_digit())
}

/// `0.digits * unit`, rounded down.
fn share(digits: &str, unit: i64) -> i64 {
    digits.bytes().rev().fold(0, |carry, digit| (i64::from(digit - b'0') * unit + carry) / 10)
}

/// Go's form, such as `-1h30.5m`, in nanoseconds.
pub fn duration(text: &str) -> Option<i64> {
    let (mut rest, mut total) = (text.strip_prefix(['+', '-']).unwrap_or(text), 0_i128);
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (whole, after) = split_digits(rest);
        let (fraction, after) = after.strip_prefix('.').map_or(("", after), split_digits);
        let (name, after) = split_while(after, char::is_alphabetic);
        let (unit, ..) =
            UNITS[..6].iter().find(|(_, names, _)| name != "hr" && names.contains(&name))?;
        let count: u64 =
            if whole.is_empty() && !fraction.is_empty() { 0 } else { whole.parse().ok()? };
        total = total.checked_add(
            i128::from(count) * i128::from(*unit) + i128::from(share(fraction, *unit)),
        )?;
        rest = after;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
    }
}

/// The `duration` format, which also adds up the parts of a text such as `3 days 1 hour`.
pub fn lenient_duration(text: &str) -> Option<i64> {
    if let Some(nanos) = duration(text) {
        return Some(nanos);
    }
    let (mut rest, mut total) = (text, None);
    while let Some(start) = rest.find(|letter: char| letter.is_ascii_digit()) {
        let (digits, after) = split_digits(&rest[start..]);
        let (name, after) =
            split_while(after.trim_ascii_start(), |it| it.is_ascii_alphabetic() || it == 'µ');
        let name = name.to_ascii_lowercase();
        let known =
            UNITS.iter().find(|(_, short, long)| short.contains(&&*name) || name.starts_with(long));
        if let Some((unit, ..)) = known {
            let nanos = digits.parse::<i64>().ok()?.wrapping_mul(*unit);
            total = Some(nanos.wrapping_add(total.unwrap_or(0)));
        }
        rest = after;
    }
    total
}

/// The three numbers of `2006-01-02` or `15:04:05`, the first of which has `width` digits.
fn numbers(text: &str, separator: char, width: usize) -> Option<(i16, i8, i8)> {
    let mut parts = text.splitn(3, separator);
    let mut next =
        |width| parts.next().filter(|it| it.len() == width && split_digits(it).1.is_empty());
    Some((next(width)?.parse().ok()?, next(2)?.parse().ok()?, next(2)?.parse().ok()?))
}

fn civil_date(text: &str) -> Option<Date> {
    let (year, month, day) = numbers(text, '-', 4)?;
    Date::new(year, month, day).ok()
}

pub fn date(text: &str) -> Option<Instant> {
    Some(Instant::new(civil_date(text)?.into(), 0))
}

/// RFC 3339.
pub fn timestamp(text: &str) -> Option<Instant> {
    let (day, rest) = text.split_once('T')?;
    let (clock, rest) = split_while(rest, |letter| letter.is_ascii_digit() || letter == ':');
    let (hour, minute, second) = numbers(clock, ':', 2).or_else(|| numbers(clock, ':', 1))?;
    let fraction = rest.strip_prefix(['.', ',']).map(split_digits).filter(|it| !it.0.is_empty());
    let (fraction, zone) = fraction.unwrap_or(("", rest));
    let time = Time::new(hour as i8, minute, second, share(fraction, SECOND) as i32).ok()?;
    let east = match zone {
        "Z" => 0,
        _ if zone.len() == 6 && zone.starts_with(['+', '-']) => offset(zone)?,
        _ => return None,
    };
    Some(Instant::new(civil_date(day)?.to_datetime(time), east))
}

/// `+05:30` as seconds east of UTC.
pub fn offset(text: &str) -> Option<i32> {
    let (hours, minutes) = text.split_once(':')?;
    let (hours, minutes) = (hours.parse::<i8>().ok()?.unsigned_abs(), minutes.parse::<u8>().ok()?);
    let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
    (hours <= 24 && minutes <= 60).then_some(if text.starts_with('-') { -seconds } else { seconds })
}
