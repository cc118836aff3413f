//! Giving a Service its cluster IP and node ports.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr};

use insula_apis::ApiError;

use super::pool::{ADDRESSES, NODE_PORTS, Pool, Refusal};
use super::{
    families, gets_node_ports, has_cluster_ip, has_health_check, is_headless, may_have_node_ports,
    node_ports,
};
use crate::common::ip;
use crate::common::prelude::*;

const HEALTH_PORT: &str = "healthCheckNodePort";

/// One string for each cluster IP and node port that a stored Service holds, such as
/// `ip/10.0.0.7` and `port/30080`. No two Services of a workspace may share one.
pub fn claims(service: &Value) -> Vec<String> {
    let spec = &service["spec"];
    let addresses = spec["clusterIPs"].texts().filter_map(address_number);
    let ports: BTreeSet<_> = held_ports(spec).collect();
    let ports = ports.into_iter().map(|port| NODE_PORTS.claim(port));
    addresses.map(|address| ADDRESSES.claim(address)).chain(ports).collect()
}

/// Completes a written Service's addresses, IP families and node ports, or refuses it.
///
/// `taken` says whether another object holds a claim. Call this before [`Kind::prepare_create`] or
/// [`Kind::prepare_update`], and not for a write to `status`.
pub fn allocate(
    service: &mut Value,
    old: Option<&Value>,
    taken: impl Fn(&str) -> bool,
) -> Result<(), ApiError> {
    let (spec, old) = (service.slot("spec"), old.map(|old| &old["spec"]));
    if let Some(old) = old {
        carry_over(spec, old);
    }
    pair_cluster_ips(spec, old);
    let outcome = families::settle(spec, old)
        .map_err(Failure::Invalid)
        .and_then(|()| allocate_address(spec, old, Pool::new(ADDRESSES, &taken)))
        .and_then(|()| allocate_ports(spec, old, Pool::new(NODE_PORTS, &taken)));
    outcome.map_err(|failure| match failure {
        Failure::Invalid(errors) => ApiError::invalid("", "Service", table::name(service), &errors),
        Failure::Internal(cause) => ApiError::internal(cause),
        Failure::Unclassified(cause) => ApiError::unclassified(cause),
    })
}

enum Failure {
    Invalid(FieldErrors),
    Internal(String),
    Unclassified(String),
}

fn invalid(field: impl std::fmt::Display, value: impl Into<Value>, detail: &str) -> Failure {
    let mut errors = FieldErrors::default();
    errors.invalid_as(field, value, detail);
    Failure::Invalid(errors)
}

fn full(what: &str) -> Failure {
    Failure::Internal(format!("failed to allocate a {what}: range is full"))
}

fn address_number(text: &str) -> Option<u32> {
    match ip::parse(text)? {
        IpAddr::V4(address) => Some(address.to_bits()),
        IpAddr::V6(_) => None,
    }
}

fn held_ports(spec: &Value) -> impl Iterator<Item = u32> {
    let all = node_ports(spec).chain(spec[HEALTH_PORT].as_i64());
    all.filter(|_| may_have_node_ports(spec)).filter_map(|port| port.try_into().ok())
}

/// An update keeps what was allocated without having to repeat it.
fn carry_over(spec: &mut Value, old: &Value) {
    let mut inherit = |field: &str, applies: fn(&Value) -> bool| {
        if applies(old) && applies(spec) && spec[field].is_null() {
            spec.set(field, old[field].clone());
        }
    };
    inherit("clusterIP", has_cluster_ip);
    inherit("clusterIPs", has_cluster_ip);
    inherit(HEALTH_PORT, has_health_check);
    if gets_node_ports(old) && gets_node_ports(spec) {
        let named: HashSet<_> = node_ports(spec).collect();
        let before =
            old["ports"].items().iter().map(|it| (it["name"].text(), it["nodePort"].as_i64()));
        let before: HashMap<_, _> = before.collect();
        for port in spec.items_mut("ports").iter_mut().filter(|port| port["nodePort"].is_null()) {
            let had = before.get(port["name"].text()).copied().flatten();
            port.set("nodePort", had.filter(|number| !named.contains(number)));
        }
    }
}

/// Makes `clusterIPs` follow `clusterIP`, for clients that know only the latter.
fn pair_cluster_ips(spec: &mut Value, old: Option<&Value>) {
    let old = old.unwrap_or(&Value::Null);
    if spec["clusterIP"] == old["clusterIP"] {
        if spec["clusterIPs"].is_null() {
            spec.set("clusterIPs", old["clusterIPs"].clone());
        }
    } else if spec["clusterIPs"] == old["clusterIPs"] {
        spec.set("clusterIPs", spec["clusterIP"].as_str().map(|address| json!([address])));
    }
}

