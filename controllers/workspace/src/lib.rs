//! Deletes workspaces.
//!
//! The parent's controller deletes the child's LogicalCluster. Once its terminators have finished,
//! the child's controller deletes its content, its own Workspaces included, and finally lets the
//! LogicalCluster go. Only then does the parent's controller let the Workspace go.

mod child;
mod content;
mod holdup;
pub mod phase;

use std::collections::BTreeMap;

use insula_apis::{ApiError, ClusterId, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_storage::Key;
use smol_str::SmolStr;

pub const WORKSPACE_TYPES: Resource = Resource::of("workspacetypes.tenancy.kcp.io");
/// The condition that says what a deletion is waiting for.
const CONTENT_DELETED: &str = "WorkspaceContentDeleted";

pub struct Workspaces {
    _terminating: [Informer; 2],
    /// Open while this workspace is being deleted.
    content: Option<Box<Informer>>,
    /// The children being deleted, with their names and informers on their LogicalClusters.
    children: BTreeMap<ClusterId, (SmolStr, Informer)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    DeleteChild(SmolStr),
    DeleteContent,
}

impl Workspaces {
    pub fn start(workspace: &Workspace) -> Self {
        let terminating = |resource| {
            workspace.inform(Selection::of(resource).only(|it| it.object().meta().is_terminating()))
        };
        let informers = [Resource::WORKSPACES, Resource::LOGICAL_CLUSTERS].map(terminating);
        Self { _terminating: informers, content: None, children: BTreeMap::new() }
    }

    fn follow(&mut self, name: &SmolStr, workspace: &Workspace, queue: &mut Queue<Task>) {
        queue.add(Task::DeleteChild(name.clone()));
        // By now the name may belong to a new workspace.
        let current = workspace.view().get(&Key::new(&Resource::WORKSPACES, "", name));
        let is_going = current.is_some_and(|it| it.meta().is_terminating());
        let Some(child) = workspace.child(name).filter(|_| is_going) else { return };
        self.children.entry(child.id()).or_insert_with(|| {
            (name.clone(), child.inform(Selection::of(Resource::LOGICAL_CLUSTERS)))
        });
    }
}

impl Controller for Workspaces {
    type Key = Task;
    const NAME: &str = "workspace";

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Task>) {
        let (object, key) = (event.object(), event.object().key());
        if let Some((name, _)) = self.children.get(&object.cluster()) {
            queue.add(Task::DeleteChild(name.clone()));
            if event.after().is_none() {
                self.children.remove(&object.cluster());
            }
            return;
        }
        if object.cluster() != workspace.id() {
            return;
        }
        if object.meta().is_terminating() {
            if key.resource == Resource::WORKSPACES {
                self.follow(&key.name, workspace, queue);
            } else if key.resource == Resource::LOGICAL_CLUSTERS && self.content.is_none() {
                self.content =
                    Some(Box::new(workspace.inform(Selection::all_kinds().changes_only())));
            }
        }
        if self.content.is_some() {
            queue.add(Task::DeleteContent);
        }
    }

    async fn reconcile(&self, task: &Task, workspace: &Workspace) -> Result<Next, ApiError> {
        match task {
            Task::DeleteChild(name) => child::advance(name, workspace).await,
            Task::DeleteContent => content::advance(workspace).await,
        }
    }
}
