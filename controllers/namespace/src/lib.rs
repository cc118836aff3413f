//! Keeps each namespace's starting content in place, and empties a namespace that is deleted.

mod content;
mod termination;

use std::collections::BTreeSet;
use std::sync::Arc;

use insula_apis::{ApiError, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_storage::Key;
use smol_str::SmolStr;

pub use content::{is_starting, starting_content};

pub struct Namespaces {
    root_ca: Arc<str>,
    _informers: [Informer; 2],
    terminating: Option<Box<Terminating>>,
}

/// Content is watched only while some namespace is being deleted.
struct Terminating {
    names: BTreeSet<SmolStr>,
    _content: Informer,
}

fn is_namespace(event: &Event) -> bool {
    event.object().key().resource == Resource::NAMESPACES
}

impl Namespaces {
    pub fn start(workspace: &Workspace, root_ca: Arc<str>) -> Self {
        let disturbed =
            |event: &Event| event.before().is_some_and(|it| content::is_starting(it.key()));
        let selections = [
            Selection::of(Resource::NAMESPACES),
            Selection::all_kinds().changes_only().only(disturbed),
        ];
        Self { root_ca, _informers: selections.map(|it| workspace.inform(it)), terminating: None }
    }
}

impl Controller for Namespaces {
    type Key = SmolStr;
    const NAME: &str = "namespace";

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<SmolStr>) {
        let key = event.object().key();
        if !is_namespace(event) {
            let is_terminating =
                self.terminating.as_ref().is_some_and(|it| it.names.contains(&key.namespace));
            if is_terminating || content::is_starting(key) {
                queue.add(key.namespace.clone());
            }
            return;
        }
        queue.add(key.name.clone());
        if event.after().is_some_and(|namespace| namespace.meta().is_terminating()) {
            let terminating = self.terminating.get_or_insert_with(|| {
                let content =
                    Selection::all_kinds().changes_only().only(|event| !is_namespace(event));
                Box::new(Terminating {
                    names: BTreeSet::new(),
                    _content: workspace.inform(content),
                })
            });
            terminating.names.insert(key.name.clone());
        } else {
            self.terminating.take_if(|it| it.names.remove(&key.name) && it.names.is_empty());
        }
    }

    async fn reconcile(&self, name: &SmolStr, workspace: &Workspace) -> Result<Next, ApiError> {
        match workspace.view().get(&Key::namespace(name)) {
            Some(namespace) if !namespace.meta().is_terminating() => {
                content::restore(name, &self.root_ca, workspace).await.map(|()| Next::Never)
            }
            namespace => termination::advance(name, namespace, workspace).await,
        }
    }
}
