//! Kinds that route and filter traffic, other than Service.

mod addresses;
mod endpoint_slice;
pub mod endpoints;
pub mod ingress;
mod ingress_class;
pub mod load_balancer;
mod policy;

use insula_apis::Kind;

const API_VERSION: &str = "networking.k8s.io/v1";

pub fn kinds() -> [Kind; 7] {
    [
        addresses::address_kind(),
        addresses::range_kind(),
        endpoint_slice::kind(),
        endpoints::kind(),
        ingress::kind(),
        ingress_class::kind(),
        policy::kind(),
    ]
}
