//! Sets of completion indexes, written like `1,3-5`.

use std::ops::RangeInclusive;

type Interval = RangeInclusive<i64>;

fn interval(text: &str, completions: i64) -> Result<Interval, String> {
    let index = |text: &str| match text.parse() {
        Ok(index) if index < completions => Ok(index),
        Ok(_) => Err(format!("too large index: {text:?}")),
        Err(_) => Err(format!("cannot convert string to integer for index: {text:?}")),
    };
    let Some((first, last)) = text.split_once('-') else {
        return index(text).map(|only| only..=only);
    };
    if last.contains('-') {
        return Err(format!(
            "the fragment {text:?} violates the requirement that an index interval can have at \
             most two parts separated by '-'"
        ));
    }
    let (first, last) = (index(first)?, index(last)?);
    increasing(first, last).map(|()| first..=last)
}

fn increasing(previous: i64, current: i64) -> Result<(), String> {
    if previous < current {
        return Ok(());
    }
    Err(format!("non-increasing order, previous: {previous}, current: {current}"))
}

/// How many indexes a well-formed set holds.
pub fn count(text: &str, completions: i64) -> Result<i64, String> {
    let (mut total, mut previous) = (0, -1);
    for part in text.split(',').filter(|_| !text.is_empty()) {
        let (first, last) = interval(part, completions)?.into_inner();
        increasing(previous, first)?;
        (total, previous) = (total + last - first + 1, last);
    }
    Ok(total)
}

/// The first index in both sets, skipping what is malformed.
pub fn overlap(one: &str, other: &str, completions: i64) -> Option<i64> {
    let [mut one, mut other] = [one, other].map(|text| {
        text.split(',').filter_map(move |part| interval(part, completions).ok()).peekable()
    });
    loop {
        let (a, b) = (one.peek()?, other.peek()?);
        if a.start() <= b.end() && b.start() <= a.end() {
            return Some(*a.start().max(b.start()));
        }
        if a.start() <= b.start() {
            one.next()
        } else {
            other.next()
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_only_increasing_indexes_below_the_completions() {
        assert_eq!(["", "0", "1,3-5,9"].map(|text| count(text, 10)), [Ok(0), Ok(1), Ok(5)]);
        for text in ["10", "3,3", "5-3", "3-3", "1-2-3", "-1", "1,", "a"] {
            assert!(count(text, 10).is_err(), "{text}");
        }
    }

    #[test]
    fn finds_the_first_shared_index() {
        assert_eq!(overlap("0,4-6", "1-3,x,5-9", 10), Some(5));
        assert_eq!(overlap("0,4", "1-3", 10), None);
    }
}
