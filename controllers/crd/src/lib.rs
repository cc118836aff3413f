//! Gives a CustomResourceDefinition the names that another one let go of, and deletes the objects
//! of a deleted one.
//!
//! Names are first settled in the commit that writes a definition, so its kind is served at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use insula_apis::{ApiError, Resource};
use insula_controllers::sweep::{Progress, awaits_collection, sweep};
use insula_controllers::{
    Controller, Event, Informer, MetadataEdit, Next, Queue, Selection, Workspace,
};
use insula_crd::naming::{self, CLEANUP_FINALIZER};
use insula_crd::place;
use insula_exports::kept;
use insula_exports::names::{self, Held};
use insula_storage::{Check, Cluster, Entries, Object, Snapshot, Store};

/// Tells whether a binding, or a definition other than `name`, holds a claim.
pub fn taken_from<'a>(
    state: &'a Snapshot,
    view: &'a Cluster,
    name: &'a str,
) -> impl Fn(&str) -> bool + 'a {
    let resource = place::defined_by(name);
    let copies = state.cluster(kept::CLUSTER);
    let bound = copies.map(|it| Held::of(it, view, |group| group == resource.group()));
    let bound = bound.unwrap_or_default();
    move |claim| bound.has(claim) || view.claimant(claim).is_some_and(|it| it.key().name != name)
}

pub struct Definitions {
    store: Arc<Store>,
    _definitions: Informer,
    _bindings: Informer,
    /// Informers on the objects of the definitions that are being deleted.
    emptying: BTreeMap<Resource, Informer>,
}

impl Definitions {
    pub fn start(workspace: &Workspace, store: Arc<Store>) -> Self {
        Self {
            store,
            _bindings: workspace.inform(Selection::of(Resource::API_BINDINGS).changes_only()),
            _definitions: workspace.inform(Selection::of(Resource::CRDS)),
            emptying: BTreeMap::new(),
        }
    }
}

/// Where its objects are stored.
fn defined_by(definition: &Object) -> Resource {
    place::stored_by(&definition.key().name)
}

impl Controller for Definitions {
    type Key = Resource;
    const NAME: &str = "crd";

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Resource>) {
        let object = event.object();
        let all = || workspace.view().list(&Resource::CRDS, "", None).map(|it| defined_by(it));
        if object.key().resource == Resource::API_BINDINGS {
            return all().for_each(|resource| queue.add(resource));
        } else if object.key().resource != Resource::CRDS {
            return queue.add(object.key().resource.clone());
        }
        let resource = defined_by(object);
        if event.after().is_some_and(|it| it.meta().waits_for(CLEANUP_FINALIZER)) {
            let objects = Selection::of(resource.clone()).changes_only();
            self.emptying.entry(resource.clone()).or_insert_with(|| workspace.inform(objects));
        } else {
            self.emptying.remove(&resource);
        }
        let claims = |object: Option<&Arc<Object>>| object.map(|it| Entries::of(it).claims.clone());
        if event.before().is_some() && claims(event.before()) != claims(event.after()) {
            all().filter(|it| it.group() == resource.group()).for_each(|it| queue.add(it));
        }
        queue.add(resource);
    }

    async fn reconcile(
        &self,
        resource: &Resource,
        workspace: &Workspace,
    ) -> Result<Next, ApiError> {
        let view = workspace.view();
        let Some(definition) = names::definition_of(view, resource) else {
            return Ok(Next::Never);
        };
        if definition.meta().waits_for(CLEANUP_FINALIZER) {
            return empty(definition, workspace).await;
        }
        let state = self.store.snapshot();
        let taken = taken_from(&state, view, &definition.key().name);
        workspace
            .edit_status(definition, |crd| naming::settle(crd, taken, workspace.now()))
            .await?;
        Ok(Next::Never)
    }
}

async fn empty(definition: &Arc<Object>, workspace: &Workspace) -> Result<Next, ApiError> {
    let (view, client, resource) = (workspace.view(), workspace.client(), defined_by(definition));
    match sweep(workspace, || view.list(&resource, "", None)).await? {
        Progress::Deleting => return Ok(Next::Now),
        Progress::Waiting(_) => {
            workspace
                .edit_status(definition, |crd| naming::mark_emptying(crd, workspace.now()))
                .await?;
            return Ok(Next::Never);
        }
        Progress::Empty => {}
    }
    if awaits_collection(view, client, std::slice::from_ref(&resource)) {
        return Ok(Next::Later);
    }
    let (edit, check) =
        (MetadataEdit::DropFinalizer(CLEANUP_FINALIZER), Check::ResourceEmpty(resource));
    client.edit(definition, edit, vec![check]).await.map(|()| Next::Never)
}
