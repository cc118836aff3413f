//! The `binding` subresource, which assigns a pod to a node.

use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{ApiError, Cursor, FieldErrors, Kind, Resource, Rules};
use serde_json::{Value, json};

use super::conditions;
use crate::common::{Build, builtin};

/// `bindings`, the older way to the subresource.
pub(crate) fn kind() -> Kind {
    struct Binding;
    impl Rules for Binding {}
    builtin("v1", "Binding", "bindings", Binding).conduct(|conduct| conduct.create_only = true)
}

/// Applies a `Binding` to its pod. Store the result as it is: an update would refuse the change,
/// and `generation` does not advance.
pub fn bind(pod: &mut Value, binding: &Value, now: Timestamp) -> Result<(), ApiError> {
    check_binding(pod, binding)?;
    let (name, node) = (pod.at("metadata.name").text(), pod.at("spec.nodeName").text());
    let refuse = |why: &str| {
        Err(ApiError::conflict(
            &Resource::of("pods/binding"),
            name,
            format_args!("pod {name} {why}"),
        ))
    };
    if !pod.at("metadata.deletionTimestamp").is_null() {
        return refuse("is being deleted, cannot be assigned to a host");
    } else if !node.is_empty() {
        return refuse(&format!("is already assigned to node {node:?}"));
    } else if pod.at("spec.schedulingGates").count() > 0 {
        return refuse("has non-empty .spec.schedulingGates");
    }
    pod.set("spec.nodeName", binding.at("target.name").clone());
    for (key, value) in binding.at("metadata.annotations").entries() {
        pod.slot("metadata.annotations").make_object().insert(key.into(), value.clone());
    }
    conditions::set_on_pod(pod, json!({"type": "PodScheduled", "status": "True"}), now);
    Ok(())
}

fn check_binding(pod: &Value, binding: &Value) -> Result<(), ApiError> {
    let name = pod.at("metadata.name").text();
    if binding.at("metadata.name") != name {
        return Err(ApiError::bad_request("name in URL does not match name in Binding object"));
    }
    let mut errors = FieldErrors::default();
    let target = Cursor::named("target", &binding["target"]);
    if !matches!(target.at("kind").text(), "" | "Node") {
        errors.one_of(target.at("kind"), &["Node", "<empty>"]);
    }
    if target.at("name").text().is_empty() {
        errors.required(target.at("name"), "");
    }
    if !errors.is_empty() {
        return Err(ApiError::unclassified(errors));
    }
    for (path, label) in [("metadata.uid", "UID"), ("metadata.resourceVersion", "ResourceVersion")]
    {
        let (wanted, found) = (binding.at(path).text(), pod.at(path).text());
        if !wanted.is_empty() && wanted != found {
            let why = format_args!(
                "Precondition failed: {label} in precondition: {wanted}, {label} in object meta: \
                 {found}"
            );
            return Err(ApiError::conflict(&Resource::PODS, name, why));
        }
    }
    Ok(())
}
