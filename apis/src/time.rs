//! Times as the API writes them.

use std::pin::Pin;

pub use jiff::{SignedDuration, Timestamp};

/// The source of calendar time, so that tests can step through expiry.
pub trait Clock: Send + Sync + 'static {
    fn now(&self) -> Timestamp;

    /// Completes once [`Clock::now`] has reached `time`.
    fn reach(&self, time: Timestamp) -> Pin<Box<dyn Future<Output = ()> + Send + '_>>;
}

/// RFC 3339 in UTC, to the second.
pub fn format(time: Timestamp) -> String {
    format!("{time:.0}")
}

pub fn parse(text: &str) -> Option<Timestamp> {
    text.parse().ok()
}

/// How long ago `time` was, for a table cell: `90s`, `3m20s`, `5d`.
pub fn age(time: &str, now: Timestamp) -> String {
    parse(time).map_or_else(|| "<unknown>".into(), |time| human(now.duration_since(time)))
}

/// A duration with two or three significant digits.
pub fn human(duration: SignedDuration) -> String {
    const SECOND: (i64, char) = (1, 's');
    const MINUTE: (i64, char) = (60, 'm');
    const HOUR: (i64, char) = (3600, 'h');
    const DAY: (i64, char) = (86_400, 'd');
    const YEAR: (i64, char) = (365 * 86_400, 'y');

    let seconds = duration.as_secs();
    let (unit, finer) = match seconds {
        ..-1 => return "<invalid>".into(),
        -1 => return "0s".into(),
        s if s < 2 * MINUTE.0 => (SECOND, None),
        s if s < 10 * MINUTE.0 => (MINUTE, Some(SECOND)),
        s if s < 3 * HOUR.0 => (MINUTE, None),
        s if s < 8 * HOUR.0 => (HOUR, Some(MINUTE)),
        s if s < 2 * DAY.0 => (HOUR, None),
        s if s < 8 * DAY.0 => (DAY, Some(HOUR)),
        s if s < 2 * YEAR.0 => (DAY, None),
        s if s < 8 * YEAR.0 => (YEAR, Some(DAY)),
        _ => (YEAR, None),
    };
    let whole = format!("{}{}", seconds / unit.0, unit.1);
    match finer.map(|(size, letter)| (seconds % unit.0 / size, letter)) {
        Some((rest @ 1.., letter)) => format!("{whole}{rest}{letter}"),
        _ => whole,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_two_or_three_digits() {
        let shown = [119, 120, 200, 601, 11_000, 200_000].map(SignedDuration::from_secs).map(human);
        assert_eq!(shown, ["119s", "2m", "3m20s", "10m", "3h3m", "2d7h"]);
    }
}
