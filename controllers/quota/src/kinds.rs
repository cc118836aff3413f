//! The WorkspaceQuota and UsageReview kinds.

use insula_apis::json::Json;
use insula_apis::name::NameRule;
use insula_apis::quantity::Quantity;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write};
use insula_kinds::common::resources;
use insula_native::Definition;
use insula_native::schema::{fields, list, quantities, requiring, text};
use serde_json::{Value, json};

use crate::measure::Measure;

const KEYS: &str = "A ResourceQuota's keys, and also objects (of every kind) and storage.bytes \
    (the size of their JSON).";

pub fn kinds() -> [Kind; 2] {
    [usage_review(), workspace_quota()]
}

fn usage_review() -> Kind {
    let quota = json!({
        "kind": text("ResourceQuota, WorkspaceQuota, LogicalCluster or Server."),
        "name": text("The name of the object, annotation or flag that sets the limits."),
        "workspace": text("The path of the workspace that it covers."),
        "namespace": text("The namespace, if it covers only one."),
        "hard": quantities("The limits."),
        "used": quantities("What everything that it covers uses."),
    });
    let quotas = list("The limits, nearest first.", fields("One source of limits.", quota));
    let description = "Asks for every limit that binds this workspace, its ancestors' included.";
    Definition::new("UsageReview", "usagereviews", description)
        .cluster_scoped()
        .status(json!({"quotas": quotas}))
        .review()
}

fn workspace_quota() -> Kind {
    let description = "Limits a child workspace together with everything below it.";
    let spec = json!({
        "workspace": text("The name of the child, which need not exist yet."),
        "hard": quantities(&format!("The limits. {KEYS}")),
    });
    Definition::new("WorkspaceQuota", "workspacequotas", description)
        .cluster_scoped()
        .short(&["wsquota"])
        .spec(requiring(&["workspace"], fields("Which workspace may use how much.", spec)))
        .status(json!({
            "hard": quantities("The limits in force."),
            "used": quantities("What the workspace and those below it use."),
        }))
        .column("Workspace", "string", ".spec.workspace")
        .column("Used", "string", ".status.used")
        .column("Hard", "string", ".spec.hard")
        .stored(WorkspaceQuota)
}

struct WorkspaceQuota;

impl Rules for WorkspaceQuota {
    fn default(&self, quota: &mut Value) {
        insula_native::canonicalize(quota, "spec.hard");
    }

    fn validate(&self, quota: &Value, _: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &quota["spec"]);
        let child = spec.at("workspace");
        errors.invalid_each(child, NameRule::Label.check(child.text()));
        for (key, amount) in spec.at("hard").entries() {
            if let Err(why) = amount.value.text().parse::<Quantity>() {
                errors.invalid(amount, why);
            }
            errors.invalid_each(amount, insula_apis::name::qualified(key));
            resources::validate_amount(key, amount, errors);
            if Measure::in_subtree(key).is_none() {
                errors.invalid(amount, format_args!("{key} cannot be limited. {KEYS}"));
            }
        }
    }
}
