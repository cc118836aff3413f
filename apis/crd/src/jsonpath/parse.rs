use serde_json::Value;

use super::{JsonPath, Step};

const OPERATOR: [char; 4] = ['!', '<', '>', '='];

impl JsonPath {
    pub fn parse(text: &str) -> Option<Self> {
        steps(text, true).map(Self)
    }
}

fn steps(mut rest: &str, may_filter: bool) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while let Some(first) = rest.chars().next().filter(|first| *first != '}') {
        let after = &rest[first.len_utf8()..];
        let step;
        (step, rest) = match first {
            ' ' | '@' | '$' => {
                rest = after;
                continue;
            }
            '.' if after.starts_with('.') => {
                if matches!(steps.last(), Some(Step::Descend)) {
                    return None;
                }
                // The second dot also introduces a field, if a name follows.
                (Step::Descend, if after[1..].starts_with(is_wordy) { after } else { &after[1..] })
            }
            '.' => match word(after) {
                ("*", rest) => (Step::Children, rest),
                (name, rest) => (Step::Field(name.replace('\\', "")), rest),
            },
            '[' => match after.strip_prefix("?(") {
                Some(condition) if may_filter => filter(condition)?,
                _ => after
                    .split_once(']')
                    .and_then(|(inside, rest)| Some((brackets(inside)?, rest)))?,
            },
            '"' | '\'' => {
                let (quoted, rest) = quoted(after, first)?;
                (Step::Literal(unescape(quoted)?), rest)
            }
            '+' | '-' | '0'..='9' => {
                let tail = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
                let number = &rest[..rest.len() - tail.len()];
                let integer = number.parse::<i64>().map(Value::from);
                (
                    Step::Literal(
                        integer.or_else(|_| number.parse::<f64>().map(Value::from)).ok()?,
                    ),
                    tail,
                )
            }
            _ if is_wordy(first) => {
                let (word, rest) = word(rest);
                (word.parse::<bool>().map_or(Step::Word, |flag| Step::Literal(flag.into())), rest)
            }
            _ => return None,
        };
        steps.push(step);
    }
    Some(steps)
}

fn is_wordy(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Splits before the first character that `ends` the text and has no backslash before it.
fn split_unescaped(text: &str, ends: impl Fn(char) -> bool) -> (&str, &str) {
    let mut escaped = false;
    let end = text.find(|c| {
        let is_end = !escaped && ends(c);
        escaped = !escaped && c == '\\';
        is_end
    });
    text.split_at(end.unwrap_or(text.len()))
}

fn word(text: &str) -> (&str, &str) {
    split_unescaped(text, |c| " \t\r\n.,[]$@{}".contains(c))
}

/// Splits what follows an opening quote into the string and what comes after it.
fn quoted(text: &str, quote: char) -> Option<(&str, &str)> {
    let (inside, rest) = split_unescaped(text, |c| c == quote);
    Some((inside, rest.strip_prefix(quote)?))
}

fn unescape(quoted: &str) -> Option<Value> {
    let json = quoted.replace("\\'", "'").replace("\\\"", "\"").replace('"', "\\\"");
    serde_json::from_str(&format!("\"{json}\"")).ok()
}

fn brackets(inside: &str) -> Option<Step> {
    if inside.contains(',') {
        let member = |text: &str| Some(JsonPath(vec![brackets(text.trim_matches(' '))?]));
        return inside.split(',').map(member).collect::<Option<_>>().map(Step::Union);
    }
    // A quoted name is a path in turn: `['a.b']` is `.a.b`, and a dot in a key needs its backslash.
    if let Some((name, "")) = inside.strip_prefix('\'').and_then(|rest| rest.split_once('\'')) {
        return Some(Step::Union(vec![JsonPath(steps(&format!(".{name}"), false)?)]));
    }
    let bound = |text: &str| match text {
        "" => Some(None),
        _ => text.parse().ok().filter(|_| !text.starts_with('+')).map(Some),
    };
    let bounds = if inside == "*" { ":" } else { inside }.split(':').map(bound);
    match bounds.collect::<Option<Vec<_>>>()?[..] {
        [index] => Some(Step::Index(index.unwrap_or(0))),
        [start, end] => Some(Step::Slice { start, end, stride: None }),
        [start, end, stride] => Some(Step::Slice { start, end, stride }),
        _ => None,
    }
}

fn filter(text: &str) -> Option<(Step, &str)> {
    let mut rest = &text[text.find([')', '"', '\''])?..];
    if let Some(quote @ ('"' | '\'')) = rest.chars().next() {
        rest = quoted(&rest[1..], quote)?.1;
    }
    let (condition, rest) = text.split_at(text.len() - rest.len() + rest.find(')')?);
    let (left, comparison) =
        condition.split_at(condition.find(OPERATOR).unwrap_or(condition.len()));
    let right = comparison.trim_start_matches(OPERATOR);
    let side = |text| steps(text, false).map(JsonPath);
    let step = if left.is_empty() || right.is_empty() {
        Step::Filter(side(condition)?, None)
    } else {
        let operator = comparison[..comparison.len() - right.len()].to_owned();
        Step::Filter(side(left)?, Some((operator, side(right)?)))
    };
    Some((step, rest.strip_prefix(")]")?))
}
