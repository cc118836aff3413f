//! A Service's defaults, warnings and columns.

use std::collections::HashSet;

use super::{
    TOPOLOGY_HINTS, TOPOLOGY_MODE, has_cluster_ip, has_health_check, is_balanced, is_headless,
    is_reached_from_outside, may_have_node_ports, node_ports, validate,
};
use crate::common::ip;
use crate::common::prelude::*;
use crate::network::load_balancer;

/// Fields that only some types of Service may have, and the test for those types.
type TypedFields = (&'static [&'static str], fn(&Value) -> bool);
const TYPED_FIELDS: [TypedFields; 7] = [
    (&["clusterIP", "clusterIPs"], has_cluster_ip),
    (&["ipFamilies"], has_cluster_ip),
    (&["ipFamilyPolicy"], has_cluster_ip),
    (&["healthCheckNodePort"], has_health_check),
    (&["allocateLoadBalancerNodePorts"], is_balanced),
    (&["loadBalancerClass"], is_balanced),
    (&["externalTrafficPolicy"], is_reached_from_outside),
];

pub fn kind() -> Kind {
    builtin("v1", "Service", "services", Service)
        .short(&["svc"])
        .in_all()
        .with_status()
        .selectable(&["spec.clusterIP", "spec.type"])
        .conduct(|conduct| {
            conduct.name_rule = NameRule::Rfc1035Label;
            conduct.creates_on_update = true;
            conduct.returns_deleted = true;
        })
}

struct Service;

impl Rules for Service {
    fn default(&self, service: &mut Value) {
        default_spec(service.slot("spec"));
        if is_balanced(&service["spec"]) {
            let points = service.items_mut(load_balancer::POINTS).iter_mut();
            points.filter(|it| it["ip"].is_string()).for_each(|it| it.set_default("ipMode", "VIP"));
        }
    }

    fn prepare(&self, service: &mut Value, write: &Write) {
        if let (Some(old), "") = (write.old, write.subresource) {
            drop_leftovers(service.slot("spec"), &old["spec"]);
            if !is_balanced(&service["spec"]) {
                service.remove_at(load_balancer::POINTS);
            }
        }
        // An unknown policy stays for validation to refuse.
        let spec = service.slot("spec");
        if !has_cluster_ip(spec)
            && validate::POLICIES.contains(&spec["internalTrafficPolicy"].text())
        {
            spec.remove_at("internalTrafficPolicy");
        }
    }

    fn validate(&self, service: &Value, write: &Write, errors: &mut FieldErrors) {
        match write.subresource {
            "status" => validate::status(service, errors),
            _ => validate::service(service, write.old, errors),
        }
    }

    fn warnings(&self, service: &Value, write: &Write) -> Vec<String> {
        if write.subresource == "status" {
            return load_balancer::warnings(service);
        }
        let spec = Cursor::named("spec", &service["spec"]);
        let mut warnings = Vec::new();
        if annotation(service, TOPOLOGY_HINTS).is_some() {
            warnings.push(format!(
                "annotation {TOPOLOGY_HINTS} is deprecated, please use {TOPOLOGY_MODE} instead"
            ));
        }
        for list in ["clusterIPs", "externalIPs"] {
            warnings.extend(spec.at(list).items().filter_map(ip::address_warning));
        }
        warnings.extend(ip::address_warning(spec.at("loadBalancerIP")));
        warnings.extend(spec.at("loadBalancerSourceRanges").items().flat_map(ip::cidr_warnings));
        warnings.extend(ignored_fields(spec.value));
        warnings
    }

    fn columns(&self) -> Vec<Column> {
        let mut columns = table::between([
            table::text("Type", "How the service is exposed."),
            table::text("Cluster-IP", "Its address inside the cluster."),
            table::text("External-IP", "Its addresses outside the cluster."),
            table::text("Port(s)", "Its ports, with their node ports."),
        ]);
        columns.push(table::text("Selector", "The pods that it sends traffic to.").wide());
        columns
    }

    fn cells(&self, service: &Value, now: Timestamp) -> Vec<Value> {
        let spec = &service["spec"];
        let external =
            load_balancer::addresses(service).into_iter().chain(spec["externalIPs"].texts());
        let external = match spec["type"].text() {
            "ExternalName" => spec["externalName"].text().into(),
            "LoadBalancer" => table::or(table::join(external), "<pending>"),
            _ => table::or(table::join(external), table::NONE),
        };
        let ports = spec["ports"].items().iter().map(|port| match port["nodePort"].int() {
            ..1 => format!("{}/{}", port["port"], port["protocol"].text()),
            node_port => format!("{}:{node_port}/{}", port["port"], port["protocol"].text()),
        });
        row![
            table::name(service),
            spec["type"].text(),
            table::or(spec["clusterIP"].text(), table::NONE),
            external,
            table::or(table::join(ports), table::NONE),
            age_cell(service, now),
            table::labels(&spec["selector"]),
        ]
    }
}

fn default_spec(spec: &mut Value) {
    spec.set_default("type", "ClusterIP");
    spec.set_default("sessionAffinity", "None");
    match spec["sessionAffinity"].text() {
        "None" => spec.set("sessionAffinityConfig", Value::Null),
        "ClientIP" => spec.set_default("sessionAffinityConfig.clientIP.timeoutSeconds", 10_800),
        _ => {}
    }
    for port in spec.items_mut("ports") {
        port.set_default("protocol", "TCP");
        if port["targetPort"].int() == 0 && port["targetPort"].text().is_empty() {
            port.set("targetPort", port["port"].int());
        }
    }
    if is_reached_from_outside(spec) {
        spec.set_default("externalTrafficPolicy", "Cluster");
    }
    if spec["type"] == "ClusterIP" || may_have_node_ports(spec) {
        spec.set_default("internalTrafficPolicy", "Cluster");
    }
    if is_balanced(spec) {
        spec.set_default("allocateLoadBalancerNodePorts", true);
    }
}

/// A change of type drops the fields that only the old type had, unless the client changed them.
fn drop_leftovers(spec: &mut Value, old: &Value) {
    let dropped = TYPED_FIELDS.iter().filter(|(fields, applies)| {
        applies(old) && !applies(spec) && fields.iter().all(|field| spec[field] == old[field])
    });
    let dropped: Vec<_> = dropped.flat_map(|(fields, _)| *fields).collect();
    dropped.into_iter().for_each(|field| spec.set(field, Value::Null));
    if may_have_node_ports(old) && !may_have_node_ports(spec) {
        let before: HashSet<_> = node_ports(old).collect();
        if node_ports(spec).all(|port| before.contains(&port)) {
            spec.items_mut("ports").iter_mut().for_each(|port| port.set("nodePort", Value::Null));
        }
    }
}

fn ignored_fields(spec: &Value) -> Vec<String> {
    let (headless, aliased) = (is_headless(spec), !has_cluster_ip(spec));
    let has = |field: &str| !spec[field].is_null();
    crate::common::names::complaints([
        (headless && has("loadBalancerIP"), "spec.loadBalancerIP is ignored for headless services"),
        (headless && has("externalIPs"), "spec.externalIPs is ignored for headless services"),
        (
            headless && spec["sessionAffinity"] != "None",
            "spec.SessionAffinity is ignored for headless services",
        ),
        (
            aliased && has("externalIPs"),
            r#"spec.externalIPs is ignored when spec.type is "ExternalName""#,
        ),
        (
            !aliased && has("externalName"),
            r#"spec.externalName is ignored when spec.type is not "ExternalName""#,
        ),
    ])
}
