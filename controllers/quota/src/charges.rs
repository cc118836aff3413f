//! What pods, services and claims use, beyond being counted.

use std::collections::BTreeMap;

use insula_apis::Resource;
use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use serde_json::Value;
use smol_str::SmolStr;

use crate::scope::Traits;

const CLAIMS: Resource = Resource::of("persistentvolumeclaims");
const STORAGE_CLASS_KEY: &str = ".storageclass.storage.k8s.io/";

type Amounts = BTreeMap<String, Quantity>;

#[derive(Default)]
pub struct Usage {
    /// Billionths, by meter.
    pub charges: Vec<(SmolStr, i128)>,
    /// For each key that a quota makes mandatory, the containers that leave it out.
    pub unstated: Vec<(&'static str, Vec<String>)>,
}

pub fn is_metered(resource: &Resource) -> bool {
    [Resource::PODS, Resource::SERVICES, CLAIMS].contains(resource)
}

/// The key under which usage is summed, if a quota's `key` is one that is metered.
pub fn metered_key(key: &str) -> Option<String> {
    match key {
        "cpu" | "memory" | "ephemeral-storage" => Some(format!("requests.{key}")),
        _ if key.starts_with("hugepages-") => Some(format!("requests.{key}")),
        "persistentvolumeclaims" => Some(format!("count/{key}")),
        "pods" | "count/pods" | "count/persistentvolumeclaims" => Some(key.into()),
        "services.nodeports" | "services.loadbalancers" => Some(key.into()),
        "limits.cpu" | "limits.memory" | "limits.ephemeral-storage" => Some(key.into()),
        _ => (key.starts_with("requests.") || key.contains(STORAGE_CLASS_KEY)).then(|| key.into()),
    }
}

impl Usage {
    pub fn of(resource: &Resource, object: &Value) -> Self {
        let mut usage = Self::default();
        let (amounts, traits) = if *resource == Resource::PODS {
            usage.unstated = unstated(&object["spec"]);
            (pod(object), pod_traits(object))
        } else if *resource == Resource::SERVICES {
            (service(&object["spec"]), Traits::default())
        } else {
            let class = object.at("spec.volumeAttributesClassName").text();
            (claim(object), Traits { class, ..Traits::default() })
        };
        // The cap keeps any sum of charges from overflowing.
        let most = Quantity::whole(i64::MAX).nanos;
        let charge = |(key, amount): (String, Quantity)| {
            (traits.meter(&key).into(), amount.nanos.clamp(0, most))
        };
        usage.charges = amounts.into_iter().map(charge).collect();
        usage
    }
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
    Amounts::from([
        ("services.nodeports".into(), Quantity::whole(node_ports as i64)),
        ("services.loadbalancers".into(), Quantity::whole(is_balancer.into())),
    ])
}

fn claim(claim: &Value) -> Amounts {
    let sizes = ["spec.resources.requests.storage", "status.allocatedResources.storage"];
    let size = sizes.iter().map(|path| Quantity::of(claim.at(path))).max().unwrap_or_default();
    let size = Quantity::whole(size.ceiling().try_into().unwrap_or(i64::MAX));
    let mut amounts = Amounts::from([
        ("count/persistentvolumeclaims".into(), Quantity::whole(1)),
        ("requests.storage".into(), size),
    ]);
    let annotated =
        claim.at("metadata.annotations")["volume.beta.kubernetes.io/storage-class"].as_str();
    let class = annotated.unwrap_or(claim.at("spec.storageClassName").text());
    if !class.is_empty() {
        amounts.insert(
            format!("{class}{STORAGE_CLASS_KEY}persistentvolumeclaims"),
            Quantity::whole(1),
        );
        amounts.insert(format!("{class}{STORAGE_CLASS_KEY}requests.storage"), size);
    }
    amounts
}

fn pod(pod: &Value) -> Amounts {
    let mut amounts = Amounts::from([("count/pods".into(), Quantity::whole(1))]);
    if matches!(pod.at("status.phase").text(), "Succeeded" | "Failed") {
        return amounts;
    }
    amounts.insert("pods".into(), Quantity::whole(1));
    for side in ["requests", "limits"] {
        amounts.extend(
            peak(pod, side).into_iter().map(|(name, amount)| (format!("{side}.{name}"), amount)),
        );
    }
    amounts
}

fn read(list: &Value) -> Amounts {
    list.entries().map(|(name, amount)| (name.into(), Quantity::of(amount))).collect()
}

fn combine(mut into: Amounts, other: Amounts, how: fn(Quantity, Quantity) -> Quantity) -> Amounts {
    for (name, amount) in other {
        into.entry(name).and_modify(|known| *known = how(*known, amount)).or_insert(amount);
    }
    into
}

/// The most that the pod's containers request, or are limited to, at any one time.
fn peak(pod: &Value, side: &str) -> Amounts {
    let (spec, sum, max) = (&pod["spec"], |a, b| a + b, Quantity::max);
    let statuses =
        ["containerStatuses", "initContainerStatuses"].map(|it| pod["status"][it].items());
    let statuses: BTreeMap<_, _> =
        statuses.into_iter().flatten().map(|it| (it["name"].text(), it)).collect();
    // While a resize is under way, the larger of the old and the new size counts.
    let size = |container: &Value| {
        let running = statuses.get(container["name"].text()).map(|it| read(&it["resources"][side]));
        combine(read(&container["resources"][side]), running.unwrap_or_default(), max)
    };
    let (mut lasting, mut starting) = (Amounts::new(), Amounts::new());
    for container in spec["initContainers"].items() {
        let with_sidecars = combine(size(container), lasting.clone(), sum);
        if container["restartPolicy"] == "Always" {
            lasting = with_sidecars;
        } else {
            starting = combine(starting, with_sidecars, max);
        }
    }
    let running =
        spec["containers"].items().iter().fold(lasting, |total, it| combine(total, size(it), sum));
    let mut total = combine(running, starting, max);
    total.extend(read(&spec["resources"][side]));
    let mut overhead = read(&spec["overhead"]);
    overhead.retain(|name, _| side == "requests" || total.contains_key(name));
    combine(total, overhead, sum)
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
        class: spec["priorityClassName"].text(),
    }
}

