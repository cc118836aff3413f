//! Checks an `openAPIV3Schema` in stages, each relying on those before it: structure, defaults,
//! then CEL rules. Keywords are checked in any case.

use std::collections::HashMap;

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem, pattern};
use insula_cel::{Allowance, RuleSet};
use serde_json::Value;

use super::{defaults, keywords, structural};
use crate::keyword::{self, PRESERVE_UNKNOWN, RULES};

/// What the schemas of all versions of one definition have used of their common limits.
#[derive(Default)]
pub struct Effort {
    patterns: Patterns,
    default_steps: usize,
    rules: Allowance,
}

/// The patterns of one definition, which share a limit on their compiled size.
#[derive(Default)]
pub struct Patterns {
    verdicts: HashMap<String, Result<(), String>>,
    bytes: usize,
}

impl Patterns {
    const MOST_BYTES: usize = 128 << 20;

    pub fn check(&mut self, text: &str) -> Result<(), String> {
        if !self.verdicts.contains_key(text) {
            let verdict = self.measure(text);
            self.verdicts.insert(text.into(), verdict);
        }
        self.verdicts[text].clone()
    }

    fn measure(&mut self, text: &str) -> Result<(), String> {
        let pay = |bytes| {
            self.bytes += bytes;
            let refusal = "the patterns of this definition are too large together";
            (self.bytes <= Self::MOST_BYTES).then_some(()).ok_or(refusal)
        };
        pattern::compile_paying(text, pay)?.map(drop)
    }
}

pub fn validate(schema: Cursor, has_status: bool, effort: &mut Effort, errors: &mut FieldErrors) {
    let before = errors.0.len();
    if has_status {
        validate_root_beside_status(schema, errors);
    }
    if schema.field("nullable").flag() {
        errors.forbidden(schema.field("nullable"), "nullable cannot be true at the root");
    }
    let unreadable = keyword::find(schema.value, &mut unreadable_keyword);
    let mut found = FieldErrors::default();
    if unreadable.is_none() {
        structural::validate(schema, &mut effort.patterns, &mut found);
        if found.is_empty() {
            defaults::validate(schema, &mut effort.default_steps, &mut found);
        }
    }
    let is_structural = unreadable.is_none() && found.is_empty();
    keywords::validate(schema, &mut found);
    if is_structural {
        RuleSet::compile(schema, &mut effort.rules, &mut found);
    } else {
        RuleSet::check_form(schema, &mut found);
    }
    errors.append(found);
    if let Some(keyword) = unreadable.filter(|_| errors.0.len() == before) {
        let detail = format_args!("OpenAPIV3Schema '{keyword}' is not supported");
        errors.add_with(Problem::Invalid, schema, "", detail);
    }
}

/// A keyword that keeps a schema from being read as a structural one at all.
fn unreadable_keyword(schema: &Value) -> Option<&'static str> {
    let unsupported = ["id", "$schema", "$ref", "patternProperties", "dependencies", "definitions"];
    let is_given = |keyword: &&str| schema[keyword].count() + schema[keyword].text().len() > 0;
    (unsupported.into_iter().find(is_given))
        .map(|keyword| if keyword == "$schema" { "schema" } else { keyword })
        .or(schema.get("additionalItems").map(|_| "additionalItems"))
        .or((!schema["items"].items().is_empty()).then_some("items"))
        .or((schema[PRESERVE_UNKNOWN] == false).then_some(PRESERVE_UNKNOWN))
}

/// A write to `status` is checked against that property alone, so the root may not say anything
/// about it in another way.
fn validate_root_beside_status(root: Cursor, errors: &mut FieldErrors) {
    const ALLOWED: &str = "Description Type Format Title Maximum ExclusiveMaximum Minimum \
        ExclusiveMinimum MaxLength MinLength Pattern MaxItems MinItems UniqueItems MultipleOf \
        Required Items Properties ExternalDocs Example XPreserveUnknownFields XValidations";
    const WHERE: &str = "at the root of the schema if the status subresource is enabled";
    let is_allowed = |keyword: &str| {
        matches!(keyword, PRESERVE_UNKNOWN | RULES)
            || ALLOWED.split(' ').any(|allowed| allowed.eq_ignore_ascii_case(keyword))
    };
    let kind = root.field("type");
    if !matches!(kind.text(), "" | "object") {
        errors.invalid(kind, format_args!("only \"object\" is allowed as the type {WHERE}"));
    } else if let Some((keyword, _)) =
        root.value.entries().find(|(keyword, _)| !is_allowed(keyword))
    {
        let detail = format_args!("only [{ALLOWED}] fields are allowed {WHERE}");
        errors.add_with(Problem::Invalid, root, keyword, detail);
    }
}
