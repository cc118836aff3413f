//! Rules, selectors and match conditions, which webhooks and policies have alike.

use std::collections::HashSet;

use insula_cel::policy::{Compiler, Expression, Purpose};
use insula_kinds::common::prelude::*;

const MOST_CONDITIONS: usize = 64;
const SELECTORS: [&str; 2] = ["namespaceSelector", "objectSelector"];
const RULE_LISTS: [&str; 3] = ["rules", "resourceRules", "excludeResourceRules"];

/// Takes a webhook or a `MatchResources`.
pub fn default(holder: &mut Value) {
    holder.set_default("matchPolicy", "Equivalent");
    SELECTORS.into_iter().for_each(|field| holder.set_default(field, json!({})));
    for list in RULE_LISTS {
        holder.items_mut(list).iter_mut().for_each(|rule| rule.set_default("scope", "*"));
    }
}

/// Takes a webhook or a `MatchResources`.
pub fn validate(holder: Cursor, errors: &mut FieldErrors) {
    errors.one_of(holder.at("matchPolicy"), &["Equivalent", "Exact"]);
    SELECTORS.into_iter().for_each(|field| meta::validate_selector(holder.at(field), errors));
    for list in RULE_LISTS {
        holder.at(list).items().for_each(|rule| validate_rule(rule, errors));
    }
}

fn validate_rule(rule: Cursor, errors: &mut FieldErrors) {
    let mut names = HashSet::new();
    for name in rule.at("resourceNames").items() {
        errors.named(name, name::path_segment);
        errors.unique(name, &mut names);
    }
    let (operations, versions) = (rule.at("operations"), rule.at("apiVersions"));
    validate_choices(operations, "operations", errors);
    for operation in operations.items() {
        errors.one_of(operation, &["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]);
    }
    validate_choices(rule.at("apiGroups"), "API groups", errors);
    validate_choices(versions, "API versions", errors);
    for version in versions.items() {
        errors.has_text(version);
    }
    validate_resources(rule.at("resources"), errors);
    errors.one_of(rule.at("scope"), &["*", "Cluster", "Namespaced"]);
}

fn validate_choices(list: Cursor, what: &str, errors: &mut FieldErrors) {
    if list.count() == 0 {
        errors.required(list, "");
    } else if list.count() > 1 && list.value.texts().any(|it| it == "*") {
        errors.invalid(list, format_args!("if '*' is present, must not specify other {what}"));
    }
}

fn validate_resources(list: Cursor, errors: &mut FieldErrors) {
    if list.count() == 0 {
        errors.required(list, "");
    }
    let mut earlier = HashSet::new();
    for item in list.items() {
        errors.has_text(item);
        let Some((resource, subresource)) = item.text().split_once('/') else { continue };
        for wider in [format!("{resource}/*"), format!("*/{subresource}")] {
            if earlier.contains(&*wider) {
                let detail =
                    format_args!("if '{wider}' is present, must not specify {}", item.text());
                errors.invalid(item, detail);
            }
        }
        earlier.insert(item.text());
    }
    if list.count() > 1 && earlier.contains("*/*") {
        errors.invalid(list, "if '*/*' is present, must not specify other resources");
    }
    // Upstream looks only at the last of them.
    let plain: Vec<_> =
        list.value.texts().filter(|it| !it.is_empty() && !it.contains('/')).collect();
    if plain.contains(&"*") && plain.last() != Some(&"*") {
        let detail = "if '*' is present, must not specify other resources without subresources";
        errors.invalid(list, detail);
    }
}

pub fn validate_conditions(list: Cursor, compiler: &mut Compiler, errors: &mut FieldErrors) {
    errors.at_most_items(list, MOST_CONDITIONS);
    let mut names = HashSet::new();
    for condition in list.items() {
        let (source, name) = (condition.at("expression"), condition.at("name"));
        match source.text().trim() {
            "" => errors.required(source, ""),
            text => report(source, &compiler.compile(text, Purpose::MatchCondition), errors),
        }
        if errors.has_text(name) {
            errors.named(name, name::qualified);
            errors.unique(name, &mut names);
        }
    }
}

/// Blames the field if its expression did not compile.
pub fn report(field: Cursor, expression: &Expression, errors: &mut FieldErrors) {
    if let Some(why) = expression.error() {
        errors.invalid_as(field, &*expression.source, why);
    }
}
