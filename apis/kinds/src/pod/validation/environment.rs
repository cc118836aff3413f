//! Environment variables, and the references to a pod's own fields that volumes share with them.

use insula_apis::name::{self, Complaints, NameRule};
use insula_apis::quantity::Quantity;
use insula_apis::{Cursor, FieldErrors};

use super::present;
use crate::common::{Checks, names, resources};

const VARIABLE_FIELDS: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
const MAPS: [&str; 2] = ["metadata.annotations", "metadata.labels"];
/// Fields that can be named, although nothing exposes them.
const UNEXPOSED_FIELDS: [&str; 3] = ["spec.restartPolicy", "spec.schedulerName", "status.phase"];
const RESOURCES: &[&str] = &[
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
];
const BYTE_DIVISORS: &str = "1, 1k, 1M, 1G, 1T, 1P, 1E, 1Ki, 1Mi, 1Gi, 1Ti, 1Pi, 1Ei";
const ONLY_ONE: &str = "may not have more than one field specified at a time";

pub fn validate(container: Cursor, errors: &mut FieldErrors) {
    for variable in container.at("env").items() {
        errors.required_name(variable.at("name"), variable_name);
        if let Some(source) = variable.at("valueFrom").set() {
            value_source(source, variable.at("value").is_set(), errors);
        }
    }
    let sources = container.at("envFrom");
    for source in sources.items() {
        errors.named_if_any(source.at("prefix"), variable_name);
        let references = || present(&source, &["configMapRef", "secretRef"]);
        for reference in references() {
            errors.required_name(reference.at("name"), |it| NameRule::default().check_prefix(it));
        }
        match references().count() {
            0 => {
                errors.invalid_as(sources, "", "must specify one of: `configMapRef` or `secretRef`")
            }
            1 => {}
            _ => errors.invalid_as(sources, "", ONLY_ONE),
        }
    }
}

fn variable_name(text: &str) -> Complaints {
    let rule = "a valid environment variable name must consist only of printable ASCII characters \
        other than '='";
    names::complaints([(text.bytes().any(|b| b == b'=' || !(b' '..=b'~').contains(&b)), rule)])
}

fn value_source(source: Cursor, has_value: bool, errors: &mut FieldErrors) {
    if let Some(reference) = source.at("fieldRef").set() {
        field_reference(reference, VARIABLE_FIELDS, errors);
    }
    if let Some(reference) = source.at("resourceFieldRef").set() {
        resource_reference(reference, false, errors);
    }
    for reference in present(&source, &["configMapKeyRef", "secretKeyRef"]) {
        errors.named(reference.at("name"), name::subdomain);
        errors.required_name(reference.at("key"), names::config_key);
    }
    let detail = match source.count() {
        0 => {
            "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"
        }
        _ if has_value => "may not be specified when `value` is not empty",
        1 => return,
        _ => ONLY_ONE,
    };
    errors.invalid_as(source, "", detail);
}

pub fn field_reference(reference: Cursor, supported: &[&str], errors: &mut FieldErrors) {
    let (version, at) = (reference.at("apiVersion").text(), reference.at("fieldPath"));
    if !errors.has_text(at) {
        return;
    }
    let path = if at.text() == "spec.host" { "spec.nodeName" } else { at.text() };
    let subscripted = path.strip_suffix("']").and_then(|path| path.split_once("['"));
    let is_known = [VARIABLE_FIELDS, &MAPS, &UNEXPOSED_FIELDS].iter().any(|it| it.contains(&path));
    let fault = match subscripted {
        _ if version != "v1" => format!("unsupported pod version: {version}"),
        Some((map, key)) if MAPS.contains(&map) => {
            let key = if map == "metadata.labels" { key.into() } else { key.to_lowercase() };
            return errors.named(reference.holding(&key.into()), name::qualified);
        }
        Some(_) => format!("field label does not support subscript: {path}"),
        None if supported.contains(&path) => return,
        None if is_known => return errors.one_of(at, supported),
        None => format!("field label not supported: {path}"),
    };
    errors.invalid(at, format_args!("error converting fieldPath: {fault}"));
}

pub fn resource_reference(reference: Cursor, needs_container: bool, errors: &mut FieldErrors) {
    let (at, divisor) = (reference.at("resource"), reference.at("divisor"));
    let sides = at.text().split_once('.').filter(|(side, _)| ["limits", "requests"].contains(side));
    let resource = sides.map_or("", |(_, resource)| resource);
    if needs_container && !reference.at("containerName").is_set() {
        errors.required(reference.at("containerName"), "");
    } else if !resources::is_huge_pages(resource) {
        errors.required_one_of(at, RESOURCES);
    }
    let (divisors, separator, described) = match resource {
        "cpu" => ("1m and 1", " and ", "cpu"),
        "memory" => (BYTE_DIVISORS, ", ", "memory"),
        "ephemeral-storage" => (BYTE_DIVISORS, ", ", "local ephemeral storage"),
        _ if resources::is_huge_pages(resource) => (BYTE_DIVISORS, ", ", "hugepages"),
        _ => return,
    };
    let is_supported = divisors.split(separator).any(|supported| supported == divisor.text());
    if Quantity::of(divisor.value).nanos != 0 && !is_supported {
        let detail = format_args!(
            "only divisor's values {divisors} are supported with the {described} resource"
        );
        errors.invalid_as(divisor, at.text(), detail);
    }
}
