use super::{API_VERSION, ingress};
use crate::common::names;
use crate::common::prelude::*;

pub fn kind() -> Kind {
    builtin(API_VERSION, "IngressClass", "ingressclasses", IngressClass)
        .cluster_scoped()
        .with_generation()
}

struct IngressClass;

impl Rules for IngressClass {
    fn default(&self, class: &mut Value) {
        if let Some(parameters) = class.at_mut("spec.parameters") {
            parameters.set_default("scope", "Cluster");
        }
    }

    fn validate(&self, class: &Value, write: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &class["spec"]);
        errors.all_immutable(class, write, &["spec.controller"]);
        errors.at_most_bytes(spec.at("controller"), 250);
        errors.required_name(spec.at("controller"), names::domain_prefixed_path);
        let Some(parameters) = spec.at("parameters").set() else { return };
        ingress::validate_reference(parameters, errors);
        let (scope, namespace) = (parameters.at("scope"), parameters.at("namespace"));
        errors.one_of(scope, &["Cluster", "Namespace"]);
        let because = format_args!("`parameters.scope` is set to '{}'", scope.text());
        match (scope.text(), namespace.is_set()) {
            ("Namespace", true) => errors.named(namespace, name::label),
            ("Namespace", false) => errors.required(namespace, because),
            ("Cluster", true) => errors.forbidden(namespace, because),
            _ => {}
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::text("Controller", "The controller that serves this class."),
            table::text("Parameters", "The object that configures the controller."),
        ])
    }

    fn cells(&self, class: &Value, now: Timestamp) -> Vec<Value> {
        let part = |field: &str| class.at("spec.parameters")[field].as_str();
        let parameters = match (part("kind"), part("apiGroup"), part("name")) {
            (Some(kind), Some(group), Some(name)) => format!("{kind}.{group}/{name}"),
            (Some(kind), None, Some(name)) => format!("{kind}/{name}"),
            _ => table::NONE.into(),
        };
        row![
            table::name(class),
            class.at("spec.controller").text(),
            parameters,
            age_cell(class, now)
        ]
    }
}
