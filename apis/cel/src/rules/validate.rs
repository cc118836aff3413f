//! Runs rules over an object, and words their failures.

use std::cell::LazyCell;
use std::fmt::Display;

use insula_apis::{Cursor, FieldErrors, Problem};

use super::pairing::{KeyedItems, Past};
use super::rule::Rule;
use super::{Node, Rules};
use crate::meter::{Budget, Fault, Meter};
use crate::shape::Identity;
use crate::value::{Outcome, Val};

const MOST_MESSAGE_BYTES: usize = 5 << 10;
const NO_FURTHER: &str = "no further validation rules will be run";

/// A cost limit was reached, and reported.
struct Stopped;

type Progress = Result<(), Stopped>;

pub struct Validator<'e> {
    errors: &'e mut FieldErrors,
    excused: FieldErrors,
    pub budget: Budget,
    stopped: bool,
}

impl<'e> Validator<'e> {
    pub fn new(budget: Budget, errors: &'e mut FieldErrors) -> Self {
        Self { errors, excused: FieldErrors::default(), budget, stopped: false }
    }

    /// Returns whether it found nothing wrong.
    pub fn validate<'v>(&mut self, node: &Node, at: Cursor<'v, '_>, past: Past<'v>) -> bool {
        let before = self.errors.0.len();
        self.stopped = self.stopped || self.visit(node, at, past).is_err();
        self.errors.0.len() == before
    }

    pub fn warnings(&self) -> Vec<String> {
        self.excused.0.iter().map(ToString::to_string).collect()
    }

    fn visit<'v>(&mut self, node: &Node, at: Cursor<'v, '_>, past: Past<'v>) -> Progress {
        if !at.is_set() {
            return Ok(());
        }
        node.rules.iter().try_for_each(|rules| self.run(rules, at, past))?;
        self.visit_properties(node, at, past)?;
        if let Some(values) = &node.values {
            for (key, value) in at.entries() {
                self.visit(values, value, past.part(|old| old.get(key)))?;
            }
        }
        match &node.items {
            Some((items, Identity::Keys(names))) => {
                let keyed = KeyedItems::new(past.value(), names);
                at.items().try_for_each(|item| {
                    self.visit(items, item, past.part(|_| keyed.counterpart(item.value)))
                })
            }
            Some((items, _)) => {
                let past = past.of_unkeyed_items(at.value);
                at.items().try_for_each(|item| self.visit(items, item, past))
            }
            None => Ok(()),
        }
    }

    /// Goes by the fields of the object, since a schema may list far more than each item has.
    fn visit_properties<'v>(
        &mut self,
        node: &Node,
        at: Cursor<'v, '_>,
        past: Past<'v>,
    ) -> Progress {
        let fields = at.value.as_object().filter(|_| !node.properties.is_empty());
        for name in fields.into_iter().flat_map(|fields| fields.keys()) {
            if let Some(property) = node.properties.get(name) {
                self.visit(property, at.field(name), past.part(|old| old.get(name)))?;
            }
        }
        Ok(())
    }

    fn run(&mut self, rules: &Rules, at: Cursor, past: Past) -> Progress {
        let read = |value| Val::read(value, &rules.shape, &mut Meter::default());
        let old = past.value().filter(|_| rules.has_transition).map(read);
        let has_old = old.is_some();
        let variables = [read(at.value), old.unwrap_or(Err(Fault::Unbound))];
        let is_excused = LazyCell::new(|| past.excuses(at.value, &rules.shape));
        for rule in &rules.list {
            let outcome = match &rule.test {
                Ok(test) if rule.optional_old_self => {
                    let old = has_old.then(|| variables[1].clone()).transpose().map(Val::optional);
                    test.run(&[variables[0].clone(), old], &mut self.budget)
                }
                Ok(_) if rule.is_transition() && !has_old => {
                    self.budget.work(4).map(|()| true.into())
                }
                Ok(test) => test.run(&variables, &mut self.budget),
                Err(cause) => Err(Fault::Uncompiled(cause.as_str().into())),
            };
            match outcome {
                Ok(Val::Bool(true)) => {}
                Ok(_) => {
                    self.reject(rules, rule, at, &variables, !rule.is_transition() && *is_excused)?
                }
                Err(fault) => {
                    report(self.errors, rules, at, Explanation(&fault, rule.name()));
                    if fault.is_final() {
                        return Err(Stopped);
                    }
                }
            }
        }
        Ok(())
    }

    fn reject(
        &mut self,
        rules: &Rules,
        rule: &Rule,
        at: Cursor,
        variables: &[Outcome],
        is_excused: bool,
    ) -> Progress {
        let at = rule.field_path.as_deref().map_or(at, |path| at.field(path));
        let computed =
            computed_message(rule, variables, &mut self.budget).map_err(|exhausted| {
                report(self.errors, rules, at, exhausted);
                Stopped
            })?;
        let (start, text) = match computed.as_deref() {
            Some(text) => ("", text),
            None if rule.message.is_empty() => ("failed rule: ", rule.name()),
            None => ("", rule.name()),
        };
        let errors = if is_excused { &mut self.excused } else { &mut *self.errors };
        match rule.problem {
            Problem::Duplicate => errors.add_with(rule.problem, Path(at), &rules.type_name, ""),
            Problem::Invalid => report(errors, rules, at, format_args!("{start}{text}")),
            problem => errors.add(problem, Path(at), format_args!("{start}{text}")),
        }
        Ok(())
    }
}

/// Prints the root as upstream does.
struct Path<'c>(Cursor<'c, 'c>);

impl Display for Path<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let path = self.0.to_string();
        f.write_str(if path.is_empty() { "<nil>" } else { &path })
    }
}

fn report(errors: &mut FieldErrors, rules: &Rules, at: Cursor, detail: impl Display) {
    errors.add_with(Problem::Invalid, Path(at), &rules.type_name, detail);
}

/// Why the rule with this name gave no answer.
struct Explanation<'e>(&'e Fault, &'e str);

impl Display for Explanation<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self(fault, rule) = self;
        match fault {
            Fault::OutOfBudget => write!(f, "validation failed due to {fault}, {NO_FURTHER}"),
            Fault::TooCostly => {
                write!(f, "'{fault}': {NO_FURTHER} due to call cost exceeds limit for rule: {rule}")
            }
            Fault::NoOverload => write!(
                f,
                "'{fault}': call arguments did not match a supported operator, function or macro \
                 signature for rule: {rule}"
            ),
            Fault::Uncompiled(cause) => write!(f, "rule compile error: {cause}"),
            Fault::Failed(_) | Fault::Unbound | Fault::Awaits(_) => {
                write!(f, "{fault} evaluating rule: {rule}")
            }
        }
    }
}

/// What a rule's `messageExpression` says, if that is usable. An error means it cost too much.
fn computed_message(
    rule: &Rule,
    variables: &[Outcome],
    budget: &mut Budget,
) -> Result<Option<String>, String> {
    let Some((Ok(program), source)) = &rule.message_expression else { return Ok(None) };
    match program.run(variables, budget) {
        Ok(Val::String(text)) if is_fit_message(text.trim()) => Ok(Some(text.trim().to_owned())),
        Err(fault @ Fault::OutOfBudget) => {
            Err(format!("messageExpression evaluation failed due to {fault}, {NO_FURTHER}"))
        }
        Err(Fault::TooCostly) => Err(format!(
            "{NO_FURTHER} due to call cost exceeds limit for messageExpression: {source:?}"
        )),
        _ => Ok(None),
    }
}

fn is_fit_message(text: &str) -> bool {
    (1..=MOST_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n')
}
