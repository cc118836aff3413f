use std::collections::HashSet;

use crate::common::prelude::*;
use crate::common::{ip, names};

pub fn kind() -> Kind {
    builtin("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", EndpointSlice)
        .with_generation()
}

struct EndpointSlice;

impl Rules for EndpointSlice {
    fn default(&self, slice: &mut Value) {
        for port in slice.items_mut("ports") {
            port.set_default("name", "");
            port.set_default("protocol", "TCP");
        }
    }

    fn prepare(&self, slice: &mut Value, _: &Write) {
        for endpoint in slice.items_mut("endpoints") {
            endpoint.remove_at("deprecatedTopology");
        }
    }

    fn advances_generation(&self, new: &Value, old: &Value) -> bool {
        let differs = |list: &str| new[list].items() != old[list].items();
        differs("endpoints")
            || differs("ports")
            || new.at("metadata.labels") != old.at("metadata.labels")
    }

    fn validate(&self, slice: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(slice);
        let (family, ports, endpoints) =
            (root.at("addressType"), root.at("ports"), root.at("endpoints"));
        errors.required_one_of(family, &["FQDN", "IPv4", "IPv6"]);
        errors.all_immutable(slice, write, &["addressType"]);
        if errors.at_most_items(ports, 20_000) {
            let mut seen = HashSet::new();
            for port in ports.items() {
                errors.named_if_any(port.at("name"), name::label);
                errors.unique(port.at("name"), &mut seen);
                errors.one_of(port.at("protocol"), &["SCTP", "TCP", "UDP"]);
                errors.named_if_set(port.at("appProtocol"), name::qualified);
            }
        }
        let changed = write.old.is_none_or(|old| old["endpoints"] != *endpoints.value);
        if changed && errors.at_most_items(endpoints, 1000) {
            endpoints
                .items()
                .for_each(|endpoint| validate_endpoint(endpoint, family.text(), errors));
        }
    }

    fn warnings(&self, slice: &Value, write: &Write) -> Vec<String> {
        let mut warnings = Vec::new();
        if write.old.is_none() && slice["addressType"] == "FQDN" {
            warnings.push("spec.addressType: FQDN endpoints are deprecated".into());
        }
        for endpoint in Cursor::root(slice).at("endpoints").items() {
            warnings.extend(endpoint.at("addresses").items().filter_map(ip::address_warning));
        }
        warnings
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::text("AddressType", "The family of its addresses."),
            table::text("Ports", "The ports that each endpoint has."),
            table::text("Endpoints", "The endpoints' addresses."),
        ])
    }

    fn cells(&self, slice: &Value, now: Timestamp) -> Vec<Value> {
        let ports = slice["ports"].items().iter().map(|port| match port["port"].as_i64() {
            Some(number) => number.to_string(),
            None => port["name"].text().into(),
        });
        let addresses = || slice["endpoints"].items().iter().flat_map(|it| it["addresses"].texts());
        row![
            table::name(slice),
            slice["addressType"].text(),
            table::or(table::first_few(ports, slice["ports"].count()), table::UNSET),
            table::or(table::first_few(addresses(), addresses().count()), table::UNSET),
            age_cell(slice, now),
        ]
    }
}

fn validate_endpoint(endpoint: Cursor, family: &str, errors: &mut FieldErrors) {
    let addresses = endpoint.at("addresses");
    if addresses.count() == 0 {
        errors.required(addresses, "must contain at least 1 address");
    }
    errors.at_most_items(addresses, 100);
    for address in addresses.items() {
        let text = address.text();
        let malformed = match family {
            "IPv4" => ip::address(text),
            "IPv6" => ip::canonical_address(text),
            "FQDN" => {
                errors.required_name(address, names::full_domain);
                continue;
            }
            _ => continue,
        };
        if !malformed.is_empty() {
            errors.invalid_each(address, malformed);
            continue;
        }
        if ip::parse(text).map(ip::family) != Some(family) {
            errors.invalid_as(addresses, text, format_args!("must be an {family} address"));
        }
        errors.named(address, ip::routable);
    }
    errors.named_if_set(endpoint.at("nodeName"), name::subdomain);
    errors.named_if_set(endpoint.at("hostname"), name::label);
    validate_hints(endpoint.at("hints.forZones"), name::label_value, errors);
    validate_hints(endpoint.at("hints.forNodes"), name::subdomain, errors);
}

fn validate_hints(hints: Cursor, rule: fn(&str) -> name::Complaints, errors: &mut FieldErrors) {
    if errors.at_most_items(hints, 8) {
        let mut seen = HashSet::new();
        for hint in hints.items() {
            errors.unique(hint.at("name"), &mut seen);
            errors.named(hint.at("name"), rule);
        }
    }
}
