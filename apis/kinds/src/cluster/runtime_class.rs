use std::collections::HashSet;

use crate::common::prelude::*;
use crate::common::{node_selector, resources};
use crate::pod;

pub fn kind() -> Kind {
    builtin("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", RuntimeClass)
        .cluster_scoped()
        .conduct(|conduct| {
            conduct.creates_on_update = true;
            conduct.requires_version = true;
            conduct.takes_any_finalizer = true;
        })
}

struct RuntimeClass;

impl Rules for RuntimeClass {
    fn validate(&self, class: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(class);
        errors.all_immutable(class, write, &["handler"]);
        errors.named(root.at("handler"), name::label);
        let overhead = Cursor::named("overhead.limits", class.at("overhead.podFixed"));
        for (resource, amount) in overhead.entries() {
            errors.named_as(amount, resource, resources::container_name);
            resources::validate_amount(resource, amount, errors);
        }
        let has_huge_pages = overhead.value.entries().any(|(it, _)| resources::is_huge_pages(it));
        if has_huge_pages && ["cpu", "memory"].iter().all(|it| overhead.value[it].is_null()) {
            errors.forbidden("overhead", "HugePages require cpu or memory");
        }
        meta::validate_labels(root.at("scheduling.nodeSelector"), errors);
        let (tolerations, mut seen) = (root.at("scheduling.tolerations"), HashSet::new());
        // Upstream's path has the field's name twice.
        pod::validation::tolerations(
            tolerations.at("tolerations").holding(tolerations.value),
            errors,
        );
        for toleration in tolerations.items() {
            let identity =
                ["key", "operator", "value", "effect"].map(|it| toleration.at(it).text());
            if !seen.insert(identity) {
                errors.duplicate(toleration);
            }
        }
    }

    fn warnings(&self, class: &Value, _: &Write) -> Vec<String> {
        let labels = class.at("scheduling.nodeSelector").entries();
        let deprecated = labels.filter_map(|(key, _)| node_selector::deprecation(key));
        deprecated.map(|why| format!("scheduling.nodeSelector: {why}")).collect()
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::text("Handler", "The runtime configuration that runs its pods.")])
    }

    fn cells(&self, class: &Value, now: Timestamp) -> Vec<Value> {
        row![table::name(class), class["handler"].text(), age_cell(class, now)]
    }
}
