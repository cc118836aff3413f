//! ReplicaSet, and ReplicationController, which selects by a plain map of labels.

use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell};
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write};
use serde_json::Value;

use super::{rollout, scalable, template};
use crate::common::{Build, builtin, table};
use crate::pod::validation::non_negative;
use crate::row;

pub fn kind() -> Kind {
    let kind = builtin("apps/v1", "ReplicaSet", "replicasets", Replicas::Set);
    scalable(kind).short(&["rs"])
}

pub fn replication_controller() -> Kind {
    let kind =
        builtin("v1", "ReplicationController", "replicationcontrollers", Replicas::Controller);
    let kind = scalable(kind).short(&["rc"]).selectable(&["status.replicas"]);
    kind.conduct(|conduct| conduct.orphans_by_default = true)
}

#[derive(PartialEq)]
enum Replicas {
    Set,
    Controller,
}

/// What a Deployment's `spec` shares with a ReplicaSet's.
pub fn validate_spec(spec: Cursor, old: Option<&Value>, errors: &mut FieldErrors) {
    non_negative(spec, &["replicas", "minReadySeconds"], errors);
    if template::validate_selector(spec, "deployment", errors) {
        template::validate_lasting(spec.at("template"), "ReplicaSet", errors);
    }
    if let Some(old) = old {
        errors.immutable(spec.at("selector"), old.at("spec.selector"));
    }
}

fn validate_controller(spec: Cursor, errors: &mut FieldErrors) {
    non_negative(spec, &["replicas", "minReadySeconds"], errors);
    let (selector, labels) = (spec.at("selector"), spec.at("template.metadata.labels"));
    if selector.count() == 0 {
        errors.required(selector, "");
    }
    let Some(pod) = spec.at("template").set() else {
        return errors.required(spec.at("template"), "");
    };
    if selector.value.entries().any(|(key, value)| labels.value[key] != *value) {
        template::refuse_labels(labels, errors);
    }
    template::validate_lasting(pod, "ReplicationController", errors);
}

impl Rules for Replicas {
    fn default(&self, object: &mut Value) {
        object.set_default("spec.replicas", 1);
        template::default(object, template::PATH);
        if *self == Self::Controller {
            template::inherit_labels(object, "spec.selector");
            template::inherit_labels(object, "metadata.labels");
        }
    }

    fn prepare(&self, object: &mut Value, _: &Write) {
        template::prepare(object, template::PATH);
        object.remove_at("status.terminatingReplicas");
    }

    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &object["spec"]);
        match (write.old, write.subresource, self) {
            (Some(old), "status", _) => {
                let parts = ["fullyLabeledReplicas", "readyReplicas", "availableReplicas"];
                rollout::validate_status(object, old, &parts, errors);
            }
            (old, _, Self::Set) => validate_spec(spec, old, errors),
            (_, _, Self::Controller) => validate_controller(spec, errors),
        }
    }

    fn warnings(&self, object: &Value, write: &Write) -> Vec<String> {
        template::warnings_with_name(object, template::PATH, write)
    }

    fn columns(&self) -> Vec<Column> {
        template::columns([
            table::integer("Desired", "How many pods there should be."),
            table::integer("Current", "How many pods there are."),
            table::integer("Ready", "How many of them are ready."),
        ])
    }

    fn cell_fields(&self) -> &'static [&'static str] {
        template::REPLICATED_CELL_FIELDS
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let [desired, current, ready] =
            ["spec.replicas", "status.replicas", "status.readyReplicas"]
                .map(|it| object.at(it).int());
        let [containers, images] = template::container_cells(object.at(template::PATH));
        let selector = match self {
            Self::Set => table::selector(object.at("spec.selector")),
            Self::Controller => table::labels(object.at("spec.selector")),
        };
        row![
            table::name(object),
            desired,
            current,
            ready,
            age_cell(object, now),
            containers,
            images,
            selector
        ]
    }
}
