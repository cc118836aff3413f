//! Checks an `openAPIV3Schema` in stages, each relying on those before it: structure, defaults,
//! then CEL rules. Keywords are checked in any case.

use std::collections::HashMap;

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem, pattern};
use insula_cel::RuleSet;
use serde_json::Value;

use super::{defaults, keywords, structural};
use crate::keyword::{self, PRESERVE_UNKNOWN, RULES};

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

    /// A compiled pattern does not tell its size, so it is charged the first limit that it fits.
    fn measure(&mut self, text: &str) -> Result<(), String> {
        for limit in [32 << 10, 1 << 20, pattern::MOST_BYTES] {
            self.bytes = self.bytes.saturating_add(limit);
            if self.bytes > Self::MOST_BYTES {
                return Err("the patterns of this definition are too large together".into());
            } else if pattern::compile_within(text, limit)?.is_some() {
                return Ok(());
            }
        }
        Err("expression too large".into())
    }
}

pub fn validate(
    schema: Cursor,
    has_status: bool,
    patterns: &mut Patterns,
    errors: &mut FieldErrors,
) {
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
        structural::validate(schema, patterns, &mut found);
        if found.is_empty() {
            defaults::validate(schema, &mut found);
        }
    }
    let is_structural = unreadable.is_none() && found.is_empty();
    keywords::validate(schema, &mut found);
    if is_structural {
        RuleSet::compile(schema, &mut found);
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
