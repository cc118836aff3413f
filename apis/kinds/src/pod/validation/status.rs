//! Writes to a pod's `status`.

use foldhash::HashSet;
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem, name};
use serde_json::Value;

use super::{forbid, security};
use crate::common::{Checks, ip};
use crate::pod::{is_sidecar, is_windows, name_of};

pub fn validate(status: Cursor, old: &Value, errors: &mut FieldErrors) {
    let (spec, before) = (&old["spec"], &old["status"]);
    let conditions = status.at("conditions");
    for condition in conditions.items() {
        errors.named(condition.at("Type").holding(&condition.value["type"]), name::qualified);
    }
    for holder in conditions.items().chain([status]) {
        if holder.at("observedGeneration").int() < 0 {
            errors.invalid(holder.at("observedGeneration"), "must be a non-negative integer");
        }
    }
    errors.named_if_any(status.at("nominatedNodeName"), name::subdomain);
    errors.immutable(status.at("qosClass"), &before["qosClass"]);
    let init = spec["initContainers"].items().iter();
    let sidecars: HashSet<_> = init.filter(|it| is_sidecar(it)).map(name_of).collect();
    for list in ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"] {
        let may_restart = |ended: &Value| match (list, spec["restartPolicy"].text()) {
            ("ephemeralContainerStatuses", _) => false,
            ("initContainerStatuses", _) if sidecars.contains(name_of(ended)) => true,
            (_, "OnFailure") => ended.at("state.terminated.exitCode") != 0,
            (_, policy) => policy == "Always",
        };
        transitions(status.at(list), &before[list], may_restart, errors);
        for container in status.at(list).items() {
            if is_windows(spec) {
                forbid(container, &["user.linux"], "cannot be set for a windows pod", errors);
            } else {
                security::ids(container.at("user.linux"), &["uid", "gid"], errors);
            }
        }
    }
    claims(status.at("resourceClaimStatuses"), spec, errors);
    addresses(status.at("podIPs"), errors);
    let hosts = status.at("hostIPs");
    if hosts.count() > 0 && hosts.value[0]["ip"].text() != status.at("hostIP").text() {
        errors.invalid(hosts.index(0).at("ip"), "must be equal to `hostIP`");
    }
    addresses(hosts, errors);
}

fn transitions(
    statuses: Cursor,
    before: &Value,
    may_restart: impl Fn(&Value) -> bool,
    errors: &mut FieldErrors,
) {
    let has_ended = |status: &Value| !status.at("state.terminated").is_null();
    let live = statuses.value.items().iter().filter(|status| !has_ended(status));
    let live: HashSet<_> = live.map(name_of).collect();
    for (index, old) in before.items().iter().enumerate() {
        if has_ended(old) && !may_restart(old) && live.contains(name_of(old)) {
            let detail = "may not be transitioned to non-terminated state";
            errors.forbidden(statuses.index(index).at("state"), detail);
        }
    }
}

fn claims(statuses: Cursor, spec: &Value, errors: &mut FieldErrors) {
    let claims: HashSet<_> = spec["resourceClaims"].items().iter().map(name_of).collect();
    let mut seen = HashSet::default();
    for status in statuses.items() {
        let name = status.at("name");
        if !claims.contains(name.text()) {
            errors.invalid(name, "must match the name of an entry in `spec.resourceClaims`");
        }
        if !seen.insert(name.text()) {
            errors.duplicate(name);
        }
        if let Some(claim) = status.value.get("resourceClaimName") {
            errors.named(name.holding(claim), name::subdomain);
        }
    }
}

fn addresses(list: Cursor, errors: &mut FieldErrors) {
    list.items().for_each(|item| errors.named(item.holding(&item.value["ip"]), ip::address));
    let parsed = list.value.items().iter().map(|item| ip::parse(item["ip"].text()));
    let families: Option<Vec<_>> = parsed.map(|address| address.map(ip::family)).collect();
    match families.as_deref() {
        _ if list.count() < 2 => return,
        Some([one, other]) if one != other => return,
        Some(_) => {}
        None => errors.add(Problem::Internal, list, "failed to check for dual stack"),
    }
    errors.invalid(list, "may specify no more than one IP for each IP family");
}
