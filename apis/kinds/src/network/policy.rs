use super::API_VERSION;
use crate::common::ip::{self, Cidr};
use crate::common::prelude::*;

/// Each list of rules, and the list of peers in a rule.
const DIRECTIONS: [(&str, &str); 2] = [("spec.ingress", "from"), ("spec.egress", "to")];

pub fn kind() -> Kind {
    builtin(API_VERSION, "NetworkPolicy", "networkpolicies", NetworkPolicy)
        .short(&["netpol"])
        .with_generation()
}

struct NetworkPolicy;

impl Rules for NetworkPolicy {
    fn default(&self, policy: &mut Value) {
        for (rules, _) in DIRECTIONS {
            let ports = policy.items_mut(rules).iter_mut().flat_map(|rule| rule.items_mut("ports"));
            ports.for_each(|port| port.set_default("protocol", "TCP"));
        }
        let types: &[_] = match policy.at("spec.egress").count() {
            0 => &["Ingress"],
            _ => &["Ingress", "Egress"],
        };
        policy.set_default("spec.policyTypes", types);
    }

    fn validate(&self, policy: &Value, _: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(policy);
        meta::validate_selector(root.at("spec.podSelector"), errors);
        for (rules, peers) in DIRECTIONS {
            for rule in root.at(rules).items() {
                rule.at("ports").items().for_each(|port| validate_port(port, errors));
                rule.at(peers).items().for_each(|peer| validate_peer(peer, errors));
            }
        }
        let types = root.at("spec.policyTypes");
        if types.count() > 2 {
            return errors.invalid(types, "may not specify more than two policyTypes");
        }
        types.items().for_each(|direction| errors.one_of(direction, &["Ingress", "Egress"]));
    }

    fn warnings(&self, policy: &Value, _: &Write) -> Vec<String> {
        let mut warnings = Vec::new();
        for (rules, peers) in DIRECTIONS {
            for rule in Cursor::root(policy).at(rules).items() {
                for peer in rule.at(peers).items() {
                    warnings.extend(ip::cidr_warnings(peer.at("ipBlock.cidr")));
                    warnings.extend(peer.at("ipBlock.except").items().flat_map(ip::cidr_warnings));
                }
            }
        }
        warnings
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::text("Pod-Selector", "The pods that it applies to.")])
    }

    fn cells(&self, policy: &Value, now: Timestamp) -> Vec<Value> {
        row![
            table::name(policy),
            table::selector(policy.at("spec.podSelector")),
            age_cell(policy, now)
        ]
    }
}

fn validate_port(range: Cursor, errors: &mut FieldErrors) {
    let (port, end) = (range.at("port"), range.at("endPort"));
    errors.one_of(range.at("protocol"), &["TCP", "UDP", "SCTP"]);
    if port.is_set() {
        errors.port_or_name(port);
    }
    match port.value {
        _ if !end.is_set() => {}
        Value::Null => errors.invalid(end, "may not be specified when `port` is not specified"),
        Value::String(_) => errors.invalid(end, "may not be specified when `port` is non-numeric"),
        _ if end.int() < port.int() => {
            errors.invalid(end, "must be greater than or equal to `port`")
        }
        _ => errors.port(end),
    }
}

fn validate_peer(peer: Cursor, errors: &mut FieldErrors) {
    meta::validate_selector(peer.at("podSelector"), errors);
    meta::validate_selector(peer.at("namespaceSelector"), errors);
    if peer.count() == 0 {
        errors.required(peer, "must specify a peer");
    }
    let Some(block) = peer.at("ipBlock").set() else { return };
    if peer.count() > 1 {
        errors.forbidden(peer, "may not specify both ipBlock and another peer");
    }
    errors.required_name(block.at("cidr"), ip::cidr);
    let Some(whole) = Cidr::parse(block.at("cidr").text()) else { return };
    for except in block.at("except").items() {
        errors.named(except, ip::cidr);
        let is_outside =
            |part: Cidr| !whole.contains(part.network()) || part.length <= whole.length;
        if Cidr::parse(except.text()).is_some_and(is_outside) {
            errors.invalid(except, "must be a strict subset of `cidr`");
        }
    }
}
