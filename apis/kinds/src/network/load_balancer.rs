//! The `status.loadBalancer` of Services and Ingresses.

use std::collections::BTreeSet;

use crate::common::ip;
use crate::common::prelude::*;

pub const POINTS: &str = "status.loadBalancer.ingress";

/// The places where the balancer takes traffic.
pub fn points(object: &Value) -> Cursor<'_, '_> {
    Cursor::named(POINTS, object.at(POINTS))
}

pub fn validate_point(point: Cursor, errors: &mut FieldErrors) {
    errors.named_if_any(point.at("ip"), ip::address);
    errors.named_if_any(point.at("hostname"), name::subdomain);
    refuse_address(point.at("hostname"), errors);
}

pub fn refuse_address(host: Cursor, errors: &mut FieldErrors) {
    if ip::parse(host.text()).is_some() {
        errors.invalid(host, "must be a DNS name, not an IP address");
    }
}

pub fn warnings(object: &Value) -> Vec<String> {
    let warning =
        |point: Cursor| ip::address_warning(Cursor::named(&point.to_string(), &point.value["ip"]));
    points(object).items().filter_map(warning).collect()
}

/// The address or else the name of each point, in order.
pub fn addresses(object: &Value) -> BTreeSet<&str> {
    let points = object.at(POINTS).items().iter();
    points.filter_map(|point| point["ip"].as_str().or(point["hostname"].as_str())).collect()
}
