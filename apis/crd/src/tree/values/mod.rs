//! Checks values against the keywords of their schema.

mod junctors;

use std::fmt::{Arguments, Display};

use insula_apis::{Cursor, FieldErrors, Problem};
use serde_json::{Map, Value};

use super::numbers::{NumberLimits, is_whole};
use super::{Choices, JsonType, NO_FIELD, Node, Pattern, TYPE_NAMES};

/// Branches multiply the size of a schema by that of an object, so the work has a limit. A step is
/// a value, a name or a few bytes looked at.
const MOST_STEPS: usize = 20_000_000;

impl Node {
    /// Checks `value`, which is at the path `base`, forgiving what is unchanged since `old`.
    pub fn validate(
        &self,
        base: &dyn Display,
        value: &Value,
        old: Option<&Value>,
        errors: &mut FieldErrors,
    ) {
        self.validate_counting(base, value, old, &mut 0, errors);
    }

    /// Like [`Node::validate`], for values that share the limit. `steps` is what they have used.
    pub fn validate_counting(
        &self,
        base: &dyn Display,
        value: &Value,
        old: Option<&Value>,
        steps: &mut usize,
        errors: &mut FieldErrors,
    ) {
        // Pairing with the old value and wording errors are only worth doing for a bad value.
        let mut walk = Walk { base, root: value, errors, quiet: true, failures: 0, steps: *steps };
        walk.check(self, Cursor::root(value), None);
        if walk.failures > 0 && walk.steps <= MOST_STEPS {
            (walk.quiet, walk.steps) = (false, *steps);
            walk.check(self, Cursor::root(value), old);
        }
        *steps = walk.steps;
        if walk.steps > MOST_STEPS {
            let field = walk.path("");
            errors.forbidden(field, "checking this object against its schema takes too many steps");
        }
    }
}

struct Walk<'a> {
    base: &'a dyn Display,
    root: &'a Value,
    errors: &'a mut FieldErrors,
    /// Failures are counted but not reported.
    quiet: bool,
    failures: usize,
    steps: usize,
}

/// How much of a schema applied to a value. When no branch passes, the errors shown are those of the
/// one that scores highest, so the weights are upstream's.
type Score = usize;

