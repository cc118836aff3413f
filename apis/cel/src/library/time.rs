//! Timestamps, and the methods that take them and durations apart.

use std::fmt;
use std::ops::Range;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::{Function, function, time_text};
use crate::cost::Cost;
use crate::meter::{Fault, fail};
use crate::value::{Outcome, Val};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// The years 1 to 9999.
const NANOS: Range<i128> = -62_135_596_800_000_000_000..253_402_300_800_000_000_000;

/// A point in time, which remembers the offset it was written with.
#[derive(Clone, Copy, Default)]
pub struct Instant {
    since_epoch: SignedDuration,
    seconds_east: i32,
}

impl Instant {
    pub fn new(local: DateTime, seconds_east: i32) -> Self {
        let offset = SignedDuration::from_secs(seconds_east.into());
        Self { since_epoch: local.duration_since(EPOCH) - offset, seconds_east }
    }

    pub fn nanos(self) -> i128 {
        self.since_epoch.as_nanos()
    }

    pub fn shifted<'a>(self, nanos: i128) -> Outcome<'a> {
        let nanos = self.nanos() + nanos;
        if !NANOS.contains(&nanos) {
            return fail("timestamp overflow");
        }
        Ok(Val::Timestamp(Self { since_epoch: SignedDuration::from_nanos_i128(nanos), ..self }))
    }

    fn local(self, seconds_east: i32) -> DateTime {
        EPOCH.saturating_add(self.since_epoch + SignedDuration::from_secs(seconds_east.into()))
    }

    /// The offset at this time of `zone`, which is a name or is itself an offset.
    fn offset_in(self, zone: &str) -> Result<i32, Fault> {
        let moment = Timestamp::from_duration(self.since_epoch).unwrap_or(Timestamp::MAX);
        let named = || {
            let found = TimeZone::get(zone).ok().filter(|found| found.iana_name() == Some(zone))?;
            Some(found.to_offset(moment).seconds())
        };
        let offset = match zone {
            "" | "UTC" | "Local" => Some(0),
            _ => time_text::offset(zone).or_else(named),
        };
        offset.ok_or_else(|| Fault::new(format_args!("unknown time zone {zone}")))
    }
}

impl fmt::Display for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (local, minutes) = (self.local(self.seconds_east), self.seconds_east.abs() / 60);
        let sign = if self.seconds_east < 0 { '-' } else { '+' };
        match minutes {
            0 => write!(f, "{local}Z"),
            _ => write!(f, "{local}{sign}{:02}:{:02}", minutes / 60, minutes % 60),
        }
    }
}

const DATE: &str = "timestamp.() int; timestamp.(string) int";
const CLOCK: &str = "timestamp.() int; timestamp.(string) int; duration.() int";

pub static FUNCTIONS: &[Function] = &[
    function("getFullYear", DATE, Cost::Unit, |args, _| part(args, DateTime::year)),
    function("getMonth", DATE, Cost::Unit, |args, _| part(args, |time| time.month() - 1)),
    function("getDayOfYear", DATE, Cost::Unit, |args, _| part(args, |time| time.day_of_year() - 1)),
    function("getDayOfMonth", DATE, Cost::Unit, |args, _| part(args, |time| time.day() - 1)),
    function("getDate", DATE, Cost::Unit, |args, _| part(args, DateTime::day)),
    function("getDayOfWeek", DATE, Cost::Unit, |args, _| {
        part(args, |time| time.weekday().to_sunday_zero_offset())
    }),
    function("getHours", CLOCK, Cost::Unit, |args, _| clock(args, 3_600_000, DateTime::hour)),
    function("getMinutes", CLOCK, Cost::Unit, |args, _| clock(args, 60_000, DateTime::minute)),
    function("getSeconds", CLOCK, Cost::Unit, |args, _| clock(args, 1000, DateTime::second)),
    function("getMilliseconds", CLOCK, Cost::Unit, |args, _| clock(args, 1, DateTime::millisecond)),
];

fn part<'a, N: Into<i64>>(args: &[Val], read: fn(DateTime) -> N) -> Outcome<'a> {
    let Val::Timestamp(instant) = args[0] else { return Err(Fault::NoOverload) };
    let offset = args.get(1).map_or(Ok(0), |zone| instant.offset_in(zone.text()?))?;
    Ok(Val::Int(read(instant.local(offset)).into()))
}

/// A part of a timestamp, or the whole length of a duration in units of `milliseconds`.
fn clock<'a, N: Into<i64>>(
    args: &[Val],
    milliseconds: i64,
    read: fn(DateTime) -> N,
) -> Outcome<'a> {
    match args {
        [Val::Duration(nanos)] => Ok(Val::Int(nanos / 1_000_000 / milliseconds)),
        _ => part(args, read),
    }
}
