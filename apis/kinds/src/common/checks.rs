//! Small checks of one field each.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use insula_apis::json::Json;
use insula_apis::name::{self, Complaints};
use insula_apis::{Cursor, FieldErrors, Problem, Write};
use serde_json::Value;

use super::names;

/// More ways to find fault. As in Go, an absent field is checked as its zero value.
pub trait Checks {
    fn errors(&mut self) -> &mut FieldErrors;

    /// "Invalid value", showing `value` rather than what is at the field.
    fn invalid_as(&mut self, field: impl Display, value: impl Into<Value>, detail: impl Display) {
        self.errors().add_with(Problem::Invalid, field, value.into(), detail);
    }

    /// Applies one of the rules in [`name`], or one like them, to the string at `at`.
    fn named(&mut self, at: Cursor, rule: impl FnOnce(&str) -> Complaints) {
        self.errors().invalid_each(at, rule(at.text()));
    }

    /// As [`Checks::named`], but an empty string passes.
    fn named_if_any(&mut self, at: Cursor, rule: impl FnOnce(&str) -> Complaints) {
        if !at.text().is_empty() {
            self.named(at, rule);
        }
    }

    /// As [`Checks::named`], but an absent field passes.
    fn named_if_set(&mut self, at: Cursor, rule: impl FnOnce(&str) -> Complaints) {
        if at.is_set() {
            self.named(at, rule);
        }
    }

    /// Applies `rule` to a string other than the one at `field`, such as its key.
    fn named_as(&mut self, field: impl Display, text: &str, rule: impl FnOnce(&str) -> Complaints) {
        rule(text).into_iter().for_each(|complaint| self.invalid_as(&field, text, complaint));
    }

    /// Adds "Duplicate value" if the string at `at` has been seen.
    fn unique<'v>(&mut self, at: Cursor<'v, '_>, seen: &mut HashSet<&'v str>) {
        if !seen.insert(at.text()) {
            self.errors().duplicate(at);
        }
    }

    /// Adds "Forbidden" if this update changes the field at `path`.
    fn unchanged(&mut self, path: &str, new: &Value, old: &Value, detail: impl Display) {
        if new.at(path) != old.at(path) {
            self.errors().forbidden(path, detail);
        }
    }

    /// Adds "field is immutable" for each of `paths` that this write changes.
    fn all_immutable(&mut self, object: &Value, write: &Write, paths: &[&str]) {
        let Some(old) = write.old else { return };
        for path in paths {
            self.errors().immutable(Cursor::named(path, object.at(path)), old.at(path));
        }
    }

    /// As [`Checks::named`], but an empty string is "Required value".
    fn required_name(&mut self, at: Cursor, rule: impl FnOnce(&str) -> Complaints) {
        if self.has_text(at) {
            self.named(at, rule);
        }
    }

    /// Whether there is a string at `at`; adds "Required value" if it is empty.
    fn has_text(&mut self, at: Cursor) -> bool {
        if at.text().is_empty() {
            self.errors().required(at, "");
        }
        !at.text().is_empty()
    }

    fn required_one_of(&mut self, at: Cursor, supported: &[&str]) {
        if self.has_text(at) {
            self.errors().one_of(at, supported);
        }
    }

    /// Checks an optional enumeration. Present but empty is unsupported.
    fn one_of_if_set(&mut self, at: Cursor, supported: &[&str]) {
        if at.is_set() {
            self.errors().one_of(at, supported);
        }
    }

    /// Checks a list of enumerated values, blaming the list rather than the item.
    fn each_one_of(&mut self, list: Cursor, supported: &[&str]) {
        for item in list.value.items().iter().filter(|item| !supported.contains(&item.text())) {
            self.errors().one_of(Cursor::named(&list.to_string(), item), supported);
        }
    }

    fn at_most_bytes(&mut self, at: Cursor, most: usize) {
        if at.text().len() > most {
            self.errors().too_long(at, most);
        }
    }

    /// Whether the list or map at `at` is short enough; adds "Too many" if not.
    fn at_most_items(&mut self, at: Cursor, most: usize) -> bool {
        if at.count() > most {
            self.errors().too_many(at, at.count(), most);
        }
        at.count() <= most
    }

    fn non_negative(&mut self, at: Cursor) {
        if at.int() < 0 {
            self.errors().invalid(at, "must be greater than or equal to 0");
        }
    }

    fn in_range(&mut self, at: Cursor, range: RangeInclusive<i64>) {
        if !range.contains(&at.int()) {
            let (least, most) = range.into_inner();
            let detail = format_args!("must be between {least} and {most}, inclusive");
            self.invalid_as(at, at.int(), detail);
        }
    }

    fn port(&mut self, at: Cursor) {
        self.in_range(at, 1..=65535);
    }

    fn port_or_name(&mut self, at: Cursor) {
        if at.value.is_string() { self.named(at, names::port_name) } else { self.port(at) }
    }

    fn protocol(&mut self, at: Cursor) {
        self.required_one_of(at, &["SCTP", "TCP", "UDP"]);
    }

    /// The seconds for which a service account's token is asked, if they are stated.
    fn token_lifetime(&mut self, seconds: Cursor) {
        let detail = match seconds.value.as_i64() {
            Some(..600) => "may not specify a duration less than 10 minutes",
            Some(long) if long > 1 << 32 => "may not specify a duration larger than 2^32 seconds",
            _ => return,
        };
        self.errors().invalid(seconds, detail);
    }

    /// A path without `..` elements.
    fn no_backsteps(&mut self, at: Cursor) {
        if at.text().split('/').any(|element| element == "..") {
            self.errors().invalid(at, "must not contain '..'");
        }
    }

    /// A relative path without `..` elements.
    fn descending_path(&mut self, at: Cursor) {
        if at.text().starts_with('/') {
            self.errors().invalid(at, "must be a relative path");
        }
        self.no_backsteps(at);
    }

    /// A list of the standard `Condition` type.
    fn conditions(&mut self, list: Cursor) {
        let mut seen = HashSet::new();
        for condition in list.items() {
            self.unique(condition.at("type"), &mut seen);
            self.named(condition.at("type"), name::qualified);
            self.errors().one_of(condition.at("status"), &["False", "True", "Unknown"]);
            let generation = condition.at("observedGeneration");
            if generation.int() < 0 {
                self.errors().invalid(generation, "must be greater than or equal to zero");
            }
            self.has_text(condition.at("lastTransitionTime"));
            self.required_name(condition.at("reason"), names::condition_reason);
            self.at_most_bytes(condition.at("reason"), 1024);
            self.at_most_bytes(condition.at("message"), 32 * 1024);
        }
    }
}

impl Checks for FieldErrors {
    fn errors(&mut self) -> &mut FieldErrors {
        self
    }
}