impl Walk<'_> {
    /// Counts a failure, and gives its path if it is to be reported.
    fn fail(&mut self, at: impl Display) -> Option<String> {
        self.failures += 1;
        (!self.quiet && !self.errors.is_full()).then(|| self.path(at))
    }

    fn path(&self, at: impl Display) -> String {
        match (self.base.to_string().as_str(), at.to_string()) {
            ("", path) if path.is_empty() => NO_FIELD.into(),
            ("", path) => path,
            (base, path) if path.is_empty() => base.into(),
            (base, path) => format!("{base}.{path}"),
        }
    }

    fn invalid(&mut self, at: Cursor, shown: impl serde::Serialize, should: Arguments) {
        if let Some(field) = self.fail(at) {
            let detail = format_args!("{at} in body should {should}");
            self.errors.add_with(Problem::Invalid, field, shown, detail);
        }
    }

    fn mistyped(&mut self, at: Cursor, wanted: &str, found: &str) {
        if let Some(field) = self.fail(at) {
            let detail = format_args!("{at} in body must be of type {wanted}: {found:?}");
            self.errors.add_with(Problem::TypeInvalid, field, found, detail);
        }
    }

    fn check(&mut self, node: &Node, at: Cursor, old: Option<&Value>) -> Score {
        self.steps += 1;
        if self.steps > MOST_STEPS || old.is_some_and(|old| node.is_unchanged(at.value, old)) {
            return 0;
        }
        let mut score = self.check_type(node, at);
        if let Some(junctors) = node.junctors.as_ref().filter(|_| at.is_set()) {
            score += self.check_junctors(junctors, at);
        }
        score += match at.value {
            Value::Null => 0,
            Value::Bool(_) | Value::Object(_) => 4,
            Value::String(text) => 5 + self.check_string(node, at, text),
            Value::Array(items) => 6 + self.check_list(node, at, items.len(), old),
            Value::Number(number) => {
                if let Some(limits) = &node.number {
                    self.check_number(limits, at, number);
                }
                6
            }
        };
        if let Some(choices) = &node.choices {
            self.check_choice(choices, at);
        }
        if let Value::Object(entries) = at.value {
            score += 1 + self.check_object(node, at, entries, old);
        }
        score
    }

    fn check_type(&mut self, node: &Node, at: Cursor) -> Score {
        use JsonType::{Array, Boolean, IntOrString, Integer, Number, Object, String};
        let is = |kind| node.kind == Some(kind);
        let takes_integers = is(Integer) || is(IntOrString) || is(Number);
        let (found, found_format, fits) = match at.value {
            Value::Null => ("null", "", node.nullable || node.kind.is_none()),
            _ if node.kind.is_none() && node.format.is_none() => return 0,
            Value::Bool(_) => ("boolean", "", is(Boolean)),
            Value::Object(_) => ("object", "", is(Object)),
            Value::String(_) => ("string", "", is(String) || is(IntOrString)),
            Value::Array(_) => ("array", "", is(Array)),
            Value::Number(number) if number.is_i64() => ("integer", "int64", takes_integers),
            Value::Number(number) => {
                let whole = takes_integers && number.as_f64().is_some_and(is_whole);
                ("number", "float64", is(Number) || whole)
            }
        };
        let applied = Score::from(at.is_set());
        if fits {
            return applied + 1;
        }
        match (&node.format, found) {
            // Upstream lets a format stand in for the type of these two.
            (Some(_), "string" | "array") if !takes_integers => return applied + 1,
            (None, _) | (_, "string" | "array" | "null") => {
                let wanted = TYPE_NAMES.iter().find(|(kind, _)| is(*kind));
                self.mistyped(at, wanted.map_or("", |(_, name)| name), found);
            }
            (Some((format, _)), _) => self.mistyped(at, format, found_format),
        }
        applied
    }

    fn check_string(&mut self, node: &Node, at: Cursor, text: &str) -> Score {
        self.steps += text.len() / 16;
        let (least, most) = (node.length.least, node.length.most);
        let length =
            if least > 1 || text.len() as i64 > most { text.chars().count() } else { text.len() };
        if length as i64 > most {
            if let Some(field) = self.fail(at) {
                self.errors.too_long(field, most.max(0) as usize);
            }
        } else if (length as i64) < least {
            self.invalid(at, text, format_args!("be at least {least} chars long"));
        } else if let Some(pattern) = node.pattern.as_ref().filter(|it| self.mismatches(it, text)) {
            self.invalid(at, text, format_args!("match '{}'", pattern.text));
        }
        let Some((format, has_format)) = &node.format else { return 0 };
        if !has_format(text) {
            self.mistyped(at, format, text);
        }
        1
    }

    /// A match that would go past the limit on work is not tried.
    fn mismatches(&mut self, pattern: &Pattern, text: &str) -> bool {
        self.steps += text.len().saturating_mul(pattern.states.min(text.len())) / 8;
        self.steps <= MOST_STEPS && !pattern.matches(text)
    }

    fn check_number(&mut self, limits: &NumberLimits, at: Cursor, number: &serde_json::Number) {
        if let Some(factor) = limits.bad_factor(number)
            && let Some(field) = self.fail(at)
        {
            let detail =
                format_args!("factor MultipleOf declared for {at} must be positive: {factor}");
            self.errors.add_with(Problem::Invalid, field, factor as i64, detail);
        }
        limits.check(number, |be| self.invalid(at, number, format_args!("be {be}")));
    }

    fn check_choice(&mut self, choices: &Choices, at: Cursor) {
        let is_choice = match at.value {
            Value::Null => false,
            Value::String(text) => choices.strings.contains(text.as_str()),
            value => {
                self.steps += choices.all.len();
                let float = value.as_f64().filter(|_| value.is_f64());
                choices.all.iter().any(|choice| match choice.as_i64() {
                    Some(integer) => {
                        value == integer || float.is_some_and(|it| it as i64 == integer)
                    }
                    None => value == choice || choice.is_f64() && value.as_f64() == choice.as_f64(),
                })
            }
        };
        if !is_choice && let Some(field) = self.fail(at) {
            let quoted = choices.all.iter().map(|choice| match choice {
                Value::String(text) => format!("{text:?}"),
                other => format!("{:?}", other.to_string()),
            });
            let detail = format!("supported values: {}", quoted.collect::<Vec<_>>().join(", "));
            self.steps += detail.len();
            self.errors.add_with(Problem::NotSupported, field, at.value, detail);
        }
    }

    fn check_count(&mut self, at: Cursor, count: usize, range: super::Range, things: &str) {
        if (count as i64) < range.least {
            self.invalid(at, count, format_args!("have at least {} {things}", range.least));
        }
        if count as i64 > range.most
            && let Some(field) = self.fail(at)
        {
            self.errors.too_many(field, count, range.most.max(0) as usize);
        }
    }

    fn check_list(&mut self, node: &Node, at: Cursor, count: usize, old: Option<&Value>) -> Score {
        let score = node.items.as_ref().map_or(0, |items| {
            let old_of = node.pair_items(old);
            at.items().map(|item| self.check(items, item, old_of(item.value))).sum()
        });
        self.check_count(at, count, node.item_count, "items");
        score
    }

    fn check_object(
        &mut self,
        node: &Node,
        at: Cursor,
        entries: &Map<String, Value>,
        old: Option<&Value>,
    ) -> Score {
        self.steps += entries.len() + node.required.len();
        self.check_count(at, entries.len(), node.property_count, "properties");
        let mut score = 0;
        for (name, field) in at.fields() {
            if let Some(child) = node.entry(name) {
                // The type of a resource is never forgiven.
                let is_type =
                    matches!(name, "apiVersion" | "kind") && std::ptr::eq(at.value, self.root);
                let old = old.filter(|_| !is_type).and_then(|old| old.get(name));
                score += self.check(child, field, old);
            } else if node.closed
                && let Some(path) = self.fail(at)
            {
                let detail = format_args!("{at}.{name} in body is a forbidden property");
                self.errors.add_with(Problem::Invalid, path, name, detail);
            }
        }
        for name in node.required.iter().filter(|name| !entries.contains_key(name.as_str())) {
            if let Some(field) = self.fail(at.field(name)) {
                self.errors.required(field, "");
            }
        }
        score
    }
}
