//! Keeps a workspace's bindings settled, and empties the deleted ones.

use std::sync::Arc;

use insula_apis::{ApiError, Reason, Resource};
use insula_controllers::sweep::{Progress, awaits_collection, sweep};
use insula_controllers::{MetadataEdit, Next, Workspace};
use insula_native::NotReady;
use insula_storage::{Check, Cluster, Object};

use super::touch;
use crate::status::report;
use crate::{BINDING_FINALIZER, Binding};

pub async fn settle_all(workspace: &Workspace) -> Result<Next, ApiError> {
    // These go first, so that one can take over objects that would otherwise be deleted.
    let mut outcome = Ok(Next::Never);
    for (binding, _) in Binding::all(workspace.view()) {
        match touch(workspace, binding).await {
            Ok(()) => {}
            Err(lost_race) if lost_race.is(Reason::Conflict) => return Err(lost_race),
            Err(error) => outcome = Err(error),
        }
    }
    let view = workspace.latest().unwrap_or_default();
    let deleted: Vec<_> = Binding::all(&view).map(|(binding, _)| binding).collect();
    for binding in deleted.into_iter().filter(|it| it.meta().waits_for(BINDING_FINALIZER)) {
        match empty(binding, &view, workspace).await? {
            Next::Never => {}
            next => outcome = Ok(next),
        }
    }
    outcome
}

async fn empty(
    binding: &Arc<Object>,
    view: &Cluster,
    workspace: &Workspace,
) -> Result<Next, ApiError> {
    let owned: Vec<Resource> = Binding::owned(view, binding).cloned().collect();
    let objects = || owned.iter().flat_map(|resource| view.list(resource, "", None));
    match sweep(workspace, objects).await? {
        Progress::Deleting => return Ok(Next::Now),
        Progress::Empty if awaits_collection(view, workspace.client(), &owned) => {
            return Ok(Next::Later);
        }
        Progress::Empty => {
            let handed_over = Binding::of(binding).resources.iter().map(|it| &it.stored_as);
            let heirs = handed_over.filter(|it| !owned.contains(it));
            let heirs = heirs.filter_map(|resource| Binding::holder(view, resource));
            let mut checks: Vec<_> =
                heirs.map(|(heir, _)| Check::Unchanged(heir.clone())).collect();
            checks.extend(owned.into_iter().map(Check::ResourceEmpty));
            let edit = MetadataEdit::DropFinalizer(BINDING_FINALIZER);
            workspace.client().edit(binding, edit, checks).await?;
        }
        Progress::Waiting(left) => {
            let problem = match left.finalizers("binding") {
                Some(why) => NotReady::new("SomeFinalizersRemain", why),
                None => NotReady::new("SomeResourcesRemain", left.resources().unwrap_or_default()),
            };
            let (kind, now) = ("BindingResourceDeleteSuccess", workspace.now());
            workspace.edit_status(binding, |it| report(it, kind, Some(&problem), now)).await?;
        }
    }
    Ok(Next::Never)
}
