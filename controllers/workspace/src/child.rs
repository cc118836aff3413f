//! The parent's side of a deletion.

use insula_apis::cluster::WORKSPACE_FINALIZER;
use insula_apis::deletion::Propagation;
use insula_apis::{ApiError, Resource};
use insula_controllers::{MetadataEdit, Next, Workspace};
use insula_storage::Key;

use crate::phase;

pub async fn advance(name: &str, parent: &Workspace) -> Result<Next, ApiError> {
    let workspace = parent.view().get(&Key::new(&Resource::WORKSPACES, "", name));
    let Some(workspace) = workspace.filter(|it| it.meta().is_terminating()) else {
        return Ok(Next::Never);
    };
    // Other finalizers go first, while the content is still whole.
    if *workspace.meta().finalizers != [WORKSPACE_FINALIZER] {
        return Ok(Next::Never);
    }
    let child = parent.child(name);
    let cluster =
        child.as_ref().and_then(|child| Some((child, child.view().get(&Key::LOGICAL_CLUSTER)?)));
    match cluster {
        None => {
            let edit = MetadataEdit::DropFinalizer(WORKSPACE_FINALIZER);
            parent.client().edit(workspace, edit, Vec::new()).await?;
        }
        Some((child, cluster)) if !cluster.meta().is_terminating() => {
            child.client().delete(cluster, Propagation::Background.into(), Vec::new()).await?;
        }
        Some((_, cluster)) => {
            parent.edit_status(workspace, |it| _ = phase::mirror(it, &cluster.value())).await?;
        }
    }
    Ok(Next::Never)
}
