//! Services, and the cluster IPs and node ports that they hold.

mod allocate;
mod families;
mod pool;
mod rules;
#[cfg(test)]
mod tests;
mod validate;

pub use allocate::{allocate, claims};
use insula_apis::json::Json;
pub(crate) use rules::kind;
use serde_json::Value;

const TOPOLOGY_MODE: &str = "service.kubernetes.io/topology-mode";
const TOPOLOGY_HINTS: &str = "service.kubernetes.io/topology-aware-hints";

// Each of these reads a Service's `spec`.

fn has_cluster_ip(spec: &Value) -> bool {
    spec["type"] != "ExternalName"
}

fn is_headless(spec: &Value) -> bool {
    spec["clusterIPs"].items() == ["None"]
}

fn is_balanced(spec: &Value) -> bool {
    spec["type"] == "LoadBalancer"
}

fn may_have_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort" || is_balanced(spec)
}

/// Whether ports that name no node port are given one.
fn gets_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort"
        || (is_balanced(spec) && spec["allocateLoadBalancerNodePorts"] != false)
}

fn has_health_check(spec: &Value) -> bool {
    is_balanced(spec) && spec["externalTrafficPolicy"] == "Local"
}

fn is_reached_from_outside(spec: &Value) -> bool {
    may_have_node_ports(spec) || (spec["type"] == "ClusterIP" && spec["externalIPs"].count() > 0)
}

fn node_ports(spec: &Value) -> impl Iterator<Item = i64> {
    spec["ports"].items().iter().filter_map(|port| port["nodePort"].as_i64())
}