fn unstated(spec: &Value) -> Vec<(&'static str, Vec<String>)> {
    if ["resources.requests", "resources.limits"].iter().any(|it| spec.at(it).count() > 0) {
        return Vec::new();
    }
    let containers = || spec["containers"].items().iter().chain(spec["initContainers"].items());
    let lacking = |key: &'static str| {
        let without = containers().filter(|container| container["resources"].at(key).is_null());
        let mut names: Vec<_> =
            without.map(|container| container["name"].text().to_owned()).collect();
        names.sort();
        (!names.is_empty()).then_some((key, names))
    };
    ["requests.cpu", "requests.memory", "limits.cpu", "limits.memory"]
        .into_iter()
        .filter_map(lacking)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_charged_its_peak() {
        let cpu = |cpu: &str| json!({"requests": {"cpu": cpu}});
        let charged = |init_cpu| {
            let init = json!([{"restartPolicy": "Always", "resources": cpu("1")}, {"resources": cpu(init_cpu)}]);
            let containers = json!([{"resources": cpu("2")}, {"resources": cpu("500m")}]);
            let spec = json!({"initContainers": init, "containers": containers, "overhead": {"cpu": "10m"}});
            pod(&json!({"spec": spec}))["requests.cpu"].to_string()
        };
        assert_eq!(charged("2"), "3510m");
        assert_eq!(charged("4"), "5010m");
    }

    #[test]
    fn a_finished_pod_is_only_counted() {
        let containers = json!([{"resources": {"requests": {"cpu": "1"}}}]);
        let amounts =
            pod(&json!({"spec": {"containers": containers}, "status": {"phase": "Failed"}}));
        assert!(amounts.keys().eq(["count/pods"]));
    }
}
