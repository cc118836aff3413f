//! Deployment.

use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell};
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write};
use serde_json::Value;

use super::{replica_set, rollout, scalable, template};
use crate::common::{Build, builtin, table};
use crate::pod::defaults::fill;
use crate::pod::prepare::restore;
use crate::pod::validation::{forbid, non_negative};
use crate::row;

pub fn kind() -> Kind {
    scalable(builtin("apps/v1", "Deployment", "deployments", Deployment)).short(&["deploy"])
}

struct Deployment;

impl Rules for Deployment {
    fn default(&self, object: &mut Value) {
        template::default(object, template::PATH);
        let spec = object.slot("spec");
        spec.set_default("replicas", 1);
        spec.set_default("revisionHistoryLimit", 10);
        spec.set_default("progressDeadlineSeconds", 600);
        spec.set_default("strategy.type", "RollingUpdate");
        if spec.at("strategy.type") == "RollingUpdate" {
            fill(
                spec.slot("strategy.rollingUpdate"),
                &[("maxUnavailable", "25%"), ("maxSurge", "25%")],
            );
        }
    }

    fn prepare(&self, object: &mut Value, write: &Write) {
        template::prepare(object, template::PATH);
        if let (Some(old), "status") = (write.old, write.subresource) {
            restore(object, old, &["metadata.labels"]);
            object.remove_at("status.terminatingReplicas");
        }
    }

    /// Its controller copies annotations to the ReplicaSets, so they count as well.
    fn advances_generation(&self, new: &Value, old: &Value) -> bool {
        ["spec", "metadata.annotations"].iter().any(|path| new.at(path) != old.at(path))
    }

    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        if let (Some(old), "status") = (write.old, write.subresource) {
            let parts = ["updatedReplicas", "readyReplicas", "availableReplicas"];
            return rollout::validate_status(object, old, &parts, errors);
        }
        let spec = Cursor::named("spec", &object["spec"]);
        replica_set::validate_spec(spec, write.old, errors);
        validate_strategy(spec.at("strategy"), errors);
        non_negative(spec, &["revisionHistoryLimit", "progressDeadlineSeconds"], errors);
        let deadline = spec.at("progressDeadlineSeconds");
        if deadline.int() <= spec.at("minReadySeconds").int() {
            errors.invalid(deadline, "must be greater than minReadySeconds");
        }
    }

    fn warnings(&self, object: &Value, write: &Write) -> Vec<String> {
        template::warnings_with_name(object, template::PATH, write)
    }

    fn reset_fields(&self, subresource: &str) -> &'static [&'static str] {
        if subresource == "status" { &["spec", "metadata.labels"] } else { &["status"] }
    }

    fn columns(&self) -> Vec<Column> {
        template::columns([
            table::text("Ready", "Ready pods, out of those desired."),
            table::text("Up-to-date", "How many pods have the current template."),
            table::text("Available", "How many pods have been ready for long enough."),
        ])
    }

    fn cell_fields(&self) -> &'static [&'static str] {
        template::REPLICATED_CELL_FIELDS
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let [updated, available] = ["status.updatedReplicas", "status.availableReplicas"]
            .map(|path| object.at(path).int());
        let row = row![
            table::name(object),
            rollout::ready_cell(object),
            updated,
            available,
            age_cell(object, now)
        ];
        template::cells(row, &object["spec"])
    }
}

fn validate_strategy(strategy: Cursor, errors: &mut FieldErrors) {
    match strategy.at("type").text() {
        "Recreate" => {
            let detail = "may not be specified when strategy `type` is 'Recreate'";
            forbid(strategy, &["rollingUpdate"], detail, errors);
        }
        "RollingUpdate" => {
            let (unavailable, surge) = (
                strategy.at("rollingUpdate.maxUnavailable"),
                strategy.at("rollingUpdate.maxSurge"),
            );
            rollout::validate_share(unavailable, errors);
            rollout::validate_amount(surge, errors);
            if rollout::amount(unavailable.value) == 0 && rollout::amount(surge.value) == 0 {
                errors.invalid(unavailable, "may not be 0 when `maxSurge` is 0");
            }
        }
        _ => errors.one_of(strategy, &["Recreate", "RollingUpdate"]),
    }
}
