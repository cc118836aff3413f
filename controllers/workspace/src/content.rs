//! The deleted workspace's own side.

use insula_apis::cluster::CONTENT_FINALIZER;
use insula_apis::condition::Condition;
use insula_apis::{ApiError, Resource};
use insula_controllers::sweep::{Progress, sweep};
use insula_controllers::{MetadataEdit, Next, Workspace};
use insula_storage::{Check, Cluster, Key};

use crate::phase::TERMINATORS_FINALIZER;
use crate::{WORKSPACE_TYPES, holdup};

/// These stay until the end, so that the holders of finalizers keep their access.
const GRANTS: [Resource; 3] = [
    Resource::API_BINDINGS,
    Resource::of("clusterroles.rbac.authorization.k8s.io"),
    Resource::of("clusterrolebindings.rbac.authorization.k8s.io"),
];

/// Namespaces take their content with them, so only cluster-scoped resources are swept at first.
fn goes_first(view: &Cluster, resource: &Resource) -> bool {
    let mut objects = view.list(resource, "", None);
    objects.next().is_some_and(|it| it.key().namespace.is_empty()) && !GRANTS.contains(resource)
}

pub async fn advance(workspace: &Workspace) -> Result<Next, ApiError> {
    let view = workspace.view();
    let cluster =
        view.get(&Key::LOGICAL_CLUSTER).filter(|it| it.meta().waits_for(CONTENT_FINALIZER));
    let cluster = cluster.filter(|it| !it.meta().has_finalizer(TERMINATORS_FINALIZER));
    let Some(cluster) = cluster else { return Ok(Next::Never) };
    let resources = view.resources("").map(|(resource, _)| resource);
    let (first, last): (Vec<_>, Vec<_>) = resources
        .filter(|it| *it != Resource::LOGICAL_CLUSTERS)
        .partition(|it| goes_first(view, it));
    let mut stage = if first.is_empty() { last } else { first };
    // The workspaces below may wait for a terminator whose type, account and grants are here.
    if stage.contains(&WORKSPACE_TYPES) && stage.contains(&Resource::WORKSPACES) {
        stage = vec![Resource::WORKSPACES];
    }
    let content = || stage.iter().flat_map(|resource| view.list(resource, "", None));
    match sweep(workspace, content).await? {
        Progress::Deleting => return Ok(Next::Now),
        Progress::Empty => {
            let edit = MetadataEdit::DropFinalizer(CONTENT_FINALIZER);
            workspace.client().edit(cluster, edit, vec![Check::ClusterEmpty]).await?;
        }
        Progress::Waiting(_) => {
            let Some(message) = holdup::describe(view) else { return Ok(Next::Never) };
            let (kind, reason) = (crate::CONTENT_DELETED, "SomeResourcesRemain");
            let condition = Condition { kind, holds: false, reason, message: &message };
            workspace.edit_status(cluster, |it| condition.set_on(it, workspace.now())).await?;
        }
    }
    Ok(Next::Never)
}
