//! Exact resource quantities: `100m`, `1.5Gi`, `2e3`.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

const NANOS: i128 = 1_000_000_000;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// An amount in billionths, rounded away from zero as upstream does. It prints in canonical form
/// and compares by amount alone. Amounts saturate near 1.7e29.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    pub nanos: i128,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    Form,
    Suffix,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Form => {
                "quantities must match the regular expression \
                 '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
            }
            Self::Suffix => "unable to parse quantity's suffix",
        })
    }
}

impl std::error::Error for ParseError {}

impl Quantity {
    pub fn whole(units: i64) -> Self {
        Self { nanos: i128::from(units) * NANOS, format: Format::Decimal }
    }

    /// The quantity in a decoded object; zero where there is none.
    pub fn of(value: &serde_json::Value) -> Self {
        value.as_str().and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    pub fn is_whole(self) -> bool {
        self.nanos % NANOS == 0
    }

    /// Whole units, rounded up.
    pub fn ceiling(self) -> i128 {
        self.nanos.div_euclid(NANOS) + i128::from(!self.is_whole())
    }
}

/// A suffix as its format, power of ten and power of two.
fn scale_of(suffix: &str) -> Result<(Format, i64, u32), ParseError> {
    if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((Format::Decimal, index as i64 * 3 - 9, 0));
    }
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((Format::Binary, 0, index as u32 * 10));
    }
    if let Some(Ok(exponent)) = suffix.strip_prefix(['e', 'E']).map(str::parse::<i32>) {
        return Ok((Format::Exponent, exponent.into(), 0));
    }
    let rest = suffix.trim_start_matches(|letter| "eEinumkKMGTP".contains(letter));
    let rest = rest.strip_prefix(['+', '-']).unwrap_or(rest);
    let well_formed = rest.bytes().all(|byte| byte.is_ascii_digit());
    Err(if well_formed { ParseError::Suffix } else { ParseError::Form })
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// `digits * 10^tens * 2^twos`, rounded up.
fn magnitude(digits: impl DoubleEndedIterator<Item = u8>, tens: i64, twos: u32) -> i128 {
    // Long multiplication from the last digit keeps this exact for any number of digits.
    let (mut total, mut carry, mut place, mut inexact) = (0_i128, 0_i128, tens, false);
    let mut digits = digits.rev().map(|digit| i128::from(digit - b'0') << twos);
    while let Some(product) = digits.next().or((carry > 0).then_some(0)) {
        let digit = (product + carry) % 10;
        carry = (product + carry) / 10;
        match u32::try_from(place) {
            Ok(place) => {
                total = total.saturating_add(digit.saturating_mul(10_i128.saturating_pow(place)));
            }
            Err(_) => inexact |= digit > 0,
        }
        place += 1;
    }
    total.saturating_add(inexact.into())
}

impl FromStr for Quantity {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.is_empty() {
            return Err(ParseError::Form);
        }
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (format, tens, twos) = scale_of(suffix)?;
        let digits = whole.bytes().chain(fraction.bytes());
        let mut nanos = magnitude(digits, tens + 9 - fraction.len() as i64, twos);
        if format == Format::Binary {
            nanos = nanos.min(Self::whole(i64::MAX).nanos);
        }
        Ok(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, format })
    }
}

/// Divides out `base` while that is exact, at most `most` times.
fn reduce(mut amount: i128, base: i128, most: usize) -> (i128, usize) {
    let mut steps = 0;
    while steps < most && amount % base == 0 {
        (amount, steps) = (amount / base, steps + 1);
    }
    (amount, steps)
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.format {
            _ if self.nanos == 0 => f.write_str("0"),
            Format::Binary if self.is_whole() && (self.nanos / NANOS).abs() >= 1024 => {
                let (amount, steps) = reduce(self.nanos / NANOS, 1024, BINARY_SUFFIXES.len() - 1);
                write!(f, "{amount}{}", BINARY_SUFFIXES[steps])
            }
            Format::Binary | Format::Decimal => {
                let (amount, steps) = reduce(self.nanos, 1000, DECIMAL_SUFFIXES.len() - 1);
                write!(f, "{amount}{}", DECIMAL_SUFFIXES[steps])
            }
            Format::Exponent => match reduce(self.nanos, 1000, usize::MAX) {
                (amount, 3) => write!(f, "{amount}"),
                (amount, steps) => write!(f, "{amount}e{}", steps as i64 * 3 - 9),
            },
        }
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let format = if self.nanos == 0 { other.format } else { self.format };
        Self { nanos: self.nanos.saturating_add(other.nanos), format }
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(Self { nanos: other.nanos.saturating_neg(), ..other })
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_the_canonical_form() {
        for (written, canonical) in [
            ("0.5", "500m"),
            ("1024Mi", "1Gi"),
            ("1.5Gi", "1536Mi"),
            ("0.5Ki", "512"),
            ("1000", "1k"),
            ("1e4", "10e3"),
            ("-2.50", "-2500m"),
            ("0.0000000001", "1n"),
            ("1e-2000000000", "1e-9"),
            ("0Gi", "0"),
        ] {
            assert_eq!(written.parse::<Quantity>().unwrap().to_string(), canonical, "{written}");
        }
    }

    #[test]
    fn names_what_is_wrong() {
        assert_eq!("1GB".parse::<Quantity>(), Err(ParseError::Form));
        assert_eq!("1K".parse::<Quantity>(), Err(ParseError::Suffix));
    }

    #[test]
    fn any_amount_survives_printing() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let format = [Format::Decimal, Format::Binary, Format::Exponent][random.usize(..3)];
            let nanos = i128::from(random.i32(..)) * 10_i128.pow(random.u32(..17));
            let quantity = Quantity { nanos, format };
            assert_eq!(quantity.to_string().parse(), Ok(quantity));
        }
    }

    #[test]
    fn any_text_is_refused_or_survives_printing() {
        let pieces =
            ["0", "1", "99999999999", "2147483647", ".", "-", "+", "e", "E", "i", "n", "é"];
        let (mut random, mut read) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..10_000 {
            let text: String = (0..5).filter_map(|_| random.choice(pieces)).collect();
            let Ok(quantity) = text.parse::<Quantity>() else { continue };
            assert_eq!(quantity.to_string().parse(), Ok(quantity), "{text}");
            read += 1;
        }
        assert!(read > 100, "only {read} were quantities");
    }
}
