//! Finds and compiles the rules of a schema, and reports what is wrong with them.

use std::cell::LazyCell;
use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem};
use serde_json::Value;

use super::limits::Estimates;
use super::pairing::Past;
use super::rule::{Rule, check_form};
use super::validate::Validator;
use super::{Node, Rules};
use crate::allowance::Allowance;
use crate::shape::{Identity, REQUEST_BYTES, Shape, limit};

const RULES: &str = "x-kubernetes-validations";

pub fn compile(
    schema: Cursor,
    allowance: &mut Allowance,
    errors: &mut FieldErrors,
) -> Option<Node> {
    let blamed = errors.0.iter().map(|error| error.field.clone()).collect();
    let mut compiler =
        Compiler { blamed, allowance: std::mem::take(allowance), ..Compiler::default() };
    let root = compiler.node(schema, Scope::ROOT);
    *allowance = compiler.allowance;
    // As upstream has it, a default that breaks a rule hides what is wrong with the rules.
    let before = errors.0.len();
    let mut validator = Validator::new(allowance.defaults.renewed(), errors);
    root.iter().for_each(|root| check_defaults(schema, root, &mut validator));
    allowance.defaults = validator.budget;
    let defaults_pass = errors.0.len() == before;
    errors.0.append(&mut compiler.form_errors.0);
    if defaults_pass {
        errors.0.append(&mut compiler.errors.0);
        compiler.estimates.check_total(schema, errors);
    }
    root
}

pub fn load(schema: &Value) -> Option<Node> {
    Compiler { is_accepted: true, ..Compiler::default() }.node(Cursor::root(schema), Scope::ROOT)
}

pub fn check_forms(schema: Cursor, errors: &mut FieldErrors) {
    schema.field("properties").entries().for_each(|(_, property)| check_forms(property, errors));
    for child in ["additionalProperties", "items"].map(|keyword| schema.field(keyword).set()) {
        child.into_iter().for_each(|child| check_forms(child, errors));
    }
    schema.field(RULES).items().for_each(|rule| check_form(rule, schema.value, errors));
}

#[derive(Default)]
struct Compiler {
    is_accepted: bool,
    /// The paths of what has been refused already. Rules above them are not compiled.
    blamed: Vec<String>,
    allowance: Allowance,
    estimates: Estimates,
    form_errors: FieldErrors,
    errors: FieldErrors,
}

/// What a part of the schema inherits from those around it.
#[derive(Clone, Copy)]
struct Scope<'s> {
    /// Known if a rule further up has needed it.
    shape: Option<&'s Arc<Shape>>,
    is_root: bool,
    /// How many values of one object it can describe, if there is a limit.
    occurrences: Option<u64>,
    /// The outermost list whose items have no old counterparts.
    unpaired_within: Option<Cursor<'s, 's>>,
}

impl Scope<'_> {
    const ROOT: Self =
        Self { shape: None, is_root: true, occurrences: Some(1), unpaired_within: None };
}

impl Compiler {
    fn node(&mut self, schema: Cursor, scope: Scope) -> Option<Node> {
        let rules = schema.field(RULES);
        let needed = || (rules.count() > 0).then(|| Shape::of(schema.value, scope.is_root));
        let shape = scope.shape.cloned().or_else(needed);
        let form_errors = self.form_errors.0.len();
        let mut node =
            self.children(schema, Scope { shape: shape.as_ref(), is_root: false, ..scope });
        rules.items().for_each(|rule| check_form(rule, schema.value, &mut self.form_errors));
        if rules.count() > 0 && self.form_errors.0.len() == form_errors && !self.is_blamed(schema) {
            node.rules = shape.and_then(|shape| self.rules(schema, shape, scope));
        }
        let leads_on = !node.properties.is_empty() || node.values.is_some() || node.items.is_some();
        (node.rules.is_some() || leads_on).then_some(node)
    }

    fn is_blamed(&self, schema: Cursor) -> bool {
        let path = LazyCell::new(|| schema.to_string());
        self.blamed.iter().any(|field| field.starts_with(&*path))
    }

