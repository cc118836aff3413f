//! The string formats of OpenAPI schemas, each as strict or as lax as Kubernetes has it.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::LazyLock;

use regex::Regex;

use crate::url::Url;

/// Tells whether a string has some format.
pub type Check = fn(&str) -> bool;

macro_rules! has_form {
    ($text:expr, $pattern:expr) => {{
        static FORM: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($pattern).expect("the pattern is a constant"));
        FORM.is_match($text)
    }};
}

/// The check for a format, if it is one that Kubernetes checks. Dashes in its name do not count.
pub fn named(name: &str) -> Option<Check> {
    Some(match name.replace('-', "").as_str() {
        "bsonobjectid" => |text| text.len() == 24 && is_hex(text),
        "byte" => is_base64,
        "cidr" => is_cidr,
        "creditcard" => is_credit_card,
        "date" => is_date,
        "datetime" => is_date_time,
        "duration" => is_duration,
        "email" => is_email,
        "hexcolor" => |text| {
            let digits = text.strip_prefix('#').unwrap_or(text);
            matches!(digits.len(), 3 | 6) && is_hex(digits)
        },
        "hostname" => is_hostname,
        "ipv4" => |text| text.contains('.') && address_bits(text).is_some(),
        "ipv6" => |text| text.parse::<Ipv6Addr>().is_ok(),
        "isbn" => |text| is_isbn10(text) || is_isbn13(text),
        "isbn10" => is_isbn10,
        "isbn13" => is_isbn13,
        "mac" => is_mac,
        "password" => |_| true,
        "rgbcolor" => is_rgb_color,
        "ssn" => |text| has_form!(text, "^[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}$"),
        "uri" => |text| Url::parse_request(text).is_ok(),
        "uuid" => is_uuid,
        "uuid3" => |text| uuid_marks(text).is_some_and(|(version, _)| version == b'3'),
        "uuid4" => |text| matches!(uuid_marks(text), Some((b'4', b'8' | b'9' | b'a' | b'b'))),
        "uuid5" => |text| matches!(uuid_marks(text), Some((b'5', b'8' | b'9' | b'a' | b'b'))),
        _ => return None,
    })
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A number written in digits alone.
fn decimal(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// Padded base64 of at least one byte.
pub fn is_base64(text: &str) -> bool {
    let data = text.strip_suffix("==").or(text.strip_suffix('=')).unwrap_or(text);
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && data.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'))
}

/// The width of an IP address, whose numbers may have leading zeros.
fn address_bits(text: &str) -> Option<u32> {
    if !text.contains(':') {
        let is_byte = |part| decimal(part).is_some_and(|number| number < 256);
        return (text.split('.').count() == 4 && text.split('.').all(is_byte)).then_some(32);
    }
    let trimmed = text.split_inclusive([':', '.']).map(|part| {
        let digits = part.trim_end_matches([':', '.']);
        let zeros = digits.len() - digits.trim_start_matches('0').len();
        &part[zeros.min(digits.len().saturating_sub(1))..]
    });
    trimmed.collect::<String>().parse::<Ipv6Addr>().ok().map(|_| 128)
}

fn is_cidr(text: &str) -> bool {
    let fits = |(address, prefix)| Some(decimal(prefix)? <= address_bits(address)?);
    text.split_once('/').and_then(fits).unwrap_or(false)
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        text.split(separator).all(|group| group.len() == width && is_hex(group))
            && matches!(text.split(separator).count() * width, 12 | 16 | 40)
    })
}

fn is_hostname(text: &str) -> bool {
    text.len() <= 255
        && text.split('.').all(|label| label.len() <= 63)
        && has_form!(
            text,
            r"(?x)^( [0-9\pS\pL] -? [0-9\pS\pL]*
                   | ( [0-9\pS\pL] ([-0-9\pS\pL]* [0-9\pS\pL])? \. )+ \pL\pL+ )$"
        )
}

/// An RFC 5322 mailbox, with or without a display name.
fn is_email(text: &str) -> bool {
    static MAILBOX: LazyLock<Regex> = LazyLock::new(|| {
        let atom = r#"[^\x00-\x20\x7f()<>\[\]:;@\\,."]+"#;
        let quoted = r#""([^\x00-\x08\x0a-\x1f\x7f"\\]|\\[^\x00-\x08\x0a-\x1f\x7f])"#;
        let (dotted, gap) = (format!(r"{atom}(\.{atom})*"), r"[ \t]*");
        let address = format!(r#"{gap}({dotted}|{quoted}+")@{gap}({dotted}|\[[0-9a-fA-F:.]+\])"#);
        let name = format!(r#"({atom}|{quoted}*"|[. \t])*"#);
        let mailbox = format!(r"({address}|{name}<{address}>){gap}(\(.*\){gap})*");
        Regex::new(&format!("^({mailbox}|{name}:{mailbox};{gap})$")).expect("it is a constant")
    });
    let literal =
        text.rsplit_once('@').and_then(|(_, domain)| domain.trim_start().strip_prefix('['));
    let address = literal.and_then(|literal| literal.split(']').next());
    MAILBOX.is_match(text) && address.is_none_or(|address| address.parse::<IpAddr>().is_ok())
}

pub fn is_uuid(text: &str) -> bool {
    uuid_marks(text).is_some()
}

/// The version and variant digits of a UUID, whose dashes are optional.
fn uuid_marks(text: &str) -> Option<(u8, u8)> {
    let (mut rest, mut firsts) = (text, [0; 5]);
    for (index, width) in [8, 4, 4, 4, 12].into_iter().enumerate() {
        let undashed = rest.strip_prefix('-').filter(|_| index > 0).unwrap_or(rest);
        let (group, after) = undashed.split_at_checked(width).filter(|(group, _)| is_hex(group))?;
        (firsts[index], rest) = (group.as_bytes()[0].to_ascii_lowercase(), after);
    }
    rest.is_empty().then_some((firsts[2], firsts[3]))
}

/// `2006-01-02`.
pub fn is_date(text: &str) -> bool {
    let date = || {
        let part = |from, to| decimal(text.get(from..to)?);
        jiff::civil::Date::new(part(0, 4)? as i16, part(5, 7)? as i8, part(8, 10)? as i8).ok()
    };
    matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _]) && date().is_some()
}

