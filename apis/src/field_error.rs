//! What validation finds, worded as Kubernetes words it.

use std::fmt::{self, Display};
use std::io;

use serde::Serialize;

use crate::Cursor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    Required,
    Invalid,
    TypeInvalid,
    NotSupported,
    Forbidden,
    Duplicate,
    NotFound,
    TooLong,
    TooMany,
    Internal,
}

impl Problem {
    /// The `reason` of a `Status` cause, and the words that introduce its message.
    fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::Required => ("FieldValueRequired", "Required value"),
            Self::Invalid => ("FieldValueInvalid", "Invalid value"),
            Self::TypeInvalid => ("FieldValueTypeInvalid", "Invalid value"),
            Self::NotSupported => ("FieldValueNotSupported", "Unsupported value"),
            Self::Forbidden => ("FieldValueForbidden", "Forbidden"),
            Self::Duplicate => ("FieldValueDuplicate", "Duplicate value"),
            Self::NotFound => ("FieldValueNotFound", "Not found"),
            Self::TooLong => ("FieldValueTooLong", "Too long"),
            Self::TooMany => ("FieldValueTooMany", "Too many"),
            Self::Internal => ("InternalError", "Internal error"),
        }
    }

    pub fn reason(self) -> &'static str {
        self.wording().0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldError {
    pub problem: Problem,
    pub field: String,
    /// The offending value as JSON, where the message shows it.
    pub value: Option<String>,
    pub detail: String,
}

impl FieldError {
    /// The message without the field's path.
    pub fn body(&self) -> String {
        let parts = [self.problem.wording().1, self.value.as_deref().unwrap_or(""), &self.detail];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}

impl Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.body())
    }
}

/// Collects every problem of one object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldErrors(pub Vec<FieldError>);

impl FieldErrors {
    /// More would not help a reader, and would let a small request cause a huge reply.
    const MOST: usize = 1000;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether further problems are dropped.
    pub fn is_full(&self) -> bool {
        self.0.len() >= Self::MOST
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0.into_iter().take(Self::MOST.saturating_sub(self.0.len())));
    }

    pub fn add(&mut self, problem: Problem, field: impl Display, detail: impl Display) {
        self.push(problem, field, || None, detail);
    }

    /// Adds a problem that shows a value other than the one at the field.
    pub fn add_with(
        &mut self,
        problem: Problem,
        field: impl Display,
        value: impl Serialize,
        detail: impl Display,
    ) {
        let room = self.room();
        let shown = || Some(clipped(room, |out| serde_json::to_writer(out, &value).is_ok()));
        self.push(problem, field, shown, detail);
    }

    /// The most bytes in each text of the next problem. Only the first few may be long.
    fn room(&self) -> usize {
        if self.0.len() < 16 { LONGEST_TEXT } else { 1 << 10 }
    }

    fn push(
        &mut self,
        problem: Problem,
        field: impl Display,
        value: impl FnOnce() -> Option<String>,
        detail: impl Display,
    ) {
        if !self.is_full() {
            let (field, detail) = (clip(self.room(), field), clip(self.room(), detail));
            self.0.push(FieldError { problem, field, value: value(), detail });
        }
    }

    pub fn required(&mut self, field: impl Display, detail: impl Display) {
        self.add(Problem::Required, field, detail);
    }

    pub fn forbidden(&mut self, field: impl Display, detail: impl Display) {
        self.add(Problem::Forbidden, field, detail);
    }

    pub fn invalid(&mut self, at: Cursor, detail: impl Display) {
        self.add_shown(Problem::Invalid, at, detail);
    }

    /// One `invalid` for each complaint, as the checks in [`crate::name`] return them.
    pub fn invalid_each(&mut self, at: Cursor, complaints: Vec<String>) {
        complaints.into_iter().for_each(|complaint| self.invalid(at, complaint));
    }

    pub fn duplicate(&mut self, at: Cursor) {
        self.add_shown(Problem::Duplicate, at, "");
    }

    pub fn not_found(&mut self, at: Cursor) {
        self.add_shown(Problem::NotFound, at, "");
    }

    /// Adds "Unsupported value" unless the string at `at` is one of `supported`.
    pub fn one_of(&mut self, at: Cursor, supported: &[&str]) {
        if !supported.contains(&at.text()) {
            let quoted: Vec<_> = supported.iter().map(|value| format!("{value:?}")).collect();
            let detail = format_args!("supported values: {}", quoted.join(", "));
            self.add_shown(Problem::NotSupported, at, detail);
        }
    }

    pub fn too_long(&mut self, field: impl Display, most: usize) {
        let unit = if most == 1 { "byte" } else { "bytes" };
        self.add(Problem::TooLong, field, format_args!("may not be more than {most} {unit}"));
    }

    pub fn too_many(&mut self, field: impl Display, count: usize, most: usize) {
        let unit = if most == 1 { "item" } else { "items" };
        let detail = format_args!("must have at most {most} {unit}");
        self.add_with(Problem::TooMany, field, count, detail);
    }

    /// Adds "field is immutable" if the value at `at` differs from `old`.
    pub fn immutable(&mut self, at: Cursor, old: &serde_json::Value) {
        if at.value != old {
            self.invalid(at, "field is immutable");
        }
    }

    /// An absent value is shown as the empty string, which is what Go holds for most.
    fn add_shown(&mut self, problem: Problem, at: Cursor, detail: impl Display) {
        match at.set() {
            Some(at) => self.add_with(problem, at, at.value, detail),
            None => self.add_with(problem, at, "", detail),
        }
    }
}

const LONGEST_TEXT: usize = 16 << 10;

/// What `write` writes, cut short so that many errors about one huge value stay small.
fn clipped(room: usize, write: impl FnOnce(&mut dyn io::Write) -> bool) -> String {
    let mut space = [0; LONGEST_TEXT];
    let mut buffer = io::Cursor::new(&mut space[..room]);
    let ending = if write(&mut buffer) { "" } else { "..." };
    String::from_utf8_lossy(&buffer.get_ref()[..buffer.position() as usize]).into_owned() + ending
}

fn clip(room: usize, text: impl Display) -> String {
    clipped(room, |out| write!(out, "{text}").is_ok())
}

impl Display for FieldErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut seen = std::collections::HashSet::new();
        let mut messages: Vec<_> = self.0.iter().map(FieldError::to_string).collect();
        messages.retain(|message| seen.insert(message.clone()));
        f.write_str(&aggregate(&messages))
    }
}

/// Several complaints as one, in upstream's way: in brackets, unless there is only one.
pub fn aggregate(complaints: &[String]) -> String {
    match complaints {
        [only] => only.clone(),
        all => format!("[{}]", all.join(", ")),
    }
}
