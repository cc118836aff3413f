//! The small languages. An input is an expression, and on a second line what to try it on.

use insula_apis::pattern;
use insula_apis::quantity::Quantity;
use insula_apis::selector::{FieldSelector, LabelSelector};

use crate::jsonpath::JsonPath;

fn lines(input: &[u8]) -> Option<(&str, &str)> {
    let text = str::from_utf8(input).ok()?;
    Some(text.rsplit_once('\n').unwrap_or((text, "")))
}

pub fn selectors(input: &[u8]) -> Option<()> {
    let (text, other) = lines(input)?;
    if let Ok(FieldSelector(terms)) = text.parse() {
        assert!(terms.iter().all(|term| term.matches(&term.value) == term.equals));
    }
    if let Ok(Ok(selector)) = other.parse().as_ref().map(LabelSelector::from_object) {
        assert!(selector.to_string().parse::<LabelSelector>().is_ok());
    }
    let selector: LabelSelector = text.parse().ok()?;
    selector.matches(|_| Some(other));
    assert_eq!(selector.to_string().parse(), Ok(selector));
    Some(())
}

pub fn quantities(input: &[u8]) -> Option<()> {
    let (first, second) = lines(input)?;
    let first: Quantity = first.parse().ok()?;
    assert_eq!(first.to_string().parse(), Ok(first));
    let second: Quantity = second.parse().ok()?;
    for result in [first + second, first - second] {
        assert!(result.to_string().parse::<Quantity>().is_ok());
        assert!(result.nanos <= 0 || result.ceiling() > 0);
    }
    Some(())
}

pub fn jsonpath(input: &[u8]) -> Option<()> {
    let (path, object) = lines(input)?;
    JsonPath::parse(path)?.first(&object.parse().ok()?, &mut Default::default()).map(drop)
}

pub fn patterns(input: &[u8]) -> Option<()> {
    let (source, text) = lines(input)?;
    pattern::states(source);
    let pay = |bytes: usize| (bytes < 1 << 20).then_some(()).ok_or(());
    pattern::compile_paying(source, pay).ok()?.ok()?.find(text).map(drop)
}