    fn children(&mut self, schema: Cursor, scope: Scope) -> Node {
        let repeated = |keyword| Scope {
            shape: scope.shape.and_then(|shape| shape.element()),
            occurrences: scope
                .occurrences
                .zip(limit(schema.value, keyword))
                .map(|(a, b)| a.saturating_mul(b)),
            ..scope
        };
        let mut node = Node::default();
        for (name, property) in schema.field("properties").entries() {
            let shape = scope.shape.and_then(|shape| shape.property(name));
            node.properties.extend(
                self.node(property, Scope { shape, ..scope }).map(|it| (name.to_owned(), it)),
            );
        }
        if let Some(values) = schema.field("additionalProperties").set() {
            node.values = self.node(values, repeated("maxProperties")).map(Box::new);
        }
        if let Some(items) = schema.field("items").set() {
            let identity = Identity::of(schema.value);
            let unpaired = Some(schema).filter(|_| !matches!(identity, Identity::Keys(_)));
            let inner = Scope {
                unpaired_within: scope.unpaired_within.or(unpaired),
                ..repeated("maxItems")
            };
            node.items = self.node(items, inner).map(|items| (Box::new(items), identity));
        }
        node
    }

    fn rules(&mut self, schema: Cursor, shape: Arc<Shape>, scope: Scope) -> Option<Rules> {
        let written = schema.field(RULES);
        if !shape.is_typed() {
            let cause = "internal error: failed to construct type information for \
                         x-kubernetes-validations rules: unable to convert structural schema to \
                         CEL declarations";
            self.errors.add(Problem::Internal, written, cause);
            return None;
        }
        let compile = |at: Cursor| {
            let rule = Rule::compile(at.value, schema.value, &shape, &mut self.allowance);
            if !self.is_accepted {
                self.check_programs(at, &rule, &shape, scope);
                self.check_transition(at, &rule, scope);
            }
            rule
        };
        let list: Vec<_> = written.items().map(compile).collect();
        let has_transition = list.iter().any(Rule::is_transition);
        Some(Rules {
            shape,
            has_transition,
            type_name: schema.value["type"].text().to_owned(),
            list,
        })
    }

    fn check_programs(&mut self, at: Cursor, rule: &Rule, shape: &Shape, scope: Scope) {
        let occurrences = scope.occurrences.unwrap_or(REQUEST_BYTES / (shape.least_bytes + 1));
        let message = rule.message_expression.as_ref().map(|(it, _)| ("messageExpression", it, 1));
        for (field, compiled, runs) in
            [("rule", &rule.test, occurrences)].into_iter().chain(message)
        {
            match compiled {
                Ok(program) => {
                    let cost = program.estimate(shape).saturating_mul(runs);
                    self.estimates.add(at, field, cost, &mut self.errors);
                }
                Err(cause) => self.errors.add_with(Problem::Invalid, at.at(field), at.value, cause),
            }
        }
    }

    fn check_transition(&mut self, at: Cursor, rule: &Rule, scope: Scope) {
        let unpaired = "oldSelf cannot be used on the uncorrelatable portion of the schema within";
        match (rule.is_transition(), scope.unpaired_within, at.at("optionalOldSelf").set()) {
            (true, Some(list), _) => {
                self.errors.invalid(at.at("rule"), format_args!("{unpaired} {list}"))
            }
            (false, _, Some(flag)) => {
                self.errors.invalid(flag, "may not be set if oldSelf is not used in rule")
            }
            _ => {}
        }
    }
}

/// A default must pass both as an update that changes nothing and as part of a new object.
fn check_defaults(schema: Cursor, node: &Node, validator: &mut Validator) {
    if let Some(default) = schema.field("default").set()
        && validator.validate(node, default, Past::Default(default.value))
    {
        validator.validate(node, default, Past::None);
    }
    if let Some((items, _)) = &node.items {
        check_defaults(schema.field("items"), items, validator);
    }
    for (name, property) in &node.properties {
        check_defaults(schema.field("properties").key(name), property, validator);
    }
}
