//! The event for an owner reference that crosses namespaces.

use insula_apis::{ApiError, Reason};
use insula_controllers::{Workspace, warning};
use insula_storage::{Key, Object, OwnerRef};
use serde_json::json;

use crate::Owner;

const COMPONENT: &str = "garbage-collector-controller";

/// Whether the reference fails only because its owner is not in the dependent's namespace.
pub fn crosses_namespaces(workspace: &Workspace, reference: &OwnerRef, owner: &Owner) -> bool {
    match owner {
        Owner::Unreachable => true,
        Owner::Gone(key) if !key.namespace.is_empty() => {
            let view = workspace.view();
            let mut namespaces = view.list(&insula_apis::Resource::NAMESPACES, "", None);
            namespaces.any(|namespace| {
                let elsewhere = Key { namespace: namespace.key().name.clone(), ..key.clone() };
                view.get(&elsewhere).is_some_and(|found| found.meta().uid == reference.uid)
            })
        }
        _ => false,
    }
}

pub async fn report(
    workspace: &Workspace,
    dependent: &Object,
    reference: &OwnerRef,
) -> Result<(), ApiError> {
    let OwnerRef { api_version, kind, name, uid, .. } = reference;
    let namespace = dependent.key().namespace.as_str();
    let message = format!(
        "ownerRef [{api_version}/{kind}, namespace: {namespace}, name: {name}, uid: {uid}] does \
         not exist in namespace {namespace:?}"
    );
    let mut event =
        warning(dependent, "invalid-owner", "OwnerRefInvalidNamespace", &message, workspace.now());
    event["source"] = json!({"component": COMPONENT});
    event["reportingComponent"] = COMPONENT.into();
    match workspace.client().create(event).await {
        // A terminating namespace takes no events, and that must not hold up collection.
        Err(error) if error.code() < 500 && !error.is(Reason::Conflict) => Ok(()),
        outcome => outcome,
    }
}
