//! A schema's `x-kubernetes-validations`.

mod compile;
mod field_path;
mod limits;
mod pairing;
mod rule;
mod validate;

use std::collections::BTreeMap;
use std::sync::Arc;

use insula_apis::{Cursor, FieldErrors, Problem};
use serde_json::Value;

use crate::allowance::Allowance;
use crate::meter::Budget;
use crate::shape::{Identity, Shape};
use pairing::Past;
use rule::Rule;
use validate::Validator;

const BLOCKING: [Problem; 5] = [
    Problem::NotSupported,
    Problem::Required,
    Problem::TooLong,
    Problem::TooMany,
    Problem::TypeInvalid,
];

/// The compiled rules of one version of a CRD.
pub struct RuleSet {
    root: Node,
}

/// A part of the schema that has rules, or leads to some.
#[derive(Default)]
struct Node {
    rules: Option<Rules>,
    properties: BTreeMap<String, Node>,
    values: Option<Box<Node>>,
    items: Option<(Box<Node>, Identity)>,
}

/// The rules that share one `self`.
struct Rules {
    shape: Arc<Shape>,
    /// The schema's `type`, which errors show in place of the value.
    type_name: String,
    list: Vec<Rule>,
    has_transition: bool,
}

impl RuleSet {
    /// Compiles the rules of a structural schema, and checks its defaults against them.
    ///
    /// Returns `None` if there are no rules. If it adds to `errors`, the schema must be refused.
    pub fn compile(
        openapi_schema: Cursor,
        allowance: &mut Allowance,
        errors: &mut FieldErrors,
    ) -> Option<Self> {
        compile::compile(openapi_schema, allowance, errors).map(|root| Self { root })
    }

    /// Compiles the rules of a schema that has been accepted. Nothing is priced or checked again.
    pub fn load(openapi_schema: &Value) -> Option<Self> {
        compile::load(openapi_schema).map(|root| Self { root })
    }

    /// Checks what can be said of the rules of a schema that is too broken to compile them for.
    pub fn check_form(openapi_schema: Cursor, errors: &mut FieldErrors) {
        compile::check_forms(openapi_schema, errors);
    }

    /// Runs the rules on `object`, which has been pruned and defaulted. They are skipped if `errors`
    /// already says that a value is missing, too large or of another type than they expect.
    ///
    /// A rule that fails on a value that is unchanged since `old` adds no error. Those failures are
    /// returned instead, to be sent as warnings.
    pub fn validate(
        &self,
        object: &Value,
        old: Option<&Value>,
        errors: &mut FieldErrors,
    ) -> Vec<String> {
        if errors.0.iter().any(|error| BLOCKING.contains(&error.problem)) {
            let detail = "some validation rules were not checked because the object was invalid; \
                          correct the existing errors to complete validation";
            errors.add_with(Problem::Invalid, "<nil>", (), detail);
            return Vec::new();
        }
        let mut validator = Validator::new(Budget::default(), errors);
        validator.validate(&self.root, Cursor::root(object), old.map_or(Past::None, Past::Value));
        validator.warnings()
    }
}