/// RFC 3339, in either case.
pub fn is_date_time(text: &str) -> bool {
    let mut parts = text.split(['T', 't']);
    parts.next().is_some_and(is_date)
        && has_form!(
            parts.next().unwrap_or_default(),
            "^([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](.[0-9]+)?([Zz]|[+-][0-9]{2}:[0-9]{2})$"
        )
}

/// A duration in Go's syntax, such as `1h30m`.
pub fn is_go_duration(text: &str) -> bool {
    has_form!(text, r"^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)([nuµμm]?s|m|h))+)$")
}

/// Go's form, or any text in which a number is followed by a unit, such as `3 weeks`.
fn is_duration(text: &str) -> bool {
    is_go_duration(text)
        || has_form!(
            text,
            r"(?x)[0-9] [\t\n\f\r\x20]*
              (?i: nano|micro|milli|sec|min|hour|day|week
                 | ([nuµm]?s|m|hr?|d|wk?) (?-i:[^A-Za-zµ]|$) )"
        )
}

fn isbn_digits(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| *c != '-' && !c.is_ascii_whitespace())
}

fn is_isbn10(text: &str) -> bool {
    let weighted = isbn_digits(text).zip(1..).map(|(digit, place)| {
        if (digit, place) == ('X', 10) { Some(100) } else { Some(digit.to_digit(10)? * place) }
    });
    isbn_digits(text).count() == 10 && weighted.sum::<Option<u32>>().is_some_and(|n| n % 11 == 0)
}

fn is_isbn13(text: &str) -> bool {
    let weighted = isbn_digits(text).zip([1, 3].into_iter().cycle());
    let weighted = weighted.map(|(digit, weight)| Some(digit.to_digit(10)? * weight));
    isbn_digits(text).count() == 13 && weighted.sum::<Option<u32>>().is_some_and(|n| n % 10 == 0)
}

fn is_credit_card(text: &str) -> bool {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let luhn = digits.bytes().rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| {
        let product = u32::from(digit - b'0') * weight;
        product / 10 + product % 10
    });
    let has_issuer = match digits.len() {
        13 => digits.starts_with('4'),
        14 => has_form!(&digits, "^3(0[0-5]|[68])"),
        15 => has_form!(&digits, "^(3[47]|2131|1800)"),
        16 => has_form!(&digits, "^(4|5[1-5]|6011|65|35)"),
        _ => false,
    };
    has_issuer && luhn.sum::<u32>() % 10 == 0
}

fn is_rgb_color(text: &str) -> bool {
    let is_level = |level: &str| {
        decimal(level).is_some_and(|number| number < 256) && (level == "0" || level >= "1")
    };
    text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')')).is_some_and(|levels| {
        levels.split(',').count() == 3 && levels.split(',').map(str::trim_ascii).all(is_level)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_takes_its_own_strings() {
        for (format, good, bad) in [
            ("bsonobjectid", "507f1f77bcf86cd799439011", "507f"),
            ("byte", "aGk=|aGkh", "|aGk|a==="),
            ("cidr", "10.0.0.1/8|010.0.0.0/08|::1/128", "10.0.0.0|10.0.0.0/33"),
            ("creditcard", "4111-1111-1111-1111", "4111-1111-1111-1112"),
            ("date", "2024-02-29", "2023-02-29|2024-2-29"),
            ("date-time", "2024-01-01t00:00:00.5z", "2024-01-01T24:00:00Z|2024-01-01T00:00:00"),
            ("duration", "0|1.5h30m|22 ns|3 weeks|P1D", "|5|1y|1 month"),
            ("email", "a@b|A B <a@b.c>|\"a b\"@c", "a|a@|a..b@c|a@b c"),
            ("hexcolor", "#fff|00ff00", "#ffff"),
            ("hostname", "a|a-b|a-b-c.example|bücher.example", "|ab-c|a.b|-a.com|a.com."),
            ("ipv4", "1.2.3.4|01.2.3.4|::ffff:1.2.3.4", "1.2.3|1.2.3.256|::1"),
            ("ipv6", "::1|::ffff:1.2.3.4", "1.2.3.4|fe80::1%eth0"),
            ("isbn", "0321751043|978-0321751041|080442957X", "0321751044"),
            ("mac", "00:00:5e:00:53:01|0000.5e00.5301", "00:00:5e:00:53|00:00-5e:00:53:01"),
            ("rgbcolor", "rgb(0, 10,255)", "rgb(0,0,256)|rgb(01,0,0)"),
            ("ssn", "123-45-6789", "123456789"),
            ("uri", "https://a/b|/a|mailto:a", "|a/b|http://a b"),
            ("uuid4", "F47AC10B58CC4372A5670E02B2C3D479", "f47ac10b-58cc-3372-a567-0e02b2c3d479"),
        ] {
            let check = named(format).unwrap();
            good.split('|').for_each(|text| assert!(check(text), "{format} {text:?}"));
            bad.split('|').for_each(|text| assert!(!check(text), "{format} {text:?}"));
        }
        assert!(named("int32").is_none());
    }
}
