//! Semantic versions.

use semver::Version;

use super::{Function, function};
use crate::cost::Cost;
use crate::meter::{Fault, fail};
use crate::value::{Outcome, Val};

const PART: &str = "semver.() int";

pub static FUNCTIONS: &[Function] =
    &[
        function("semver", "(string) semver; (string, bool) semver", Cost::Scan(1), |args, _| {
            Ok(Val::Semver(parse(args)?.into()))
        }),
        function("isSemver", "(string) bool; (string, bool) bool", Cost::Scan(1), |args, _| {
            match parse(args) {
                Err(Fault::NoOverload) => Err(Fault::NoOverload),
                parsed => Ok(parsed.is_ok().into()),
            }
        }),
        function("major", PART, Cost::Unit, |args, _| part(args[0].semver()?.major)),
        function("minor", PART, Cost::Unit, |args, _| part(args[0].semver()?.minor)),
        function("patch", PART, Cost::Unit, |args, _| part(args[0].semver()?.patch)),
    ];

fn part<'a>(number: u64) -> Outcome<'a> {
    Ok(Val::Int(number.cast_signed()))
}

/// A second argument of `true` allows a leading `v`, leading zeros, and missing parts.
fn parse(args: &[Val]) -> Result<Version, Fault> {
    let text = args[0].text()?;
    if !args.get(1).map_or(Ok(false), Val::flag)? {
        return match text.matches('.').nth(1) {
            Some(_) => Version::parse(text).map_err(Fault::new),
            None if text.is_empty() => fail("Version string empty"),
            None => fail("No Major.Minor.Patch elements found"),
        };
    }
    let mut parts: Vec<_> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').collect();
    if parts.len() < 3 && parts.iter().any(|part| part.contains(['+', '-'])) {
        return fail("short version cannot contain PreRelease/Build meta data");
    }
    parts.resize(3, "0");
    let without_zeros = |part: &&str| match part.trim_start_matches('0') {
        rest if part.is_empty() || rest.starts_with(|it: char| it.is_ascii_digit()) => {
            rest.to_owned()
        }
        rest => format!("0{rest}"),
    };
    Version::parse(&parts.iter().map(without_zeros).collect::<Vec<_>>().join("."))
        .map_err(Fault::new)
}
