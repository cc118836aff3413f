//! DaemonSet.

use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell};
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write};
use serde_json::Value;

use super::{controlled, rollout, template};
use crate::common::{Build, builtin, table};
use crate::pod::validation::non_negative;
use crate::row;

/// Counts the changes of the template, which its controller labels pods with.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";
const COUNTS: [(&str, &str, &str); 5] = [
    ("Desired", "desiredNumberScheduled", "How many nodes should run the pod."),
    ("Current", "currentNumberScheduled", "How many of them do."),
    ("Ready", "numberReady", "How many have a ready pod."),
    ("Up-to-date", "updatedNumberScheduled", "How many have the current template."),
    ("Available", "numberAvailable", "How many have had a ready pod for long enough."),
];

pub fn kind() -> Kind {
    controlled(builtin("apps/v1", "DaemonSet", "daemonsets", DaemonSet)).short(&["ds"])
}

struct DaemonSet;

fn template_generation(object: &Value) -> i64 {
    object.at("metadata.annotations")[TEMPLATE_GENERATION].text().parse().unwrap_or(0)
}

fn set_template_generation(object: &mut Value, generation: i64) {
    let annotations = object.slot("metadata.annotations").make_object();
    annotations.insert(TEMPLATE_GENERATION.into(), generation.to_string().into());
}

impl Rules for DaemonSet {
    fn default(&self, object: &mut Value) {
        template::default(object, template::PATH);
        // Present from the start, so that the writer comes to own it as it does upstream.
        set_template_generation(object, template_generation(object));
        object.set_default("spec.revisionHistoryLimit", 10);
        let strategy = object.slot("spec.updateStrategy");
        strategy.set_default("type", "RollingUpdate");
        if strategy["type"] == "RollingUpdate" {
            strategy.set_default("rollingUpdate.maxUnavailable", 1);
            strategy.set_default("rollingUpdate.maxSurge", 0);
        }
    }

    fn prepare(&self, object: &mut Value, write: &Write) {
        template::prepare(object, template::PATH);
        let generation = write.old.map_or(template_generation(object).max(1), |old| {
            let changed = old.at(template::PATH) != object.at(template::PATH);
            template_generation(old).saturating_add(changed.into())
        });
        set_template_generation(object, generation);
    }

    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &object["spec"]);
        match (write.old, write.subresource) {
            (Some(old), "status") => return rollout::validate_status(object, old, &[], errors),
            (Some(old), _) => errors.immutable(spec.at("selector"), old.at("spec.selector")),
            (None, _) => {}
        }
        template::match_selector(spec, errors);
        template::refuse_empty_selector(spec.at("selector"), "daemonset", errors);
        template::validate_lasting(spec.at("template"), "DaemonSet", errors);
        non_negative(spec, &["minReadySeconds", "revisionHistoryLimit"], errors);
        let strategy = spec.at("updateStrategy");
        match strategy.at("type").text() {
            "OnDelete" => {}
            "RollingUpdate" => validate_rolling_update(strategy.at("rollingUpdate"), errors),
            _ => errors.one_of(strategy, &["RollingUpdate", "OnDelete"]),
        }
    }

    fn warnings(&self, object: &Value, write: &Write) -> Vec<String> {
        if write.old.is_some_and(|old| template_generation(old) == template_generation(object)) {
            return Vec::new();
        }
        template::warnings(object, template::PATH, write)
    }

    fn columns(&self) -> Vec<Column> {
        let counts =
            COUNTS.into_iter().map(|(name, _, description)| table::integer(name, description));
        template::columns(counts.chain([table::text("Node Selector", "The labels of its nodes.")]))
    }

    fn cell_fields(&self) -> &'static [&'static str] {
        &[
            "metadata.creationTimestamp",
            "metadata.name",
            "spec.selector",
            "spec.template.spec.containers.image",
            "spec.template.spec.containers.name",
            "spec.template.spec.nodeSelector",
            "status",
        ]
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let mut row = row![table::name(object)];
        row.extend(COUNTS.map(|(_, field, _)| object["status"][field].int().into()));
        row.extend(row![
            table::labels(object.at("spec.template.spec.nodeSelector")),
            age_cell(object, now)
        ]);
        template::cells(row, &object["spec"])
    }
}

fn validate_rolling_update(update: Cursor, errors: &mut FieldErrors) {
    let (unavailable, surge) = (update.at("maxUnavailable"), update.at("maxSurge"));
    rollout::validate_share(unavailable, errors);
    rollout::validate_share(surge, errors);
    match (rollout::amount(unavailable.value), rollout::amount(surge.value)) {
        (0, 0) => errors.required(unavailable, "cannot be 0 when maxSurge is 0"),
        (0, _) | (_, 0) => {}
        _ => errors.invalid(surge, "may not be set when maxUnavailable is non-zero"),
    }
}
