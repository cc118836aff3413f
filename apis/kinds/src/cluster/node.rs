use std::collections::{BTreeSet, HashSet};

use crate::common::ip::{self, Cidr};
use crate::common::prelude::*;
use crate::common::resources;

const RESOURCE_LISTS: [&str; 2] = ["status.capacity", "status.allocatable"];

pub fn kind() -> Kind {
    builtin("v1", "Node", "nodes", Node)
        .short(&["no"])
        .cluster_scoped()
        .with_status()
        .selectable(&["spec.unschedulable"])
        .conduct(|conduct| conduct.keeps_status_on_create = true)
}

struct Node;

impl Rules for Node {
    fn default(&self, node: &mut Value) {
        if node.at("status.allocatable").is_null() {
            node.set("status.allocatable", node.at("status.capacity").clone());
        }
        RESOURCE_LISTS.iter().for_each(|list| resources::round_up(node.at_mut(list)));
        // The singular field wins a disagreement.
        match (node.at("spec.podCIDR").clone(), node.at("spec.podCIDRs")[0].clone()) {
            (Value::Null, first) if first != "" => node.set("spec.podCIDR", first),
            (Value::Null, _) => {}
            (single, first) if single != first => node.set("spec.podCIDRs", vec![single]),
            _ => {}
        }
    }

    /// Dynamic kubelet configuration no longer exists.
    fn prepare(&self, node: &mut Value, _: &Write) {
        node.remove_at("spec.configSource");
        node.remove_at("status.config");
    }

    fn validate(&self, node: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(node);
        validate_taints(Cursor::named("metadata.taints", node.at("spec.taints")), errors);
        for list in RESOURCE_LISTS.map(|list| root.at(list)) {
            for (resource, _) in list.entries() {
                resources::validate_amount(resource, list.field(resource), errors);
            }
        }
        let swap = node.at("status.nodeInfo.swap.capacity");
        if write.subresource.is_empty() && !swap.is_null() && swap.int() <= 0 {
            let at = Cursor::named("metadata.nodeSwapStatus.capacity", swap);
            errors.invalid(at, "must be greater than zero");
        }
        validate_cidrs(root.at("spec.podCIDRs"), errors);
        let Some(old) = write.old else { return };
        let mut seen = HashSet::new();
        for address in root.at("status.addresses").items() {
            if !seen.insert(address.value) {
                errors.duplicate(address);
            }
        }
        for (path, name) in [("spec.podCIDRs", "podCIDR"), ("spec.providerID", "providerID")] {
            if !old.at(path).is_null() {
                let detail =
                    format_args!(r#"node updates may not change {name} except from "" to valid"#);
                errors.unchanged(path, node, old, detail);
            }
        }
        errors.unchanged("spec.externalID", node, old, "may not be updated");
    }

    fn warnings(&self, node: &Value, write: &Write) -> Vec<String> {
        let (mut warnings, spec) = (Vec::new(), Cursor::named("spec", &node["spec"]));
        if write.subresource.is_empty() {
            if spec.at("externalID").is_set() {
                let why = "this field is deprecated, and is unused by Kubernetes";
                warnings.push(format!("spec.externalID: {why}"));
            }
            warnings.extend(spec.at("podCIDRs").items().flat_map(ip::cidr_warnings));
        }
        warnings
    }

    fn columns(&self) -> Vec<Column> {
        vec![
            Column::name(),
            table::text("Status", "Whether the node is ready and takes pods."),
            table::text("Roles", "The roles that its labels give it."),
            Column::age(),
            table::text("Version", "The kubelet's version."),
            table::text("Internal-IP", "Its address inside the cluster.").wide(),
            table::text("External-IP", "Its address outside the cluster.").wide(),
            table::text("OS-Image", "The operating system.").wide(),
            table::text("Kernel-Version", "The kernel's version.").wide(),
            table::text("Container-Runtime", "The container runtime and its version.").wide(),
        ]
    }

    fn cells(&self, node: &Value, now: Timestamp) -> Vec<Value> {
        let mut conditions = node.at("status.conditions").items().iter();
        let readiness = match conditions.rfind(|condition| condition["type"] == "Ready") {
            Some(ready) if ready["status"] == "True" => "Ready",
            Some(_) => "NotReady",
            None => "Unknown",
        };
        let cordoned = node.at("spec.unschedulable").flag().then_some("SchedulingDisabled");
        let roles = node.at("metadata.labels").entries().filter_map(|(key, value)| match key {
            "kubernetes.io/role" => Some(value.text()),
            _ => key.strip_prefix("node-role.kubernetes.io/"),
        });
        let roles: BTreeSet<_> = roles.filter(|role| !role.is_empty()).collect();
        let address = |wanted: &str| {
            let found = node.at("status.addresses").items().iter().find(|it| it["type"] == wanted);
            found.map_or(table::NONE, |address| address["address"].text())
        };
        let info = node.at("status.nodeInfo");
        let known = |field: &str| table::or(info[field].text(), "<unknown>");
        row![
            table::name(node),
            table::join([readiness].into_iter().chain(cordoned)),
            table::or(table::join(roles), table::NONE),
            age_cell(node, now),
            info["kubeletVersion"].text(),
            address("InternalIP"),
            address("ExternalIP"),
            known("osImage"),
            known("kernelVersion"),
            known("containerRuntimeVersion"),
        ]
    }

    fn field_value(&self, node: &Value, field: &str) -> String {
        node.at(field).flag().to_string()
    }
}

fn validate_taints(taints: Cursor, errors: &mut FieldErrors) {
    let mut seen = HashSet::new();
    for taint in taints.items() {
        let (key, effect) = (taint.at("key"), taint.at("effect"));
        errors.named(key, name::qualified);
        errors.named(taint.at("value"), name::label_value);
        errors.required_one_of(effect, &["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        if !seen.insert((key.text(), effect.text())) {
            let detail = "taints must be unique by key and effect pair";
            errors.add_with(Problem::Duplicate, taint, taint.value, detail);
        }
    }
}

fn validate_cidrs(cidrs: Cursor, errors: &mut FieldErrors) {
    cidrs.items().for_each(|cidr| errors.named(cidr, ip::cidr));
    let addresses = cidrs.value.texts().filter_map(Cidr::parse).map(|cidr| cidr.address);
    if cidrs.count() > 2 || (cidrs.count() == 2 && !ip::spans_both_families(addresses)) {
        errors.invalid(cidrs, "may specify no more than one CIDR for each IP family");
    }
}
