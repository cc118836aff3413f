use std::collections::HashSet;

use insula_apis::kind::group_version;
use insula_cel::policy::{Compiler, Purpose, is_identifier};
use insula_kinds::common::prelude::*;

use super::matching::{self, report};

/// Upstream has no such limit. Each expression is compiled against every variable.
const MOST_VARIABLES: usize = 500;
const MOST_ANNOTATIONS: usize = 20;
const LONGEST_ANNOTATION_SOURCE: usize = 5 << 10;

pub struct Policy;

impl Rules for Policy {
    fn default(&self, policy: &mut Value) {
        policy.set_default("spec.failurePolicy", "Fail");
        policy.at_mut("spec.matchConstraints").map(matching::default);
    }

    fn prepare(&self, policy: &mut Value, write: &Write) {
        if write.subresource == "status" {
            keep_metadata(policy, write);
        }
    }

    fn reset_fields(&self, subresource: &str) -> &'static [&'static str] {
        if subresource == "status" { &["metadata", "spec"] } else { &["status"] }
    }

    fn validate(&self, policy: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(policy);
        match write.subresource {
            "status" => validate_status(root.at("status"), errors),
            _ => validate_spec(root.at("spec"), table::name(policy), errors),
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::integer("Validations", "How many validations it has."),
            table::text("ParamKind", "The kind of its parameters."),
        ])
    }

    fn cells(&self, policy: &Value, now: Timestamp) -> Vec<Value> {
        let params = match policy.at("spec.paramKind") {
            Value::Null => table::UNSET.into(),
            params => format!("{}/{}", params["apiVersion"].text(), params["kind"].text()),
        };
        let count = policy.at("spec.validations").count();
        row![table::name(policy), count, params, age_cell(policy, now)]
    }
}

fn validate_spec(spec: Cursor, name: &str, errors: &mut FieldErrors) {
    errors.one_of(spec.at("failurePolicy"), &["Fail", "Ignore"]);
    if let Some(params) = spec.at("paramKind").set() {
        validate_param_kind(params, errors);
    }
    match spec.at("matchConstraints").set() {
        None => errors.required(spec.at("matchConstraints"), ""),
        Some(constraints) => {
            matching::validate(constraints, errors);
            if constraints.at("resourceRules").count() == 0 {
                errors.required(constraints.at("resourceRules"), "");
            }
        }
    }
    let compiler = &mut Compiler::new(spec.at("paramKind").is_set());
    matching::validate_conditions(spec.at("matchConditions"), compiler, errors);
    if errors.at_most_items(spec.at("variables"), MOST_VARIABLES) {
        spec.at("variables").items().for_each(|it| validate_variable(it, compiler, errors));
    }
    let (validations, annotations) = (spec.at("validations"), spec.at("auditAnnotations"));
    if validations.count() + annotations.count() == 0 {
        for list in [validations, annotations] {
            errors.required(list, "validations or auditAnnotations must contain at least one item");
        }
    }
    validations.items().for_each(|it| validate_validation(it, compiler, errors));
    validate_annotations(annotations, name, compiler, errors);
}

fn validate_param_kind(params: Cursor, errors: &mut FieldErrors) {
    let (api_version, kind) = (params.at("apiVersion"), params.at("kind"));
    let (group, version) = group_version(api_version.text());
    if version.contains('/') {
        let detail = format_args!("unexpected GroupVersion string: {}", api_version.text());
        errors.invalid(api_version, detail);
    } else if errors.has_text(api_version) {
        let joined = |complaints: Vec<String>| {
            Vec::from_iter(complaints.into_iter().reduce(|a, b| a + "," + &b))
        };
        if !group.is_empty() {
            errors.named_as(api_version, group, |it| joined(name::subdomain(it)));
        }
        match version {
            "" => errors.invalid(api_version, "version must be specified"),
            _ => errors.named_as(api_version, version, |it| joined(name::rfc1035_label(it))),
        }
    }
    let complaints = name::rfc1035_label(&kind.text().to_lowercase()).join(",");
    if errors.has_text(kind) && !complaints.is_empty() {
        let rule = "may have mixed case, but should otherwise match";
        errors.invalid(kind, format_args!("{rule}: {complaints}"));
    }
}

/// The text of a field that must not be blank.
fn specified<'v>(holder: Cursor<'v, '_>, field: &str, errors: &mut FieldErrors) -> Option<&'v str> {
    let text = Some(holder.at(field).text()).filter(|text| !text.trim().is_empty());
    if text.is_none() {
        errors.required(holder.at(field), format_args!("{field} is not specified"));
    }
    text
}

fn validate_variable(variable: Cursor, compiler: &mut Compiler, errors: &mut FieldErrors) {
    let name = variable.at("name");
    if specified(variable, "name", errors).is_some_and(|name| !is_identifier(name)) {
        errors.invalid(name, "must be a valid CEL identifier");
    }
    if let Some(source) = specified(variable, "expression", errors) {
        report(variable.at("expression"), compiler.define(name.text(), source), errors);
    }
}

fn validate_validation(validation: Cursor, compiler: &mut Compiler, errors: &mut FieldErrors) {
    if let Some(source) = specified(validation, "expression", errors) {
        report(validation.at("expression"), &compiler.compile(source, Purpose::Validation), errors);
    }
    let (computed, fixed) = (validation.at("messageExpression"), validation.at("message"));
    if !computed.text().trim().is_empty() {
        report(computed, &compiler.compile(computed.text(), Purpose::Message), errors);
    }
    for field in [computed, fixed] {
        if !field.text().is_empty() && field.text().trim().is_empty() {
            errors.invalid(field, "must be non-empty if specified");
        }
    }
    if fixed.text().trim().contains(['\n', '\r']) {
        errors.invalid(fixed, "must not contain line breaks");
    }
    let reasons = ["Forbidden", "Invalid", "RequestEntityTooLarge"];
    errors.one_of_if_set(validation.at("reason"), &reasons);
}

fn validate_annotations(
    list: Cursor,
    policy: &str,
    compiler: &mut Compiler,
    errors: &mut FieldErrors,
) {
    if list.count() > MOST_ANNOTATIONS {
        errors.invalid(
            list,
            format_args!("must not have more than {MOST_ANNOTATIONS} auditAnnotations"),
        );
    }
    let mut keys = HashSet::new();
    for annotation in list.items() {
        let (key, value) = (annotation.at("key"), annotation.at("valueExpression"));
        match policy {
            "" => errors.invalid(key, "requires metadata.name be non-empty"),
            _ => errors.named_as(key, &format!("{policy}/{}", key.text()), name::qualified),
        }
        match specified(annotation, "valueExpression", errors) {
            Some(source) if source.trim().len() > LONGEST_ANNOTATION_SOURCE => {
                let most = LONGEST_ANNOTATION_SOURCE;
                errors.required(value, format_args!("must not exceed {most} bytes in length"));
            }
            Some(source) => {
                report(value, &compiler.compile(source, Purpose::AuditAnnotation), errors)
            }
            None => {}
        }
        errors.unique(key, &mut keys);
    }
}

fn validate_status(status: Cursor, errors: &mut FieldErrors) {
    for warning in status.at("typeChecking.expressionWarnings").items() {
        errors.has_text(warning.at("warning"));
        errors.has_text(warning.at("fieldRef"));
    }
    errors.conditions(status.at("conditions"));
}
