//! The few changes that a pod's `spec` allows.

use foldhash::{HashMap, HashSet};
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors};
use serde_json::Value;

use super::WHOLE_POD;
use crate::common::{self, Checks};
use crate::pod::prepare::{forget_node_affinity, restore};
use crate::pod::resources::{COMPUTE, has_pod_level, qos_class};
use crate::pod::{REQUIRED_AFFINITY, is_mirror, is_sidecar, is_windows, name_of};

const LISTS: [&str; 2] = ["containers", "initContainers"];
const UPDATABLE: &str = "`spec.containers[*].image`,`spec.initContainers[*].image`,\
    `spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),\
    `spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)";

pub fn spec(spec: Cursor, old: &Value, errors: &mut FieldErrors) {
    if spec.value == old {
        return;
    }
    if let Some(list) = LISTS.iter().find(|list| spec.at(list).count() != old[list].count()) {
        return errors.forbidden(spec.at(list), "pod updates may not add or remove containers");
    }
    let deadline = spec.at("activeDeadlineSeconds");
    match (deadline.value.as_i64(), old["activeDeadlineSeconds"].as_i64()) {
        (Some(new), _) if i32::try_from(new).is_err() || new < 0 => return,
        (Some(new), Some(old)) if new > old => {
            return errors.invalid(deadline, "must be less than or equal to previous value");
        }
        (None, Some(_)) => {
            errors.invalid(deadline, "must not update from a positive integer to nil value");
        }
        _ => {}
    }
    tolerations_and_gates(spec, old, errors);
    let (mut rest, mut old_rest) = (spec.value.clone(), old.clone());
    restore(&mut rest, old, &["activeDeadlineSeconds", "schedulingGates", "tolerations"]);
    for list in LISTS {
        for (container, old) in rest.items_mut(list).iter_mut().zip(old[list].items()) {
            restore(container, old, &["image"]);
            if same_resources(container, old, |_| false) {
                restore(container, old, &["resources"]);
            }
        }
    }
    if old["schedulingGates"].count() > 0 {
        narrowed_placement(spec, old, errors);
        restore(&mut rest, old, &["nodeSelector"]);
        forget_node_affinity(&mut rest);
        forget_node_affinity(&mut old_rest);
    }
    let fields = rest.entries().chain(old_rest.entries()).map(|(field, _)| field);
    if let Some(changed) = fields.filter(|field| rest[field] != old_rest[field]).min() {
        let rule = "pod updates may not change fields other than";
        errors.forbidden(spec, format_args!("{rule} {UPDATABLE}\n{spec}.{changed} differs"));
    }
}

/// Whether two containers ask for the same, leaving out the resources that are `ignored`.
fn same_resources(one: &Value, other: &Value, ignored: impl Fn(&str) -> bool) -> bool {
    let amounts = |container: &Value, side| -> Value {
        let stated = container.at(side).entries().filter(|(resource, _)| !ignored(resource));
        stated.map(|(resource, amount)| (resource, amount.clone())).collect()
    };
    let agree = |side| common::resources::same_amounts(&amounts(one, side), &amounts(other, side));
    agree("resources.limits")
        && agree("resources.requests")
        && one.at("resources.claims") == other.at("resources.claims")
}

fn tolerations_and_gates(spec: Cursor, old: &Value, errors: &mut FieldErrors) {
    fn identity(toleration: &Value) -> [&str; 4] {
        ["key", "operator", "value", "effect"].map(|field| toleration[field].text())
    }
    let tolerations = spec.at("tolerations");
    let kept: HashSet<_> = tolerations.value.items().iter().map(identity).collect();
    if !old["tolerations"].items().iter().all(|old| kept.contains(&identity(old))) {
        let detail = "existing toleration can not be modified except its tolerationSeconds";
        errors.forbidden(tolerations, detail);
    }
    let mut known: HashSet<_> = old["schedulingGates"].items().iter().map(name_of).collect();
    let gates = spec.at("schedulingGates");
    for gate in (0..gates.count()).rev().map(|index| gates.index(index)) {
        let name = gate.at("name");
        if known.insert(name.text()) {
            let rule = "only deletion is allowed, but found new scheduling gate";
            errors.forbidden(name, format_args!("{rule} '{}'", name.text()));
        }
    }
}

