use std::collections::HashSet;

use insula_apis::webhook::{validate_client, validate_review_versions};
use insula_cel::policy::Compiler;
use insula_kinds::common::prelude::*;

use super::matching;

pub struct Configuration {
    pub is_mutating: bool,
}

impl Rules for Configuration {
    fn default(&self, configuration: &mut Value) {
        for hook in configuration.items_mut("webhooks") {
            matching::default(hook);
            hook.set_default("failurePolicy", "Fail");
            hook.set_default("timeoutSeconds", 10);
            if self.is_mutating {
                hook.set_default("reinvocationPolicy", "Never");
            }
            if let Some(service) = hook.at_mut("clientConfig.service") {
                service.set_default("port", 443);
            }
        }
    }

    fn advances_generation(&self, new: &Value, old: &Value) -> bool {
        new["webhooks"] != old["webhooks"]
    }

    fn validate(&self, configuration: &Value, _: &Write, errors: &mut FieldErrors) {
        let (mut compiler, mut names) = (Compiler::new(false), HashSet::new());
        for hook in Cursor::named("webhooks", &configuration["webhooks"]).items() {
            validate_hook(hook, &mut compiler, errors);
            if !hook.at("name").text().is_empty() {
                errors.unique(hook.at("name"), &mut names);
            }
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::integer("Webhooks", "How many webhooks it has.")])
    }

    fn cells(&self, configuration: &Value, now: Timestamp) -> Vec<Value> {
        let count = configuration["webhooks"].count();
        row![table::name(configuration), count, age_cell(configuration, now)]
    }
}

fn validate_hook(hook: Cursor, compiler: &mut Compiler, errors: &mut FieldErrors) {
    errors.required_name(hook.at("name"), |text| match name::subdomain(text) {
        complaints if !complaints.is_empty() => vec![complaints.join(",")],
        _ if text.split('.').count() < 3 => {
            vec!["should be a domain with at least three segments separated by dots".into()]
        }
        _ => Vec::new(),
    });
    matching::validate(hook, errors);
    errors.one_of(hook.at("failurePolicy"), &["Fail", "Ignore"]);
    // Neither of these forbids a dry run, so every stored webhook may be asked in one.
    match hook.at("sideEffects").set() {
        Some(effects) => errors.one_of(effects, &["None", "NoneOnDryRun"]),
        None => errors.required(hook.at("sideEffects"), "must specify one of None, NoneOnDryRun"),
    }
    let timeout = hook.at("timeoutSeconds");
    if !(1..=30).contains(&timeout.int()) {
        errors.invalid(timeout, "the timeout value must be between 1 and 30 seconds");
    }
    errors.one_of_if_set(hook.at("reinvocationPolicy"), &["IfNeeded", "Never"]);
    validate_client(hook.at("clientConfig"), errors);
    matching::validate_conditions(hook.at("matchConditions"), compiler, errors);
    let versions = hook.at("admissionReviewVersions");
    validate_review_versions(versions, "must specify one of v1, v1beta1", errors);
}
