use std::fmt;
use std::iter::Peekable;
use std::str::FromStr;

use serde_json::Value;

use crate::json::Json;
use crate::name;

/// Requirements on labels, all of which must hold. It prints in the syntax that it is parsed from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Test {
    Exists,
    Absent,
    Equals(String),
    Differs(String),
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl LabelSelector {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Tests the labels that `label` looks up by key.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { key, test }| {
            let actual = label(key);
            let among = |sorted: &[String]| {
                sorted.binary_search_by(|value| Some(&**value).cmp(&actual)).is_ok()
            };
            let number = || actual.and_then(|text| text.parse::<i64>().ok());
            match test {
                Test::Exists => actual.is_some(),
                Test::Absent => actual.is_none(),
                Test::Equals(value) => actual == Some(value),
                Test::Differs(value) => actual != Some(value),
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }

    /// Selects the labels of this JSON map.
    pub fn from_labels(labels: &Value) -> Self {
        let equal = |(key, value): (&str, &Value)| Requirement {
            key: key.into(),
            test: Test::Equals(value.text().into()),
        };
        Self::sorted(labels.entries().map(equal).collect())
    }

    /// Reads `matchLabels` and `matchExpressions`.
    pub fn from_object(selector: &Value) -> Result<Self, String> {
        let mut requirements = Self::from_labels(&selector["matchLabels"]).0;
        for expression in selector["matchExpressions"].items() {
            let mut values: Vec<_> = expression["values"].texts().map(String::from).collect();
            values.sort();
            let test = match (expression["operator"].text(), values.is_empty()) {
                ("In", false) => Test::In(values),
                ("NotIn", false) => Test::NotIn(values),
                ("Exists", true) => Test::Exists,
                ("DoesNotExist", true) => Test::Absent,
                (operator, _) => {
                    return Err(format!("{operator:?} with {values:?} is not a valid requirement"));
                }
            };
            requirements.push(Requirement { key: expression["key"].text().into(), test });
        }
        Self::sorted(requirements).checked()
    }

    fn sorted(mut requirements: Vec<Requirement>) -> Self {
        requirements.sort_by(|a, b| a.key.cmp(&b.key));
        Self(requirements)
    }

    fn checked(self) -> Result<Self, String> {
        for Requirement { key, test } in &self.0 {
            let values = match test {
                Test::Equals(value) | Test::Differs(value) => std::slice::from_ref(value),
                Test::In(values) | Test::NotIn(values) => values,
                Test::Exists | Test::Absent | Test::Above(_) | Test::Below(_) => &[],
            };
            if let Some(complaint) = name::qualified(key).first() {
                return Err(format!("key: Invalid value: {key:?}: {complaint}"));
            }
            for value in values {
                if let Some(complaint) = name::label_value(value).first() {
                    return Err(format!("values[{key}]: Invalid value: {value:?}: {complaint}"));
                }
            }
        }
        Ok(self)
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let requirements = self.0.iter().map(|Requirement { key, test }| match test {
            Test::Exists => key.clone(),
            Test::Absent => format!("!{key}"),
            Test::Equals(value) => format!("{key}={value}"),
            Test::Differs(value) => format!("{key}!={value}"),
            Test::In(values) => format!("{key} in ({})", values.join(",")),
            Test::NotIn(values) => format!("{key} notin ({})", values.join(",")),
            Test::Above(bound) => format!("{key}>{bound}"),
            Test::Below(bound) => format!("{key}<{bound}"),
        });
        f.write_str(&requirements.collect::<Vec<_>>().join(","))
    }
}

impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let selector = Parser(tokens(text).peekable()).selector();
        super::check_size(text, selector.as_ref().map_or(0, |selector| selector.0.len()))?;
        selector.map_err(|cause| format!("unable to parse requirement: {cause}"))
    }
}

const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '<', '>'];

fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_ascii_start();
        let ends_word = |letter: char| letter.is_ascii_whitespace() || SYMBOLS.contains(&letter);
        let length = match text.find(ends_word) {
            Some(0) if text.starts_with("==") || text.starts_with("!=") => 2,
            Some(0) => 1,
            end => end.unwrap_or(text.len()),
        };
        let token;
        (token, text) = text.split_at(length);
        (!token.is_empty()).then_some(token)
    })
}

struct Parser<I: Iterator>(Peekable<I>);

impl<'a, I: Iterator<Item = &'a str>> Parser<I> {
    fn selector(mut self) -> Result<LabelSelector, String> {
        let mut requirements = Vec::new();
        while self.0.peek().is_some() {
            if !requirements.is_empty() {
                self.expect(",")?;
            }
            requirements.push(self.requirement()?);
        }
        LabelSelector::sorted(requirements).checked()
    }

    fn requirement(&mut self) -> Result<Requirement, String> {
        let negated = self.0.next_if_eq(&"!").is_some();
        let key = self.word();
        if key.is_empty() {
            return Err(self.unexpected("identifier"));
        }
        let test = match self.0.next_if(|token| !negated && *token != ",") {
            None if negated => Test::Absent,
            None => Test::Exists,
            Some("=" | "==") => Test::Equals(self.word()),
            Some("!=") => Test::Differs(self.word()),
            Some("in") => Test::In(self.set()?),
            Some("notin") => Test::NotIn(self.set()?),
            Some(">") => Test::Above(self.bound()?),
            Some("<") => Test::Below(self.bound()?),
            Some(other) => {
                return Err(format!("found '{other}', expected: in, notin, =, ==, !=, gt, lt"));
            }
        };
        Ok(Requirement { key, test })
    }

    /// The next word; values may be empty.
    fn word(&mut self) -> String {
        self.0.next_if(|token| !token.starts_with(SYMBOLS)).unwrap_or_default().into()
    }

    fn set(&mut self) -> Result<Vec<String>, String> {
        self.expect("(")?;
        let mut values = vec![self.word()];
        while self.0.next_if_eq(&",").is_some() {
            values.push(self.word());
        }
        self.expect(")")?;
        values.sort();
        Ok(values)
    }

    fn bound(&mut self) -> Result<i64, String> {
        let word = self.word();
        let bound = word.parse().ok().filter(|_| name::label_value(&word).is_empty());
        bound.ok_or_else(|| {
            format!("{word:?}: for 'Gt', 'Lt' operators, the value must be an integer")
        })
    }

    fn expect(&mut self, symbol: &'static str) -> Result<(), String> {
        match self.0.next_if_eq(&symbol) {
            Some(_) => Ok(()),
            None => Err(self.unexpected(&format!("'{symbol}'"))),
        }
    }

    fn unexpected(&mut self, wanted: &str) -> String {
        format!("found '{}', expected: {wanted}", self.0.peek().unwrap_or(&""))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn matches_by_every_operator() {
        let labels = json!({"tier": "gold", "n": "5", "empty": ""});
        let matches =
            |text: &str| text.parse::<LabelSelector>().unwrap().matches(|key| labels[key].as_str());
        for text in ["", "tier", "!x", "tier in (gold, b),n>4", "x!=1", "x notin (a)", "empty="] {
            assert!(matches(text), "{text}");
        }
        for text in ["x", "!tier", "tier==b", "n<5", "tier>1", "x=", "tier notin (,gold)"] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn refuses_bad_syntax() {
        for text in ["a in b", "a,", ",a", "a b", "!a=b", "a=(", "a>x", "a=b c", "bad/key/x"] {
            assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        }
    }

    #[test]
    fn what_parses_prints_as_itself() {
        let pieces = ["a", "b1", "5", " in ", " notin ", "(", ")", ",", "=", "!", "<", " ", "é"];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let length = random.usize(1..8);
            let text: String = (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let Ok(selector) = text.parse::<LabelSelector>() {
                assert_eq!(selector.to_string().parse(), Ok(selector), "{text}");
            }
        }
    }
}
