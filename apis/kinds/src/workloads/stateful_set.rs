//! StatefulSet.

use std::collections::BTreeSet;

use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell};
use insula_apis::name::{self, NameRule};
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write};
use serde_json::{Value, json};

use super::{rollout, scalable, template};
use crate::common::{Build, Checks, builtin, claim, table};
use crate::pod::defaults::fill;
use crate::pod::validation::{self, non_negative, present};
use crate::row;

const RETENTION: [&str; 2] = [
    "persistentVolumeClaimRetentionPolicy.whenDeleted",
    "persistentVolumeClaimRetentionPolicy.whenScaled",
];
const IMMUTABLE: [&str; 4] =
    ["podManagementPolicy", "selector", "serviceName", "volumeClaimTemplates"];

pub fn kind() -> Kind {
    let kind = scalable(builtin("apps/v1", "StatefulSet", "statefulsets", StatefulSet));
    kind.short(&["sts"]).conduct(|conduct| conduct.name_rule = NameRule::Label)
}

struct StatefulSet;

impl Rules for StatefulSet {
    fn default(&self, object: &mut Value) {
        template::default(object, template::PATH);
        let spec = object.slot("spec");
        spec.set_default("podManagementPolicy", "OrderedReady");
        spec.set_default("replicas", 1);
        spec.set_default("revisionHistoryLimit", 10);
        fill(spec, &RETENTION.map(|path| (path, "Retain")));
        let strategy = spec.slot("updateStrategy");
        // A strategy that states its type gets a partition only if it has the field to hold one.
        if strategy["type"].is_null() || !strategy["rollingUpdate"].is_null() {
            strategy.set_default("type", "RollingUpdate");
            strategy.set_default("rollingUpdate.partition", 0);
        }
        for claim in spec.items_mut("volumeClaimTemplates") {
            claim.set("apiVersion", "v1");
            claim.set("kind", "PersistentVolumeClaim");
            claim.set_default("status.phase", "Pending");
            claim::default_spec(claim.slot("spec"));
        }
    }

    fn prepare(&self, object: &mut Value, _: &Write) {
        template::prepare(object, template::PATH);
        object.remove_at("spec.updateStrategy.rollingUpdate.maxUnavailable");
    }

    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &object["spec"]);
        match (write.old, write.subresource) {
            (Some(old), "status") => {
                let parts =
                    ["readyReplicas", "currentReplicas", "updatedReplicas", "availableReplicas"];
                return rollout::validate_status(object, old, &parts, errors);
            }
            (Some(old), _) => {
                if IMMUTABLE.iter().any(|field| spec.value[field] != old["spec"][field]) {
                    let detail = "updates to statefulset spec for fields other than 'replicas', \
                        'ordinals', 'template', 'updateStrategy', 'revisionHistoryLimit', \
                        'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden";
                    errors.forbidden(spec, detail);
                }
            }
            (None, _) => {
                errors.named_if_any(spec.at("serviceName"), name::label);
                for claim in spec.at("volumeClaimTemplates").items() {
                    claim::validate_spec(claim.at("spec"), errors);
                }
            }
        }
        validate_policies(spec, errors);
        non_negative(spec, &["replicas", "minReadySeconds", "ordinals.start"], errors);
        if template::validate_selector(spec, "statefulset", errors) {
            validation::template(spec.at("template").holding(&as_run(spec.value)), errors);
        }
        template::require_lasting(spec.at("template"), "StatefulSet", errors);
    }

    fn warnings(&self, object: &Value, write: &Write) -> Vec<String> {
        let mut found = template::warnings(object, template::PATH, write);
        if write.subresource == "status" {
            return found;
        }
        let spec = Cursor::named("spec", &object["spec"]);
        for claim in spec.at("volumeClaimTemplates").items() {
            found.extend(claim::spec_warnings(claim.holding(&claim.value["spec"])));
        }
        if spec.at("revisionHistoryLimit").int() < 0 {
            let advice =
                "a negative value retains all historical revisions; a value >= 0 is recommended";
            found.push(format!("spec.revisionHistoryLimit: {advice}"));
        }
        found
    }

    fn columns(&self) -> Vec<Column> {
        let mut columns =
            table::between([table::text("Ready", "Ready pods, out of those desired.")]);
        columns.extend(template::container_columns().map(Column::wide));
        columns
    }

    fn cell_fields(&self) -> &'static [&'static str] {
        template::REPLICATED_CELL_FIELDS
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let [containers, images] = template::container_cells(object.at(template::PATH));
        row![
            table::name(object),
            rollout::ready_cell(object),
            age_cell(object, now),
            containers,
            images
        ]
    }
}

fn validate_policies(spec: Cursor, errors: &mut FieldErrors) {
    let (management, strategy) = (spec.at("podManagementPolicy"), spec.at("updateStrategy"));
    if !matches!(management.text(), "OrderedReady" | "Parallel") {
        errors.invalid(management, "must be 'OrderedReady' or 'Parallel'");
    }
    let update = strategy.at("rollingUpdate");
    match strategy.at("type").text() {
        "OnDelete" if update.is_set() => {
            errors.invalid(update, "only allowed for updateStrategy 'RollingUpdate'")
        }
        "OnDelete" | "RollingUpdate" => errors.non_negative(update.at("partition")),
        _ => errors.invalid(strategy, "must be 'RollingUpdate' or 'OnDelete'"),
    }
    present(&spec, &RETENTION).for_each(|policy| errors.one_of(policy, &["Retain", "Delete"]));
}

/// The template as the controller will use it: with a volume for each claim, and its own host name.
fn as_run(spec: &Value) -> Value {
    let mut template = spec["template"].clone();
    template.remove_at("spec.hostname");
    template.remove_at("spec.subdomain");
    let claims: BTreeSet<_> =
        spec["volumeClaimTemplates"].items().iter().map(table::name).collect();
    let volumes = template.slot("spec.volumes").make_list();
    volumes.retain(|volume| !claims.contains(volume["name"].text()));
    let claimed = |name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
    volumes.splice(..0, claims.into_iter().map(claimed));
    template
}
