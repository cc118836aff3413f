//! What pods, services and claims use, beyond being counted.

use std::collections::{BTreeMap, BTreeSet};

use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use insula_apis::{Resource, condition};
use insula_kinds::common::resources::COMPUTE;
use insula_kinds::{CLAIMS, pod};
use insula_storage::Object;
use serde_json::Value;
use smol_str::SmolStr;

use crate::measure::STORAGE_CLASS;
use crate::scope::Traits;

/// A quota on one of these makes every container state its amount.
const MANDATORY: [&str; 4] = ["requests.cpu", "requests.memory", "limits.cpu", "limits.memory"];

type Amounts = Vec<(String, Quantity)>;

/// The mandatory keys that a pod leaves out, each with the containers that do.
#[derive(Default)]
pub struct Unstated(pub Vec<(&'static str, SmolStr)>);

pub fn is_metered(resource: &Resource) -> bool {
    [Resource::PODS, Resource::SERVICES, CLAIMS].contains(resource)
}

/// Billionths, by meter. A pod's first is its count, and it also gets its [`Unstated`] memo.
pub fn of(object: &Object) -> Vec<(SmolStr, i128)> {
    let (resource, mut value) = (&object.key().resource, object.value());
    let classes;
    let (amounts, traits) = if *resource == Resource::PODS {
        object.memo(|_| unstated(&value["spec"]));
        (pod(&mut value), pod_traits(&value))
    } else if *resource == Resource::SERVICES {
        (service(&value["spec"]), Traits::default())
    } else {
        classes = attributes_classes(&value);
        (claim(&value), Traits { classes: &classes, ..Traits::default() })
    };
    // The cap keeps any sum of charges from overflowing.
    let most = Quantity::whole(i64::MAX).nanos;
    let charged = amounts.into_iter().filter(|(_, amount)| amount.nanos > 0);
    charged.map(|(key, it)| (traits.meter_name(&key, it.format), it.nanos.min(most))).collect()
}

/// Pods and claims are counted by a meter, and so is a kind that has taken the place of one.
pub fn of_stand_in(resource: &Resource) -> Option<(SmolStr, i128)> {
    let (plain, one) = (resource.qualified(), Quantity::whole(1));
    [Resource::PODS.as_str(), CLAIMS.as_str()]
        .contains(&plain)
        .then(|| (Traits::default().meter_name(&format!("count/{plain}"), one.format), one.nanos))
}

fn service(spec: &Value) -> Amounts {
    let ports = spec["ports"].items();
    let is_balancer = spec["type"] == "LoadBalancer";
    let node_ports = if is_balancer && spec["allocateLoadBalancerNodePorts"] == false {
        ports.iter().filter(|port| port["nodePort"].int() != 0).count()
    } else if is_balancer || spec["type"] == "NodePort" {
        ports.len()
    } else {
        0
    };
    vec![
        ("services.nodeports".into(), Quantity::whole(node_ports as i64)),
        ("services.loadbalancers".into(), Quantity::whole(is_balancer.into())),
    ]
}

fn claim(claim: &Value) -> Amounts {
    let sizes = ["status.allocatedResources.storage", "spec.resources.requests.storage"];
    let size = sizes.iter().map(|path| Quantity::of(claim.at(path))).max().unwrap_or_default();
    let whole = Quantity::whole(size.ceiling().try_into().unwrap_or(i64::MAX));
    let (one, size) = (Quantity::whole(1), Quantity { format: size.format, ..whole });
    let mut amounts =
        vec![("count/persistentvolumeclaims".into(), one), ("requests.storage".into(), size)];
    if let Some(class) = insula_kinds::class_of(claim).filter(|class| !class.is_empty()) {
        amounts.push((format!("{class}{STORAGE_CLASS}persistentvolumeclaims"), one));
        amounts.push((format!("{class}{STORAGE_CLASS}requests.storage"), size));
    }
    amounts
}

/// While a claim moves between classes, it is in all of them.
fn attributes_classes(claim: &Value) -> String {
    let fields = [
        "spec.volumeAttributesClassName",
        "status.currentVolumeAttributesClassName",
        "status.modifyVolumeStatus.targetVolumeAttributesClassName",
    ];
    let classes = fields.iter().map(|field| claim.at(field).text()).filter(|it| !it.is_empty());
    Vec::from_iter(classes.collect::<BTreeSet<_>>()).join(",")
}

pub fn pod(pod: &mut Value) -> Amounts {
    let mut amounts = vec![("count/pods".into(), Quantity::whole(1))];
    let is_out_of_grace = pod.at("metadata.deletionGracePeriodSeconds") == 0;
    if is_out_of_grace || matches!(pod.at("status.phase").text(), "Succeeded" | "Failed") {
        return amounts;
    }
    amounts.push(("pods".into(), Quantity::whole(1)));
    follow_resize(pod);
    for side in ["requests", "limits"] {
        let mut total = pod::total(&pod["spec"], side);
        for (name, overhead) in pod.at("spec.overhead").entries() {
            let amount = total.entry(name).or_default();
            // What is not limited stays unlimited.
            if side == "requests" || amount.nanos != 0 {
                *amount = *amount + Quantity::of(overhead);
            }
        }
        total.retain(|name, _| side == "requests" || COMPUTE.contains(name));
        amounts.extend(total.into_iter().map(|(name, amount)| (format!("{side}.{name}"), amount)));
    }
    amounts
}

/// Gives each running container the larger of the size that it asks for and the size that it has.
fn follow_resize(pod: &mut Value) {
    let status = pod["status"].clone();
    let is_infeasible = condition::find(pod, "PodResizePending")["reason"] == "Infeasible";
    let reports = ["containerStatuses", "initContainerStatuses"].map(|it| status[it].items());
    let reports = reports.into_iter().flatten().filter(|it| it["resources"].is_object());
    let reports: BTreeMap<_, _> = reports.map(|it| (it["name"].text(), it)).collect();
    for list in ["spec.containers", "spec.initContainers"] {
        for container in pod.items_mut(list) {
            let is_running = list == "spec.containers" || container["restartPolicy"] == "Always";
            let Some(report) = reports.get(container["name"].text()).filter(|_| is_running) else {
                continue;
            };
            if is_infeasible {
                container.remove_at("resources");
            }
            for (asked, held) in [
                ("resources.requests", "resources.requests"),
                ("resources.requests", "allocatedResources"),
                ("resources.limits", "resources.limits"),
            ] {
                for (name, held) in report.at(held).entries() {
                    let asked = &mut container.slot(asked)[name];
                    if Quantity::of(held) > Quantity::of(asked) {
                        *asked = held.clone();
                    }
                }
            }
        }
    }
}

fn pod_traits(pod: &Value) -> Traits<'_> {
    let spec = &pod["spec"];
    let affinities = ["podAffinity", "podAntiAffinity"].map(|it| &spec["affinity"][it]);
    let mut terms = affinities.into_iter().flat_map(|affinity| {
        let preferred = affinity["preferredDuringSchedulingIgnoredDuringExecution"].items();
        let required = affinity["requiredDuringSchedulingIgnoredDuringExecution"].items();
        required.iter().chain(preferred.iter().map(|it| &it["podAffinityTerm"]))
    });
    Traits {
        is_pod: true,
        has_deadline: !spec["activeDeadlineSeconds"].is_null(),
        is_best_effort: pod.at("status.qosClass") == "BestEffort",
        has_cross_namespace_affinity: terms
            .any(|term| term["namespaces"].count() > 0 || !term["namespaceSelector"].is_null()),
        classes: spec["priorityClassName"].text(),
    }
}

fn unstated(spec: &Value) -> Unstated {
    let containers = || spec["containers"].items().iter().chain(spec["initContainers"].items());
    let lacking = |key: &'static str| {
        let without = containers().filter(|container| container["resources"].at(key).is_null());
        let names: BTreeSet<_> = without.map(|container| container["name"].text()).collect();
        (!names.is_empty()).then(|| (key, Vec::from_iter(names).join(",").into()))
    };
    let mandatory = MANDATORY.into_iter().filter(|_| !pod::has_pod_level(spec));
    Unstated(mandatory.filter_map(lacking).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cpu(cpu: &str) -> Value {
        json!({"requests": {"cpu": cpu}})
    }

    fn charged_cpu(mut object: Value) -> Option<String> {
        let charge = pod(&mut object).into_iter().find(|(key, _)| key == "requests.cpu");
        charge.map(|(_, amount)| amount.to_string())
    }

    #[test]
    fn a_pod_is_charged_its_peak() {
        for (init_cpu, peak) in [("2", "3510m"), ("4", "5010m")] {
            let init = json!([{"restartPolicy": "Always", "resources": cpu("1")}, {"resources": cpu(init_cpu)}]);
            let containers = json!([{"resources": cpu("2")}, {"resources": cpu("500m")}]);
            let spec = json!({"initContainers": init, "containers": containers, "overhead": {"cpu": "10m"}});
            assert_eq!(charged_cpu(json!({"spec": spec})).unwrap(), peak);
        }
    }

    #[test]
    fn a_status_changes_the_charge() {
        let running = |size| json!([{"name": "a", "resources": cpu(size)}]);
        let infeasible = json!([{"type": "PodResizePending", "reason": "Infeasible"}]);
        for (status, charge) in [
            (json!({"phase": "Failed"}), None),
            (json!({"containerStatuses": running("3")}), Some("3")),
            (json!({"containerStatuses": running("1")}), Some("2")),
            (json!({"containerStatuses": running("1"), "conditions": infeasible}), Some("1")),
        ] {
            let pod = json!({"spec": {"containers": running("2")}, "status": status});
            assert_eq!(charged_cpu(pod).as_deref(), charge, "{status}");
        }
    }
}
