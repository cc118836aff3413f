//! Emptying a deleted namespace.

use std::sync::Arc;

use insula_apis::ApiError;
use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_controllers::sweep::{NAMESPACE_FINALIZER, Progress, Remainder, in_namespace, sweep};
use insula_controllers::{Next, Workspace};
use insula_storage::{Check, Object};
use serde_json::Value;
use smol_str::SmolStr;

/// Takes the next step. `namespace` is absent if someone removed its finalizer by force.
pub async fn advance(
    name: &SmolStr,
    namespace: Option<&Arc<Object>>,
    workspace: &Workspace,
) -> Result<Next, ApiError> {
    let (view, client) = (workspace.view(), workspace.client());
    let content = || in_namespace(view, name);
    let (namespace, remainder) = match (namespace, sweep(workspace, content).await?) {
        (_, Progress::Deleting) => return Ok(Next::Now),
        (None, _) => return Ok(Next::Never),
        (Some(namespace), Progress::Waiting(remainder)) => (namespace, Some(remainder)),
        (Some(namespace), Progress::Empty) => (namespace, None),
    };
    let mut value = namespace.value();
    let is_last_holder = namespace.meta().finalizers.is_empty()
        && value.at("spec.finalizers").texts().all(|finalizer| finalizer == NAMESPACE_FINALIZER);
    let is_empty = remainder.is_none();
    // Conditions are only worth a write if the namespace will be there to show them.
    if !(is_empty && is_last_holder) {
        let before = value["status"].clone();
        set_conditions(&mut value, &remainder.unwrap_or_default(), workspace.now());
        if value["status"] != before {
            return client
                .update(namespace, "status", value, Vec::new())
                .await
                .map(|()| Next::Never);
        }
    }
    if is_empty
        && value.at("spec.finalizers").texts().any(|finalizer| finalizer == NAMESPACE_FINALIZER)
    {
        value
            .slot("spec.finalizers")
            .make_list()
            .retain(|finalizer| finalizer != NAMESPACE_FINALIZER);
        client
            .update(namespace, "finalize", value, vec![Check::NamespaceEmpty(name.clone())])
            .await?;
    }
    Ok(Next::Never)
}

/// Upstream's five conditions. Only the last two can be true here.
fn set_conditions(namespace: &mut Value, remainder: &Remainder, now: Timestamp) {
    let (resources, finalizers) = (remainder.resources(), remainder.finalizers("namespace"));
    let conditions = [
        (
            "NamespaceDeletionDiscoveryFailure",
            None,
            "ResourcesDiscovered",
            "All resources successfully discovered",
        ),
        (
            "NamespaceDeletionGroupVersionParsingFailure",
            None,
            "ParsedGroupVersions",
            "All legacy kube types successfully parsed",
        ),
        (
            "NamespaceDeletionContentFailure",
            None,
            "ContentDeleted",
            "All content successfully deleted, may be waiting on finalization",
        ),
        (
            "NamespaceContentRemaining",
            resources.as_deref().map(|message| ("SomeResourcesRemain", message)),
            "ContentRemoved",
            "All content successfully removed",
        ),
        (
            "NamespaceFinalizersRemaining",
            finalizers.as_deref().map(|message| ("SomeFinalizersRemain", message)),
            "ContentHasNoFinalizers",
            "All content-preserving finalizers finished",
        ),
    ];
    for (kind, trouble, fine_reason, fine_message) in conditions {
        let (reason, message) = trouble.unwrap_or((fine_reason, fine_message));
        Condition { kind, holds: trouble.is_some(), reason, message }.set_on(namespace, now);
    }
}
