//! Queues what the judge puts in question, and turns its verdicts into writes.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use insula_apis::{ApiError, Reason};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_storage::{Key, Object};

use crate::judge::{matters, references};
use crate::{Judge, Verdict, disown, warning};

pub struct Collector {
    _objects: Informer,
    judge: Judge,
    collected: Arc<AtomicU64>,
}

/// An object to judge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    key: Key,
    /// Its references are new, so one may point into another namespace. Looking there is too slow
    /// to do for every dependent of a deleted owner.
    newly_owned: bool,
}

impl Collector {
    /// `collected` counts the objects that it deletes.
    pub fn start(workspace: &Workspace, collected: Arc<AtomicU64>) -> Self {
        let objects = workspace.inform(Selection::all_kinds().only(matters));
        Self { _objects: objects, judge: Judge::default(), collected }
    }

    async fn apply(
        &self,
        verdict: Verdict,
        object: &Arc<Object>,
        workspace: &Workspace,
    ) -> Result<(), ApiError> {
        match verdict {
            Verdict::Keep => Ok(()),
            Verdict::Edit(edit, checks) => workspace.client().edit(object, edit, checks).await,
            Verdict::Delete(policy, checks) => {
                workspace.client().delete(object, policy.into(), checks).await?;
                self.collected.fetch_add(1, Relaxed);
                Ok(())
            }
        }
    }
}

impl Controller for Collector {
    type Key = Case;
    const NAME: &str = "garbage-collector";

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Case>) {
        let has_new_owners = references(event.before()) != references(event.after());
        self.judge.observe(event, workspace.view(), |key| {
            let newly_owned = has_new_owners && key == event.object().key();
            queue.add(Case { key: key.clone(), newly_owned });
        });
    }

    async fn reconcile(&self, case: &Case, workspace: &Workspace) -> Result<Next, ApiError> {
        let (view, client) = (workspace.view(), workspace.client());
        let Some(object) = view.get(&case.key) else { return Ok(Next::Never) };
        let owners =
            self.judge.owners(view, object, |version, kind| client.find_kind(version, kind));
        if case.newly_owned {
            let mut pairs = object.meta().owners.iter().zip(&owners);
            let crossing =
                pairs.find(|(it, owner)| warning::crosses_namespaces(workspace, it, owner));
            if let Some((reference, _)) = crossing {
                warning::report(workspace, object, reference).await?;
            }
        }
        match self.apply(self.judge.decide(view, object, &owners), object, workspace).await {
            // What may not be deleted, such as the default namespace, must not hold up its owners.
            Err(error) if error.is(Reason::Forbidden) => {
                self.apply(disown(object, &owners), object, workspace).await
            }
            outcome => outcome,
        }
        .map(|()| Next::Never)
    }
}
