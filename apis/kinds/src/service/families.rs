//! A Service's IP families, in a cluster that has only IPv4.

use std::collections::HashSet;

use super::{has_cluster_ip, is_headless};
use crate::common::ip;
use crate::common::prelude::*;

const FAMILIES: &str = "ipFamilies";
const POLICY: &str = "ipFamilyPolicy";

/// Fills in `ipFamilies` and `ipFamilyPolicy`, and refuses what the cluster cannot give.
pub fn settle(spec: &mut Value, old: Option<&Value>) -> Result<(), FieldErrors> {
    let old = old.unwrap_or(&Value::Null);
    let same = |field: &&str| spec[field] == old[field];
    let as_before = ["type", POLICY, FAMILIES, "clusterIP", "clusterIPs"].iter().all(same);
    if !has_cluster_ip(spec) || (as_before && spec[POLICY] == "PreferDualStack") {
        return Ok(());
    }
    // Its endpoints are written by hand, so they can be of any family.
    let unbound = spec["clusterIP"] == "None" && spec["selector"].count() == 0;
    let usual = if unbound { "RequireDualStack" } else { "SingleStack" };
    spec.set_default(POLICY, old[POLICY].as_str().unwrap_or(usual));
    stop_at_errors(spec, validate)?;

    let single = spec[POLICY] == "SingleStack";
    if single && spec[FAMILIES] == old[FAMILIES] && spec[FAMILIES].is_array() {
        spec.slot(FAMILIES).make_list().truncate(1);
    }
    stop_at_errors(spec, |spec, errors| validate_policy(spec, old, errors))?;
    if !unbound {
        stop_at_errors(spec, validate_available)?;
    }
    let families = spec.slot(FAMILIES).make_list();
    if families.is_empty() {
        families.push("IPv4".into());
    }
    if unbound && !single && families.len() == 1 {
        families.push(if families[0] == "IPv4" { "IPv6" } else { "IPv4" }.into());
    }
    Ok(())
}

fn stop_at_errors(
    spec: &Value,
    check: impl FnOnce(Cursor, &mut FieldErrors),
) -> Result<(), FieldErrors> {
    let mut errors = FieldErrors::default();
    check(Cursor::named("spec", spec), &mut errors);
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// Checks that the addresses and families are well formed and agree.
fn validate(spec: Cursor, errors: &mut FieldErrors) {
    let (addresses, families) = (spec.at("clusterIPs"), spec.at(FAMILIES));
    match (spec.at("clusterIP").set(), addresses.items().next()) {
        (Some(_), None) => errors.required(addresses, ""),
        (None, Some(_)) => {
            errors.invalid(addresses, "must be empty when `clusterIP` is not specified")
        }
        (Some(single), Some(first)) if single.value != first.value => {
            errors.invalid(addresses, "first value must match `clusterIP`");
        }
        _ => {}
    }
    let mut seen = HashSet::new();
    for family in families.items() {
        errors.one_of(family, &["IPv4", "IPv6"]);
        errors.unique(family, &mut seen);
    }
    errors.one_of(spec.at(POLICY), &["PreferDualStack", "RequireDualStack", "SingleStack"]);
    if !is_headless(spec.value) {
        validate_addresses(addresses, families.value, errors);
    }
}

fn validate_addresses(addresses: Cursor, families: &Value, errors: &mut FieldErrors) {
    let starts_with_none = addresses.value[0] == "None";
    if starts_with_none {
        errors.invalid(addresses, "'None' must be the first and only value");
    }
    addresses.items().skip(starts_with_none.into()).for_each(|it| errors.named(it, ip::address));
    if addresses.count() > 2 {
        errors.invalid(addresses, "may only hold up to 2 values");
    }
    let parsed: Option<Vec<_>> = addresses.value.texts().map(ip::parse).collect();
    let Some(parsed) = parsed else { return };
    if parsed.len() > 1 && !ip::spans_both_families(parsed.iter().copied()) {
        errors.invalid(addresses, "may specify no more than one IP for each IP family");
    }
    for (index, (address, family)) in parsed.into_iter().zip(families.texts()).enumerate() {
        if matches!(family, "IPv4" | "IPv6") && ip::family(address) != family {
            let detail =
                format_args!("expected an {family} value as indicated by `ipFamilies[{index}]`");
            errors.invalid(addresses.index(index), detail);
        }
    }
}

fn validate_policy(spec: Cursor, old: &Value, errors: &mut FieldErrors) {
    let (policy, addresses, families) = (spec.at(POLICY), spec.at("clusterIPs"), spec.at(FAMILIES));
    if policy.text() == "SingleStack" {
        for (list, what) in [(addresses, "cluster IPs"), (families, "IP families")] {
            if list.count() == 2 {
                let rule = "must be 'RequireDualStack' or 'PreferDualStack'";
                errors.invalid(policy, format_args!("{rule} when multiple {what} are specified"));
            }
        }
    } else if families.count() == 1 && old[FAMILIES].count() == 2 {
        errors.invalid(policy, "must be 'SingleStack' to release the secondary IP family");
    }
    for address in addresses.items().skip(families.count()) {
        if ip::parse(address.text()).is_some_and(|address| address.is_ipv6()) {
            let detail = "IPv6 is not configured on this cluster";
            errors.invalid_as(address, addresses.value.clone(), detail);
        }
    }
}

fn validate_available(spec: Cursor, errors: &mut FieldErrors) {
    if spec.at(POLICY).text() == "RequireDualStack" {
        errors.invalid(spec.at(POLICY), "this cluster is not configured for dual-stack services");
    }
    for family in spec.at(FAMILIES).items().filter(|family| family.text() != "IPv4") {
        errors.invalid(family, "not configured on this cluster");
    }
}
