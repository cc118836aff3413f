//! What CSI drivers say of themselves, their nodes and their capacity.

use std::collections::{HashMap, HashSet};

use super::{API_VERSION, validate_driver_name};
use crate::common::prelude::*;
use crate::common::{node_selector, resources};

pub fn kinds() -> [Kind; 3] {
    [
        builtin(API_VERSION, "CSIDriver", "csidrivers", Driver).cluster_scoped(),
        builtin(API_VERSION, "CSINode", "csinodes", Node).cluster_scoped(),
        builtin(API_VERSION, "CSIStorageCapacity", "csistoragecapacities", Capacity),
    ]
    .map(|mut kind| {
        kind.conduct.requires_version = true;
        kind.conduct.returns_deleted = !kind.namespaced;
        kind
    })
}

struct Driver;

impl Rules for Driver {
    fn default(&self, driver: &mut Value) {
        let spec = driver.slot("spec");
        spec.set_default("attachRequired", true);
        for flag in ["podInfoOnMount", "storageCapacity", "requiresRepublish", "seLinuxMount"] {
            spec.set_default(flag, false);
        }
        spec.set_default("fsGroupPolicy", "ReadWriteOnceWithFSType");
        spec.set_default("volumeLifecycleModes", json!(["Persistent"]));
    }

    fn prepare(&self, driver: &mut Value, write: &Write) {
        // Counts of attachable volumes cannot change, so there is nothing to refresh.
        driver.remove_at("spec.nodeAllocatableUpdatePeriodSeconds");
        // Unlike other kinds, it has no generation until its first change.
        if let Some(old) = write.old.filter(|old| old["spec"] != driver["spec"]) {
            driver
                .set("metadata.generation", old.at("metadata.generation").int().saturating_add(1));
        }
    }

    fn validate(&self, driver: &Value, write: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &driver["spec"]);
        errors.one_of(spec.at("fsGroupPolicy"), &["File", "None", "ReadWriteOnceWithFSType"]);
        errors.each_one_of(spec.at("volumeLifecycleModes"), &["Persistent", "Ephemeral"]);
        let mut audiences = HashSet::new();
        for request in spec.at("tokenRequests").items() {
            match audiences.insert(request.at("audience").text()) {
                true => errors.token_lifetime(request.at("expirationSeconds")),
                false => errors.duplicate(request.at("audience")),
            }
        }
        errors.all_immutable(driver, write, &["spec.volumeLifecycleModes"]);
        if let Some(old) = write.old {
            // The misspelling is upstream's.
            let attach = Cursor::named("spec.attachedRequired", &spec.value["attachRequired"]);
            errors.immutable(attach, old.at("spec.attachRequired"));
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::boolean(
                "AttachRequired",
                "Whether volumes are attached before they are mounted.",
            ),
            table::boolean("PodInfoOnMount", "Whether the driver is told about the pod."),
            table::boolean("StorageCapacity", "Whether the driver reports its capacity."),
            table::text("TokenRequests", "The audiences of the tokens that it needs."),
            table::boolean("RequiresRepublish", "Whether mounts are refreshed now and then."),
            table::text("Modes", "The lifecycles that its volumes can have."),
        ])
    }

    fn cells(&self, driver: &Value, now: Timestamp) -> Vec<Value> {
        let spec = &driver["spec"];
        let audiences = match spec["tokenRequests"].items() {
            [] => table::UNSET.into(),
            requests => table::join(requests.iter().map(|request| request["audience"].text())),
        };
        row![
            table::name(driver),
            spec["attachRequired"].flag(),
            spec["podInfoOnMount"].flag(),
            spec["storageCapacity"].flag(),
            audiences,
            spec["requiresRepublish"].flag(),
            table::join(spec["volumeLifecycleModes"].texts()),
            age_cell(driver, now),
        ]
    }
}

struct Node;

impl Rules for Node {
    fn validate(&self, node: &Value, write: &Write, errors: &mut FieldErrors) {
        let drivers = Cursor::named("spec.drivers", node.at("spec.drivers"));
        let before = write.old.iter().flat_map(|old| old.at("spec.drivers").items());
        let before: HashMap<_, _> = before.map(|driver| (driver["name"].text(), driver)).collect();
        let mut names = HashSet::new();
        for driver in drivers.items() {
            errors.unique(driver.at("name"), &mut names);
            validate_node_driver(driver, errors);
            if before.get(driver.at("name").text()).is_some_and(|old| *old != driver.value) {
                errors.invalid_as(drivers, driver.value.clone(), "field is immutable");
            }
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::integer("Drivers", "The number of drivers on the node.")])
    }

    fn cells(&self, node: &Value, now: Timestamp) -> Vec<Value> {
        row![table::name(node), node.at("spec.drivers").count(), age_cell(node, now)]
    }
}

fn validate_node_driver(driver: Cursor, errors: &mut FieldErrors) {
    validate_driver_name(driver.at("name"), errors);
    let id = driver.at("nodeID");
    if errors.has_text(id) && id.text().len() > 256 {
        errors.invalid(id, "must be 256 characters or less");
    }
    errors.non_negative(driver.at("allocatable.count"));
    let mut seen = HashSet::new();
    for key in driver.value["topologyKeys"].texts() {
        if key.is_empty() {
            errors.required(driver, "");
        }
        if !seen.insert(key) {
            errors.add_with(Problem::Duplicate, driver, key, "");
        }
        errors.named_as(driver, key, name::qualified);
    }
}

struct Capacity;

impl Rules for Capacity {
    fn validate(&self, capacity: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(capacity);
        meta::validate_selector(root.at("nodeTopology"), errors);
        errors.named(root.at("storageClassName"), name::subdomain);
        resources::validate_amount("storage", root.at("capacity"), errors);
        errors.all_immutable(capacity, write, &["nodeTopology", "storageClassName"]);
    }

    fn warnings(&self, capacity: &Value, _: &Write) -> Vec<String> {
        let topology = Cursor::named("nodeTopology", &capacity["nodeTopology"]);
        let mut warnings = Vec::new();
        node_selector::warn_of_keys(topology, &mut warnings);
        for (key, _) in topology.value["matchLabels"].entries() {
            let why = node_selector::deprecation(key);
            warnings.extend(why.map(|why| format!("{topology}.matchLabels.{key}: {why}")));
        }
        warnings
    }

    fn columns(&self) -> Vec<Column> {
        table::plain_columns()
    }

    fn cells(&self, capacity: &Value, _: Timestamp) -> Vec<Value> {
        table::plain_cells(capacity)
    }
}
