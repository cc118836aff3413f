//! Validation of a Service whose addresses and families [`super::allocate`] has checked.

use std::collections::HashSet;

use super::{
    TOPOLOGY_HINTS, TOPOLOGY_MODE, has_cluster_ip, has_health_check, is_balanced, is_headless,
    is_reached_from_outside, may_have_node_ports,
};
use crate::common::ip;
use crate::common::prelude::*;
use crate::network::{endpoints, load_balancer};

pub const POLICIES: &[&str] = &["Cluster", "Local"];
const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const ONLY_BALANCED: &str = "may only be used when `type` is 'LoadBalancer'";

pub fn service(service: &Value, old: Option<&Value>, errors: &mut FieldErrors) {
    let root = Cursor::root(service);
    let (spec, annotations) = (root.at("spec"), root.at("metadata.annotations"));
    if let Some(old) = old {
        validate_change(spec, &old["spec"], errors);
    }
    let (mode, hints) = (annotations.key(TOPOLOGY_MODE), annotations.key(TOPOLOGY_HINTS));
    if mode.is_set() && hints.is_set() && mode.value != hints.value {
        let detail =
            format_args!("must match annotations[{TOPOLOGY_HINTS}] when both are specified");
        errors.invalid(mode, detail);
    }
    validate_type(spec, errors);
    validate_ports(spec, errors);
    meta::validate_labels(spec.at("selector"), errors);
    spec.at("externalIPs").items().for_each(|address| errors.named(address, ip::routable));
    validate_balancing(spec, annotations.key(SOURCE_RANGES), errors);
    validate_traffic(spec, errors);
}

pub fn status(service: &Value, errors: &mut FieldErrors) {
    let points = load_balancer::points(service);
    if !is_balanced(&service["spec"]) && points.count() > 0 {
        return errors.forbidden(points, "may only be used when `spec.type` is 'LoadBalancer'");
    }
    for point in points.items() {
        load_balancer::validate_point(point, errors);
        let mode = point.at("ipMode");
        match (point.at("ip").is_set(), mode.is_set()) {
            (true, true) => errors.one_of(mode, &["Proxy", "VIP"]),
            (true, false) => errors.required(mode, "must be specified when `ip` is set"),
            (false, true) => errors.forbidden(mode, "may not be specified when `ip` is not set"),
            (false, false) => {}
        }
    }
}

fn validate_change(spec: Cursor, old: &Value, errors: &mut FieldErrors) {
    let changed = |field: &str, applies: fn(&Value) -> bool| {
        applies(old) && applies(spec.value) && spec.value[field] != old[field]
    };
    if changed("clusterIPs", has_cluster_ip) {
        let addresses = spec.at("clusterIPs");
        errors.invalid_as(addresses.index(0), addresses.value.clone(), "may not change once set");
    }
    if changed("loadBalancerClass", is_balanced) {
        errors.invalid(spec.at("loadBalancerClass"), "may not change once set");
    }
    if changed("healthCheckNodePort", has_health_check) {
        errors.forbidden(spec.at("healthCheckNodePort"), "field is immutable");
    }
}

fn validate_type(spec: Cursor, errors: &mut FieldErrors) {
    let exposure = spec.at("type");
    errors.one_of(exposure, &["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]);
    if may_have_node_ports(spec.value) && is_headless(spec.value) {
        let detail = format_args!("may not be set to 'None' for {} services", exposure.text());
        errors.invalid(spec.at("clusterIPs").index(0), detail);
    }
    if has_cluster_ip(spec.value) {
        return;
    }
    for field in ["clusterIPs", "ipFamilies", "ipFamilyPolicy"].map(|field| spec.at(field)) {
        if field.is_set() {
            errors.forbidden(field, "may not be set for ExternalName services");
        }
    }
    let alias = spec.at("externalName");
    match alias.text().strip_suffix('.').unwrap_or(alias.text()) {
        "" => errors.required(alias, ""),
        text => errors.named_as(alias, text, name::subdomain),
    }
}

fn validate_ports(spec: Cursor, errors: &mut FieldErrors) {
    let ports = spec.at("ports");
    if ports.count() == 0 && has_cluster_ip(spec.value) && !is_headless(spec.value) {
        errors.required(ports, "");
    }
    let (mut names, mut numbers, mut node_ports) = (HashSet::new(), HashSet::new(), HashSet::new());
    for port in ports.items() {
        endpoints::validate_port(port, ports.count() > 1, errors);
        if let Some(name) = port.at("name").set() {
            errors.unique(name, &mut names);
        }
        errors.port_or_name(port.at("targetPort"));
        let protocol = port.at("protocol").text();
        if !numbers.insert((protocol, port.at("port").int())) {
            errors.duplicate(port);
        }
        let Some(node_port) = port.at("nodePort").set() else { continue };
        if spec.value["type"] == "ClusterIP" {
            errors.forbidden(node_port, "may not be used when `type` is 'ClusterIP'");
        }
        if !node_ports.insert((protocol, node_port.int())) {
            errors.duplicate(node_port);
        }
    }
}

fn validate_balancing(spec: Cursor, annotated: Cursor, errors: &mut FieldErrors) {
    // Upstream blames this field by its Go name.
    let ranges =
        Cursor::named("spec.LoadBalancerSourceRanges", &spec.value["loadBalancerSourceRanges"]);
    let class = spec.at("loadBalancerClass");
    if is_balanced(spec.value) {
        errors.named_if_set(class, name::qualified);
    } else {
        let fields =
            [ranges.set().unwrap_or(annotated), spec.at("allocateLoadBalancerNodePorts"), class];
        fields
            .into_iter()
            .filter(Cursor::is_set)
            .for_each(|it| errors.forbidden(it, ONLY_BALANCED));
    }
    ranges.items().for_each(|range| errors.named_as(range, range.text().trim(), ip::cidr));
    if !ranges.is_set() && !annotated.text().trim().is_empty() {
        annotated.text().split(',').for_each(|it| errors.named_as(annotated, it.trim(), ip::cidr));
    }
}

fn validate_traffic(spec: Cursor, errors: &mut FieldErrors) {
    errors.one_of(spec.at("sessionAffinity"), &["ClientIP", "None"]);
    let timeout = spec.at("sessionAffinityConfig.clientIP.timeoutSeconds");
    if spec.value["sessionAffinity"] == "ClientIP" && !(1..=86_400).contains(&timeout.int()) {
        errors.invalid(timeout, "must be greater than 0 and less than 86400");
    }
    let (external, health) = (spec.at("externalTrafficPolicy"), spec.at("healthCheckNodePort"));
    if is_reached_from_outside(spec.value) {
        errors.required_one_of(external, POLICIES);
    } else if external.is_set() {
        errors.invalid(external, "may only be set for externally-accessible services");
    }
    if has_health_check(spec.value) {
        errors.port(health);
    } else if health.is_set() {
        let detail =
            "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'";
        errors.invalid(health, detail);
    }
    errors.one_of_if_set(spec.at("internalTrafficPolicy"), POLICIES);
    let distributions = ["PreferClose", "PreferSameZone", "PreferSameNode"];
    errors.one_of_if_set(spec.at("trafficDistribution"), &distributions);
}
