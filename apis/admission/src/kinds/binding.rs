use std::collections::HashSet;

use insula_kinds::common::prelude::*;

use super::matching;

pub struct Binding;

impl Rules for Binding {
    fn default(&self, binding: &mut Value) {
        binding.at_mut("spec.matchResources").map(matching::default);
    }

    fn validate(&self, binding: &Value, _: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &binding["spec"]);
        errors.required_name(spec.at("policyName"), name::subdomain);
        if let Some(params) = spec.at("paramRef").set() {
            validate_params(params, errors);
        }
        if let Some(resources) = spec.at("matchResources").set() {
            matching::validate(resources, errors);
        }
        validate_actions(spec.at("validationActions"), errors);
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::text("PolicyName", "The policy that it puts into force."),
            table::text("ParamRef", "The parameters that it gives the policy."),
        ])
    }

    fn cells(&self, binding: &Value, now: Timestamp) -> Vec<Value> {
        let params = binding.at("spec.paramRef");
        let shown = match (params["name"].text(), &params["selector"]) {
            ("", Value::Null) => table::UNSET.into(),
            ("", selector) => as_go_prints(selector),
            (name, _) => format!("{}/{name}", table::or(params["namespace"].text(), "*")),
        };
        let policy = binding.at("spec.policyName").text();
        row![table::name(binding), policy, shown, age_cell(binding, now)]
    }
}

fn as_go_prints(selector: &Value) -> String {
    let label = |(key, value): (&str, &Value)| format!("{key}: {},", value.text());
    let requirement = |it: &Value| {
        let (key, operator) = (it["key"].text(), it["operator"].text());
        let values = it["values"].texts().collect::<Vec<_>>().join(" ");
        format!("LabelSelectorRequirement{{Key:{key},Operator:{operator},Values:[{values}],}},")
    };
    format!(
        "&LabelSelector{{MatchLabels:map[string]string{{{}}},\
         MatchExpressions:[]LabelSelectorRequirement{{{}}},}}",
        selector["matchLabels"].entries().map(label).collect::<String>(),
        selector["matchExpressions"].items().iter().map(requirement).collect::<String>(),
    )
}

fn validate_params(params: Cursor, errors: &mut FieldErrors) {
    let (name, selector) = (params.at("name"), params.at("selector"));
    errors.named_if_any(name, name::path_segment);
    meta::validate_selector(selector, errors);
    match (!name.text().is_empty(), selector.is_set()) {
        (true, true) => {
            for field in [name, selector] {
                errors.forbidden(field, "name and selector are mutually exclusive");
            }
        }
        (false, false) => errors.required(params, "one of name or selector must be specified"),
        _ => {}
    }
    errors.required_one_of(params.at("parameterNotFoundAction"), &["Deny", "Allow"]);
}

fn validate_actions(actions: Cursor, errors: &mut FieldErrors) {
    let mut seen = HashSet::new();
    for action in actions.items() {
        errors.one_of(action, &["Audit", "Deny", "Warn"]);
        errors.unique(action, &mut seen);
    }
    if seen.contains("Deny") && seen.contains("Warn") {
        let why = "repeating the same validation failure information in the API response and \
            headers serves no purpose";
        errors.invalid(actions, format_args!("must not contain both Deny and Warn ({why})"));
    } else if seen.is_empty() {
        errors.required(actions, "at least one validation action is required");
    }
}
