//! IPAddresses and ServiceCIDRs. They are stored, but Services' addresses do not depend on them.

use insula_apis::Resource;

use super::API_VERSION;
use crate::common::ip::{self, Cidr};
use crate::common::prelude::*;

pub fn address_kind() -> Kind {
    builtin(API_VERSION, "IPAddress", "ipaddresses", IpAddress)
        .short(&["ip"])
        .cluster_scoped()
        .conduct(|conduct| conduct.name_rule = NameRule::PathSegment)
}

pub fn range_kind() -> Kind {
    builtin(API_VERSION, "ServiceCIDR", "servicecidrs", ServiceCidr)
        .cluster_scoped()
        .with_status()
        .conduct(|conduct| conduct.keeps_status_on_create = true)
}

struct IpAddress;

impl Rules for IpAddress {
    fn validate(&self, address: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(address);
        errors.named_if_any(root.at("metadata.name"), ip::canonical_address);
        errors.all_immutable(address, write, &["spec.parentRef"]);
        let parent = root.at("spec.parentRef");
        if !parent.is_set() {
            return errors.required(parent, "");
        }
        errors.named_if_any(parent.at("group"), name::subdomain);
        errors.required_name(parent.at("resource"), name::path_segment);
        errors.required_name(parent.at("name"), name::path_segment);
        errors.named(parent.at("namespace"), name::path_segment);
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::name(), table::text("ParentRef", "The object that has the address.")]
    }

    fn cells(&self, address: &Value, _: Timestamp) -> Vec<Value> {
        let part = |field: &str| address.at("spec.parentRef")[field].text();
        let resource = Resource::new(part("group"), part("resource")).as_str().to_lowercase();
        let parts = [&resource, part("namespace"), part("name")];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        row![table::name(address), parts.join("/")]
    }
}

struct ServiceCidr;

impl Rules for ServiceCidr {
    /// Upstream names them under a misspelt group, so none applies.
    fn reset_fields(&self, _: &str) -> &'static [&'static str] {
        &[]
    }

    fn prepare(&self, range: &mut Value, write: &Write) {
        if write.subresource == "status" {
            keep_metadata(range, write);
        }
    }

    fn validate(&self, range: &Value, write: &Write, errors: &mut FieldErrors) {
        let cidrs = Cursor::named("spec.cidrs", range.at("spec.cidrs"));
        let Some(old) = write.old.map(|old| old.at("spec.cidrs")) else {
            return validate_cidrs(cidrs, errors);
        };
        // The one change allowed is adding the other family.
        match (old.count(), cidrs.count()) {
            (1, 2) => validate_cidrs(cidrs, errors),
            (before, now) if before != now => return errors.immutable(cidrs, old),
            _ => {}
        }
        cidrs.items().zip(old.items()).for_each(|(cidr, old)| errors.immutable(cidr, old));
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::text("CIDRs", "The ranges of addresses.")])
    }

    fn cells(&self, range: &Value, now: Timestamp) -> Vec<Value> {
        row![table::name(range), table::join(range.at("spec.cidrs").texts()), age_cell(range, now)]
    }
}

fn validate_cidrs(cidrs: Cursor, errors: &mut FieldErrors) {
    match cidrs.count() {
        0 => return errors.required(cidrs, "at least one CIDR required"),
        3.. => return errors.invalid(cidrs, "may only hold up to 2 values"),
        _ => cidrs.items().for_each(|cidr| errors.named(cidr, ip::canonical_cidr)),
    }
    let parsed: Vec<_> = cidrs.value.texts().filter_map(Cidr::parse).map(|it| it.address).collect();
    if parsed.len() == 2 && !ip::spans_both_families(parsed.into_iter()) {
        let detail = "may specify no more than one IP for each IP family, i.e 192.168.0.0/24 and 2001:db8::/64";
        errors.invalid(cidrs, detail);
    }
}
