//! The one controller for all exports and bindings.
//!
//! It runs in `root` and looks across workspaces, so a consumer costs it nothing. It decides little:
//! writing a binding or an export unchanged has the server settle it.

mod copies;
mod relabel;
pub(crate) mod slices;
mod unbind;

use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::{ApiError, ClusterId, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_crd::place;
use insula_storage::{Cluster, Dispatcher, Key, Object, Snapshot, Store};
use smol_str::SmolStr;

use self::copies::Copies;
use crate::{Binding, Export, SCHEMAS, SLICES, kept};

/// A cluster-scoped object of a known kind, anywhere.
type Address = (ClusterId, SmolStr);

pub struct Exchange {
    store: Arc<Store>,
    _everywhere: [Informer; 5],
    copies: Copies,
    /// On what providers' identities depend on.
    providers: Informers,
    /// On what holds up a binding, or its deletion.
    waiting: Informers,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    /// All of a workspace's together, since one may wait for another's names.
    Bindings(ClusterId),
    /// Those of a workspace's claimed objects.
    Labels(ClusterId),
    Export(Address),
    Slice(Address),
    Copy(Key),
}

/// The same informer in each of the few workspaces that need it.
struct Informers {
    is_needed: fn(&Cluster) -> bool,
    filter: fn(&Event) -> bool,
    open: HashMap<ClusterId, Informer>,
}

impl Informers {
    fn new(is_needed: fn(&Cluster) -> bool, filter: fn(&Event) -> bool) -> Self {
        Self { is_needed, filter, open: HashMap::default() }
    }

    fn review(&mut self, id: ClusterId, state: &Arc<Snapshot>, root: &Workspace) {
        match root.elsewhere(state, id).filter(|it| (self.is_needed)(it.view())) {
            Some(there) => {
                let selection = Selection::all_kinds().changes_only().only(self.filter);
                self.open.entry(id).or_insert_with(|| there.inform(selection));
            }
            None => drop(self.open.remove(&id)),
        }
    }
}

fn address(object: &Object) -> Address {
    (object.cluster(), object.key().name.clone())
}

fn exports(view: &Cluster) -> impl Iterator<Item = &Arc<Object>> {
    view.list(&Resource::API_EXPORTS, "", None)
}

fn bears_on_identity(event: &Event) -> bool {
    let resource = &event.object().key().resource;
    *resource == Resource::SECRETS || *resource == Resource::NAMESPACES && event.after().is_none()
}

fn has_waiting_binding(view: &Cluster) -> bool {
    Binding::all(view).any(|(object, it)| it.is_behind || object.meta().is_terminating())
}

fn may_end_a_wait(event: &Event) -> bool {
    let resource = &event.object().key().resource;
    let is_leaving = event.after().is_none_or(|it| it.meta().is_terminating());
    *resource == Resource::CRDS
        || is_leaving && (resource.identity().is_some() || place::is_workload(resource))
}

/// Writes an object as it is.
async fn touch(workspace: &Workspace, object: &Arc<Object>) -> Result<(), ApiError> {
    workspace.client().update(object, "", object.value(), Vec::new()).await
}

fn queue_slices(state: &Snapshot, provider: ClusterId, export: &str, queue: &mut Queue<Task>) {
    let slices = state.listed(slices::listing(provider, export), None);
    slices.for_each(|slice| queue.add(Task::Slice(address(slice))));
}

fn queue_followers(state: &Snapshot, export: &Object, queue: &mut Queue<Task>) {
    let (provider, name) = address(export);
    queue_slices(state, provider, &name, queue);
    let bindings = state.listed(Binding::listing(provider, &name), None);
    bindings.for_each(|binding| queue.add(Task::Bindings(binding.cluster())));
}

impl Exchange {
    pub fn start(root: &Workspace, store: Arc<Store>, dispatcher: &Arc<Dispatcher>) -> Self {
        let resources =
            [Resource::API_BINDINGS, Resource::API_EXPORTS, SCHEMAS, SLICES, kept::RESOURCE];
        Self {
            store,
            _everywhere: resources
                .map(|resource| root.inform_everywhere(dispatcher, Selection::of(resource))),
            copies: Copies::default(),
            providers: Informers::new(|view| exports(view).next().is_some(), bears_on_identity),
            waiting: Informers::new(has_waiting_binding, may_end_a_wait),
        }
    }
}

impl Controller for Exchange {
    type Key = Task;
    const NAME: &str = "exports";

    fn observe(&mut self, event: &Event, root: &Workspace, queue: &mut Queue<Task>) {
        let (object, state) = (event.object(), self.store.snapshot());
        let (id, key) = (object.cluster(), object.key());
        let exports_here = || state.cluster(id).into_iter().flat_map(|view| exports(view));
        if key.resource == Resource::API_BINDINGS {
            for (side, step) in [(event.after(), 1), (event.before(), -1)] {
                side.iter()
                    .for_each(|it| self.copies.count(Binding::of(it), step, root.now(), queue));
            }
            let binding = Binding::of(object);
            if let Some(provider) =
                binding.provider.filter(|_| !matches!(event, Event::Modified { .. }))
            {
                queue_slices(&state, provider, &binding.export, queue);
            }
            let [before, after] = [event.before(), event.after()]
                .map(|side| side.map_or(&[][..], |it| &Binding::of(it).marks));
            // The server may have stopped between a withdrawal and the removal of its labels.
            let had_claims = || {
                let export = binding.source(&state).map(|it| Export::of(it));
                !binding.accepted.is_empty() || export.is_some_and(|it| !it.claims.is_empty())
            };
            if before != after || (event.before().is_none() && had_claims()) {
                queue.add(Task::Labels(id));
            }
            self.waiting.review(id, &state, root);
            queue.add(Task::Bindings(id));
        } else if key.resource == SLICES {
            // An export makes its own slice again.
            let slice = address(object);
            queue.add(if event.after().is_some() {
                Task::Slice(slice)
            } else {
                Task::Export(slice)
            });
        } else if key.resource == kept::RESOURCE {
            self.copies.observe(event, root.now(), queue);
        } else if key.resource == Resource::API_EXPORTS {
            self.providers.review(id, &state, root);
            queue.add(Task::Export(address(object)));
            if event.before().map(|it| Export::of(it)) != event.after().map(|it| Export::of(it)) {
                queue_followers(&state, object, queue);
            }
        } else if key.resource == SCHEMAS {
            let uses = |export: &&Arc<Object>| {
                Export::of(export).resources.iter().any(|it| it.schema == key.name)
            };
            exports_here().filter(uses).for_each(|export| queue_followers(&state, export, queue));
        } else if bears_on_identity(event) {
            let uses = |it: &&Arc<Object>| {
                key.resource != Resource::SECRETS || Export::of(it).secret == *key
            };
            exports_here().filter(uses).for_each(|export| queue.add(Task::Export(address(export))));
        } else {
            queue.add(Task::Bindings(id));
        }
    }

    async fn reconcile(&self, task: &Task, root: &Workspace) -> Result<Next, ApiError> {
        let id = match task {
            // Until then, not every binding has been counted.
            Task::Copy(_) if root.is_listing() => return Ok(Next::Now),
            Task::Copy(_) => kept::CLUSTER,
            Task::Bindings(id)
            | Task::Labels(id)
            | Task::Export((id, _))
            | Task::Slice((id, _)) => *id,
        };
        let state = self.store.snapshot();
        let Some(there) = root.elsewhere(&state, id) else { return Ok(Next::Never) };
        match task {
            Task::Bindings(_) => return unbind::settle_all(&there).await,
            Task::Labels(_) => return relabel::all(&there).await,
            Task::Copy(key) => return self.copies.collect(key, &there).await,
            Task::Export((_, name)) => {
                if let Some(export) = Export::find(&state, id, name) {
                    touch(&there, export).await?;
                }
            }
            Task::Slice((_, name)) => {
                if let Some(slice) = there.view().get(&Key::new(&SLICES, "", name)) {
                    slices::update(slice, &state, &there).await?;
                }
            }
        }
        Ok(Next::Never)
    }
}
