//! The fields of a `PodSpec` that have no module of their own.

use foldhash::HashSet;
use insula_apis::json::Json;
use insula_apis::name::{self, Complaints};
use insula_apis::{Cursor, FieldErrors, meta};
use serde_json::Value;

use super::{WHOLE_POD, containers, present, requirements, scheduling, security, volumes, windows};
use crate::common::{Checks, ip};
use crate::pod::MIRROR_ANNOTATION;

/// `pod_meta` is absent for a template, whose pods have no names yet.
pub fn validate(spec: Cursor, pod_meta: Option<&Value>, errors: &mut FieldErrors) {
    let pod_name = pod_meta.map_or("", |meta| meta["name"].text());
    let scope = containers::Scope {
        spec: spec.value,
        volumes: volumes::validate(spec.at("volumes"), pod_name, errors),
        claims: requirements::Claims::of(spec.value),
    };
    resource_claims(spec.at("resourceClaims"), pod_meta, errors);
    containers::validate(spec, &scope, errors);
    requirements::of_pod(spec, &scope.claims, errors);
    host_network_ports(spec, pod_meta.is_some(), errors);
    errors.one_of(spec.at("restartPolicy"), &["Always", "OnFailure", "Never"]);
    meta::validate_labels(spec.at("nodeSelector"), errors);
    security::of_pod(spec, errors);
    scheduling::validate(spec, errors);
    dns(spec, errors);
    windows::validate_pod(spec, errors);
    for gate in spec.at("readinessGates").items() {
        errors.named(gate.at("conditionType"), name::qualified);
    }
    let names = ["serviceAccountName", "nodeName", "priorityClassName", "runtimeClassName"];
    present(&spec, &names).for_each(|field| errors.named(field, name::subdomain));
    present(&spec, &["hostname", "subdomain"]).for_each(|field| errors.named(field, name::label));
    if let Some(deadline) = spec.at("activeDeadlineSeconds").set() {
        errors.in_range(deadline, 1..=i32::MAX.into());
    }
    for alias in spec.at("hostAliases").items() {
        errors.named(alias.at("ip"), ip::address);
        alias.at("hostnames").items().for_each(|host| errors.named(host, name::subdomain));
    }
}

fn resource_claims(claims: Cursor, pod_meta: Option<&Value>, errors: &mut FieldErrors) {
    let is_mirror = |meta: &Value| !meta["annotations"][MIRROR_ANNOTATION].is_null();
    if claims.count() > 0 && pod_meta.is_some_and(is_mirror) {
        return errors.forbidden(WHOLE_POD, "static pods do not support resource claims");
    }
    let mut names = HashSet::default();
    for claim in claims.items() {
        let name = claim.at("name");
        if !name.text().is_empty() && !names.insert(name.text()) {
            errors.duplicate(name);
        } else {
            errors.required_name(name, name::label);
        }
        let sources = ["resourceClaimName", "resourceClaimTemplateName"];
        match present(&claim, &sources).count() {
            0 => errors.invalid(
                claim,
                "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`",
            ),
            1 => {}
            _ => errors.invalid(
                claim,
                "at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified",
            ),
        }
        present(&claim, &sources).for_each(|source| errors.named(source, name::subdomain));
    }
}

fn host_network_ports(spec: Cursor, is_pod: bool, errors: &mut FieldErrors) {
    for container in spec.at("containers").items().filter(|_| spec.at("hostNetwork").flag()) {
        for port in container.at("ports").items() {
            let host = port.at("hostPort");
            if (is_pod || host.is_set()) && host.int() != port.at("containerPort").int() {
                let detail = "must match `containerPort` when `hostNetwork` is true";
                errors.invalid_as(host, host.int(), detail);
            }
        }
    }
}

fn dns(spec: Cursor, errors: &mut FieldErrors) {
    let (policy, config) = (spec.at("dnsPolicy"), spec.at("dnsConfig"));
    errors.one_of(policy, &["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"]);
    let (servers, searches) = (config.at("nameservers"), config.at("searches"));
    if policy.text() == "None" && !config.is_set() {
        return errors.required(config, "must provide `dnsConfig` when `dnsPolicy` is None");
    } else if policy.text() == "None" && servers.count() == 0 {
        let detail = "must provide at least one DNS nameserver when `dnsPolicy` is None";
        return errors.required(servers, detail);
    }
    if servers.count() > 3 {
        errors.invalid(servers, "must not have more than 3 nameservers");
    }
    servers.items().for_each(|server| errors.named(server, ip::address));
    if searches.count() > 32 {
        errors.invalid(searches, "must not have more than 32 search paths");
    }
    if searches.value.texts().map(|search| search.len() + 1).sum::<usize>() > 2048 + 1 {
        let detail =
            "must not have more than 2048 characters (including spaces) in the search list";
        errors.invalid(searches, detail);
    }
    searches.items().for_each(|search| errors.named(search, search_domain));
    for option in config.at("options").items().filter(|option| !option.at("name").is_set()) {
        errors.required(option, "must not be empty");
    }
}

fn search_domain(text: &str) -> Complaints {
    let domain = text.strip_suffix('.').unwrap_or(text);
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |label: &str| {
        let label = label.strip_prefix('_').unwrap_or(label);
        let inside = label.chars().all(|c| is_plain(c) || c == '-' || c == '_');
        inside && label.starts_with(is_plain) && label.ends_with(is_plain)
    };
    let rule = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, \
        '_', '-' or '.', and must start and end with an alphanumeric character";
    crate::common::names::complaints([
        (domain.len() > 253, "must be no more than 253 characters"),
        (text != "." && !domain.split('.').all(is_label), rule),
    ])
}
