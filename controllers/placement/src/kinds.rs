//! The SyncTarget and Placement kinds: their schemas and their rules.

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write, name, time};
use insula_kinds::common::resources;
use insula_native::schema::{
    count, fields, flag, label_selector, map, quantities, requiring, text, with,
};
use insula_native::{Definition, canonicalize, read_selector, set_ready};
use serde_json::{Value, json};

use crate::PLACEMENT_NAME;
use crate::target::Target;

const MOST_RESOURCES_IN_A_SLICE: usize = 16;

pub fn kinds() -> [Kind; 2] {
    [placement(), sync_target()]
}

/// One writer owns all of it, which keeps `managedFields` short.
fn atomic(schema: Value) -> Value {
    with(schema, "x-kubernetes-map-type", "atomic")
}

/// Amounts are canonical by the time that they are validated.
fn amounts(description: &str) -> Value {
    let mut schema = quantities(description);
    schema.set("additionalProperties.pattern", "^[0-9]+([KMGTPE]i|[numkMGTPE]|e-?[0-9]+)?$");
    schema
}

fn sync_target() -> Kind {
    let unschedulable = flag("Gives it no new slices or pods. What it has stays.");
    let heartbeat = text("When its syncer last reported. After 60 seconds it gets nothing new.");
    let revision = text(
        "The newest resourceVersion of Placements that provisioned accounts for. With it, a \
         report that has missed a Placement is refused.",
    );
    let description = "Offers a real cluster to this workspace and to all below it.";
    Definition::new("SyncTarget", "synctargets", description)
        .cluster_scoped()
        .spec(fields("How it takes part.", json!({"unschedulable": unschedulable})))
        .status(json!({
            "capacity": amounts("What the cluster has in all."),
            "provisioned": amounts("What it holds for namespaces, still assigned or not."),
            "lastHeartbeatTime": with(heartbeat, "format", "date-time"),
            "observedRevision": with(revision, "pattern", "^[0-9]{0,19}$"),
            "report": count("How often provisioned or observedRevision changed. The server counts."),
        }))
        .column("Capacity", "string", ".status.capacity")
        .column("Provisioned", "string", ".status.provisioned")
        .column("Heartbeat", "date", ".status.lastHeartbeatTime")
        .reason_column()
        .stored(SyncTarget)
}

struct SyncTarget;

impl Rules for SyncTarget {
    fn default(&self, target: &mut Value) {
        canonicalize(target, "status.capacity");
        canonicalize(target, "status.provisioned");
    }

    fn prepare(&self, target: &mut Value, write: &Write) {
        const HEARTBEAT: &str = "status.lastHeartbeatTime";
        if time::parse(target.at(HEARTBEAT).text()).is_some_and(|it| it > write.now) {
            target.set(HEARTBEAT, time::format(write.now));
        }
        let old = write.old.unwrap_or(&Value::Null);
        let (before, after) = (Target::read(old), Target::read(target));

        target
            .set("status.report", before.report.saturating_add(after.reports_anew(&before).into()));
        target.set("status.conditions", old.at("status.conditions").clone());
        set_ready(target, after.problem(write.now).as_ref(), write.now);
    }
}

fn placement() -> Kind {
    let slice = amounts("One slice's size: cpu, memory and whatever else the pods request.");
    let slice = with(slice, "default", default_slice());
    let skew = count("By how many slices two values of the label may differ.");
    let spread = json!({
        "topologyKey": text("A label of targets. Those without it get nothing."),
        "maxSkew": with(with(skew, "minimum", 1), "default", 1),
    });
    let spread =
        fields("Spreads slices evenly. Without it, they take as few targets as fit.", spread);
    let spec = json!({
        "slice": with(slice, "maxProperties", MOST_RESOURCES_IN_A_SLICE),
        "targetSelector": label_selector("The targets that may get new slices. By default, all."),
        "spread": requiring(&["topologyKey"], spread),
    });
    let holding = json!({
        "workspace": text("The cluster id of the workspace that offers it."),
        "uid": text("Its UID."),
        "closed": text("Why it takes no new pods, if it does not."),
        "report": count("The target's report when slices were last added."),
        "added": quantities("What was added after that report."),
    });
    let description = "Cuts the namespace's ResourceQuota into slices of real clusters, where its \
        pods then run. Their owners see those pods, and the Secrets that they use.";
    Definition::new("Placement", "placements", description)
        .spec(fields("How the quota is cut, and where it may go.", spec))
        .status(json!({
            "slices": atomic(map("The slices on each target.", count("How many."))),
            "slice": quantities("The size of those slices."),
            "wanted": count("How many slices cover the quota."),
            "targets": atomic(map("More about each target.", fields("One target.", holding))),
        }))
        .column("Wanted", "integer", ".status.wanted")
        .column("Slices", "string", ".status.slices")
        .reason_column()
        .stored(Placement)
}

struct Placement;

impl Rules for Placement {
    fn default(&self, placement: &mut Value) {
        if placement.at("spec.slice") == &json!({}) {
            placement.set("spec.slice", default_slice());
        }
        canonicalize(placement, "spec.slice");
    }

    fn validate(&self, placement: &Value, _: &Write, errors: &mut FieldErrors) {
        let name = Cursor::named("metadata.name", placement.at("metadata.name"));
        if name.text() != PLACEMENT_NAME {
            errors.invalid(name, "must be default: a namespace has one Placement");
        }
        let spec = Cursor::named("spec", &placement["spec"]);
        for (resource, amount) in spec.at("slice").entries() {
            resources::validate_name(resource, amount, resources::container_name, errors);
            resources::validate_amount(resource, amount, errors);
            resources::validate_positive(amount, errors);
        }
        if let Some(key) = spec.at("spread").at("topologyKey").set() {
            errors.invalid_each(key, name::qualified(key.text()));
        }
        read_selector(spec.at("targetSelector"), errors);
    }
}

fn default_slice() -> Value {
    json!({"cpu": "100m", "memory": "100Mi"})
}