fn allocate_address(spec: &mut Value, old: Option<&Value>, mut pool: Pool) -> Result<(), Failure> {
    if !has_cluster_ip(spec) || is_headless(spec) || old.is_some_and(has_cluster_ip) {
        return Ok(());
    }
    let Some(wanted) = spec["clusterIP"].as_str() else {
        let address =
            Ipv4Addr::from_bits(pool.pick().ok_or_else(|| full("serviceIP"))?).to_string();
        spec.set("clusterIPs", json!([address]));
        spec.set("clusterIP", address);
        return Ok(());
    };
    let why = match address_number(wanted).map(|number| pool.take(number)) {
        Some(Ok(())) => return Ok(()),
        Some(Err(Refusal::Taken)) => "provided IP is already allocated",
        _ => "the provided network does not match the current range",
    };
    let detail = format!("failed to allocate IP {wanted}: {why}");
    Err(invalid("spec.clusterIPs", spec["clusterIPs"].clone(), &detail))
}

fn take_port(pool: &mut Pool, port: i64) -> Result<(), &'static str> {
    pool.take(port.try_into().unwrap_or(0)).map_err(|refusal| match refusal {
        Refusal::Taken => "provided port is already allocated",
        Refusal::OutOfRange => {
            "provided port is not in the valid range. The range of valid ports is 30000-32767"
        }
    })
}

fn allocate_ports(spec: &mut Value, old: Option<&Value>, mut pool: Pool) -> Result<(), Failure> {
    if !may_have_node_ports(spec) {
        return Ok(());
    }
    pool.held.extend(old.into_iter().flat_map(held_ports));
    take_named_ports(spec, old, &mut pool)?;
    let needs_health_port = has_health_check(spec) && !old.is_some_and(has_health_check);
    if needs_health_port && let Some(port) = spec[HEALTH_PORT].as_i64() {
        take_port(&mut pool, port).map_err(|why| {
            let what = format_args!("requested HealthCheck NodePort {port}");
            Failure::Internal(format!("failed to allocate {what}: {why}"))
        })?;
    }
    if gets_node_ports(spec) {
        pick_other_ports(spec.items_mut("ports"), old.is_none(), &mut pool)?;
    }
    if needs_health_port && spec[HEALTH_PORT].is_null() {
        spec.set(HEALTH_PORT, pool.pick().ok_or_else(|| full("HealthCheck NodePort"))?);
    }
    Ok(())
}

/// Takes the node ports that are asked for by number. Several entries may name the same one; in a
/// create, only if they have the same `port`.
fn take_named_ports(spec: &Value, old: Option<&Value>, pool: &mut Pool) -> Result<(), Failure> {
    let before = old.filter(|old| may_have_node_ports(old)).into_iter().flat_map(node_ports);
    let mut granted: HashSet<_> = before.map(|number| (number, None)).collect();
    let mut listed = HashSet::new();
    for (index, port) in spec["ports"].items().iter().enumerate() {
        let Some(number) = port["nodePort"].as_i64() else { continue };
        if granted.insert((number, old.is_none().then(|| port["port"].int()))) {
            let field = format_args!("spec.ports[{index}].nodePort");
            take_port(pool, number).map_err(|why| invalid(field, number, why))?;
        }
        let protocol = port["protocol"].text();
        if old.is_some() && !listed.insert((protocol, number)) {
            return Err(Failure::Unclassified(format!(
                "duplicate nodePort: {{{protocol} {number}}}"
            )));
        }
    }
    Ok(())
}

/// If `shared`, entries that differ only in protocol get the same node port.
fn pick_other_ports(ports: &mut [Value], shared: bool, pool: &mut Pool) -> Result<(), Failure> {
    let named =
        ports.iter().rev().filter_map(|it| Some((it["port"].int(), it["nodePort"].as_i64()?)));
    let mut given: HashMap<_, _> = named.collect();
    for port in ports.iter_mut().filter(|port| port["nodePort"].is_null()) {
        let number = match given.get(&port["port"].int()) {
            Some(number) if shared => *number,
            _ => pool.pick().ok_or_else(|| full("nodePort"))?.into(),
        };
        given.insert(port["port"].int(), number);
        port.set("nodePort", number);
    }
    Ok(())
}
