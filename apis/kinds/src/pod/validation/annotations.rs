//! The annotations that mean something to a pod.

use foldhash::HashSet;
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors};
use serde_json::Value;

use super::scheduling;
use crate::common::Checks;
use crate::pod::profiles::{
    self, APPARMOR_FIELD, APPARMOR_PREFIX, POD_SECCOMP, SECCOMP_FIELD, SECCOMP_PREFIX,
};
use crate::pod::{CONTAINER_LISTS, MIRROR_ANNOTATION, each_container, is_windows, name_of};

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
const TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/tolerations";

pub fn validate(annotations: Cursor, spec: &Value, errors: &mut FieldErrors) {
    let mut containers = None;
    let container_names = || -> HashSet<_> {
        CONTAINER_LISTS.iter().flat_map(|list| spec[list].items()).map(name_of).collect()
    };
    for (key, at) in annotations.entries() {
        let text = at.text();
        if key == MIRROR_ANNOTATION && spec["nodeName"].is_null() {
            errors.invalid(at, "must set spec.nodeName if mirror pod annotation is set");
        } else if key == DELETION_COST && !is_deletion_cost(text) {
            errors.invalid(at, "must be a 32bit integer");
        } else if key == TOLERATIONS && !text.is_empty() {
            tolerations(annotations, errors);
        } else if key == POD_SECCOMP || key.starts_with(SECCOMP_PREFIX) {
            let at = annotations.field(key);
            match profiles::seccomp(text) {
                Some(profile) => errors.descending_path(at.holding(&profile["localhostProfile"])),
                None => errors.invalid(at, "must be a valid seccomp profile"),
            }
        } else if let Some(container) = key.strip_prefix(APPARMOR_PREFIX) {
            if !containers.get_or_insert_with(container_names).contains(container) {
                errors.invalid_as(at, container, "container not found");
            }
            if !text.is_empty() && profiles::apparmor(text).is_none() {
                errors.invalid(at, format_args!("invalid AppArmor profile name: {text:?}"));
            }
        }
    }
}

fn is_deletion_cost(text: &str) -> bool {
    text == "0" || !text.starts_with(['+', '0']) && text.parse::<i32>().is_ok()
}

fn tolerations(annotations: Cursor, errors: &mut FieldErrors) {
    let at = annotations.field(TOLERATIONS);
    match serde_json::from_str::<Option<Vec<serde_json::Map<_, _>>>>(at.text()) {
        Ok(list) => scheduling::tolerations(at.holding(&list.into()), errors),
        Err(cause) => errors.invalid_as(annotations, TOLERATIONS, cause),
    }
}

pub fn validate_change(annotations: Cursor, old: &Value, errors: &mut FieldErrors) {
    let mut refuse = |key: &str, action: &str| {
        let what = match key {
            MIRROR_ANNOTATION => "mirror pod annotation",
            _ if key.starts_with(APPARMOR_PREFIX) => "AppArmor annotations",
            _ => return,
        };
        errors.forbidden(annotations.key(key), format_args!("may not {action} {what}"));
    };
    let changed = old.entries().filter(|(key, value)| annotations.value[key] != **value);
    changed.for_each(|(key, _)| refuse(key, "remove or update"));
    let added = annotations.value.entries().filter(|(key, _)| old[key].is_null());
    added.for_each(|(key, _)| refuse(key, "add"));
}

/// A profile that both an annotation and a field name must be the same one.
pub fn match_fields(annotations: &Value, spec: Cursor, errors: &mut FieldErrors) {
    if let Some(text) = annotations[POD_SECCOMP].as_str() {
        compare("seccomp", spec.at(SECCOMP_FIELD), profiles::seccomp(text), errors);
    }
    each_container(spec, |container| {
        let annotation = |prefix| profiles::annotation(annotations, prefix, container.value);
        if let Some((_, text)) = annotation(SECCOMP_PREFIX) {
            compare("seccomp", container.at(SECCOMP_FIELD), profiles::seccomp(text), errors);
        }
        if let Some((_, text)) = annotation(APPARMOR_PREFIX).filter(|_| !is_windows(spec.value)) {
            let own = container.at(APPARMOR_FIELD);
            let effective = own.set().unwrap_or(own.holding(spec.value.at(APPARMOR_FIELD)));
            compare("apparmor", effective, profiles::apparmor(text), errors);
        }
    });
}

fn compare(system: &str, field: Cursor, annotated: Option<Value>, errors: &mut FieldErrors) {
    let (kind, annotated) = (field.at("type").text(), annotated.unwrap_or_default());
    let differs = |name: &str| field.value[name] != annotated[name];
    let (blamed, what) = match kind {
        "Localhost" | "RuntimeDefault" | "Unconfined" if differs("type") => ("type", "type"),
        "Localhost" if differs("localhostProfile") => ("localhostProfile", "profile"),
        _ => return,
    };
    let detail = format_args!("{system} {what} in annotation and field must match");
    errors.forbidden(field.at(blamed), detail);
}