/// While a pod is gated, its choice of nodes may shrink.
fn narrowed_placement(spec: Cursor, old: &Value, errors: &mut FieldErrors) {
    let selector = spec.at("nodeSelector");
    if old["nodeSelector"].entries().any(|(key, value)| selector.value[key] != *value) {
        let detail = "only additions to spec.nodeSelector are allowed (no mutations or deletions)";
        errors.invalid(selector, detail);
    }
    let path = format!("affinity.nodeAffinity.{REQUIRED_AFFINITY}.nodeSelectorTerms");
    let (terms, old_terms) = (spec.at(&path), old.at(&path).items());
    if !old_terms.is_empty() && old_terms.len() != terms.count() {
        let detail = "no additions/deletions to non-empty NodeSelectorTerms list are allowed";
        return errors.invalid(terms, detail);
    }
    for (term, old) in terms.items().zip(old_terms) {
        let extends = |list: &str| term.value[list].items().starts_with(old[list].items());
        // An empty term matches no node, so adding to it would widen the choice.
        let widens = old.count() == 0 && term.count() > 0;
        if widens || !extends("matchExpressions") || !extends("matchFields") {
            errors.invalid(term, "only additions are allowed (no mutations or deletions)");
        }
    }
}

pub fn ephemeral_containers(spec: Cursor, old: &Value, errors: &mut FieldErrors) {
    if is_mirror(old) {
        return refuse_whole("static pods do not support ephemeral containers", errors);
    }
    let list = spec.at("ephemeralContainers");
    let by_name: HashMap<_, _> = list.value.items().iter().map(|it| (name_of(it), it)).collect();
    for before in old.at("spec.ephemeralContainers").items() {
        let name = name_of(before);
        let change = match by_name.get(name) {
            None => "removed",
            Some(now) if *now != before => "changed",
            Some(_) => continue,
        };
        let detail = format_args!("existing ephemeral containers {name:?} may not be {change}\n");
        errors.forbidden(list, detail);
    }
}

fn refuse_whole(detail: &str, errors: &mut FieldErrors) {
    *errors = FieldErrors::default();
    errors.forbidden(WHOLE_POD, detail);
}

pub fn resize(spec: Cursor, old: &Value, errors: &mut FieldErrors) {
    let before = &old["spec"];
    if has_pod_level(before) || has_pod_level(spec.value) {
        return refuse_whole("pods with pod-level resources cannot be resized", errors);
    } else if is_mirror(old) {
        return refuse_whole("static pods cannot be resized", errors);
    } else if is_windows(before) {
        return refuse_whole("windows pods cannot be resized", errors);
    }
    let class = old.at("status.qosClass").text();
    if class != qos_class(spec.value) {
        errors.invalid_as(spec, class, "Pod QOS Class may not change as a result of resizing");
    }
    let mut statuses = old.at("status.containerStatuses").items().iter();
    let running = statuses.find(|status| !status.at("state.running").is_null());
    if running.is_some_and(|status| status["resources"].is_null()) {
        errors.forbidden(spec, "Pod running on node without support for resize");
    }
    if !keeps_order(spec, before, errors) {
        return;
    }
    for list in LISTS {
        for (container, old) in spec.at(list).items().zip(before[list].items()) {
            if let Some(detail) = resized_container(list, container, old, errors) {
                errors.forbidden(spec, detail);
            }
        }
    }
}

fn keeps_order(spec: Cursor, old: &Value, errors: &mut FieldErrors) -> bool {
    let found = errors.0.len();
    for list in LISTS {
        let containers = spec.at(list);
        if containers.count() != old[list].count() {
            errors.forbidden(
                containers,
                format_args!("{list} may not be added or removed on resize"),
            );
            continue;
        }
        for (container, old) in containers.items().zip(old[list].items()) {
            if name_of(container.value) != name_of(old) {
                let detail = format_args!("{list} may not be renamed or reordered on resize");
                errors.forbidden(container.at("name"), detail);
            }
        }
    }
    errors.0.len() == found
}

/// Returns what is wrong with the change as a whole, if anything.
fn resized_container(
    list: &str,
    container: Cursor,
    old: &Value,
    errors: &mut FieldErrors,
) -> Option<&'static str> {
    let is_main = list == "containers";
    if !is_main && !is_sidecar(old) {
        let detail = "resources for non-sidecar init containers are immutable";
        return (container.value != old).then_some(detail);
    }
    let stated = container.at("resources");
    for side in ["requests", "limits"] {
        if old["resources"][side].entries().any(|(name, _)| stated.value[side][name].is_null()) {
            errors.forbidden(stated.at(side), format_args!("resource {side} cannot be removed"));
        }
    }
    let allowed = same_resources(container.value, old, |resource| COMPUTE.contains(&resource))
        && container.value["resizePolicy"] == old["resizePolicy"];
    (!allowed).then_some(if is_main {
        "only cpu and memory resources are mutable"
    } else {
        "only cpu and memory resources for sidecar containers are mutable"
    })
}
