//! Turns events into objects to judge, and verdicts into writes.

use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::deletion::Propagation;
use insula_apis::{ApiError, Reason, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_storage::{Key, Object, OwnerRef};
use smol_str::SmolStr;

use crate::decide::disown;
use crate::{Verdict, decide, find_owner, warning};

pub struct Collector {
    _objects: Informer,
    /// The terminating objects that hold one of our finalizers, by UID.
    finalizing: HashMap<SmolStr, Key>,
}

/// An object to judge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    key: Key,
    /// Its references are new, so one may point into another namespace. Looking there is too slow
    /// to do for every dependent of a deleted owner.
    newly_owned: bool,
}

impl Case {
    fn of(object: &Object) -> Self {
        Self { key: object.key().clone(), newly_owned: false }
    }
}

fn finalizing(object: &Object) -> Option<Propagation> {
    Propagation::of(&object.meta().finalizers).filter(|_| object.meta().is_terminating())
}

fn owners(object: Option<&Arc<Object>>) -> &[OwnerRef] {
    object.map_or(&[], |object| &object.meta().owners)
}

/// The part of an object that collection depends on.
fn standing(object: Option<&Arc<Object>>) -> (&[OwnerRef], bool, Option<Propagation>) {
    let is_terminating = object.is_some_and(|object| object.meta().is_terminating());
    (owners(object), is_terminating, object.and_then(|object| finalizing(object)))
}

fn matters(event: &Event) -> bool {
    event.after().is_none()
        || standing(event.before()) != standing(event.after())
        || event.object().key().resource == Resource::CRDS
}

impl Collector {
    pub fn start(workspace: &Workspace) -> Self {
        let objects = workspace.inform(Selection::all_kinds().only(matters));
        Self { _objects: objects, finalizing: HashMap::default() }
    }
}

impl Controller for Collector {
    type Key = Case;
    const NAME: &str = "garbage-collector";

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Case>) {
        let (view, object) = (workspace.view(), event.object());
        let uid = &object.meta().uid;
        let (before, after) = (owners(event.before()), owners(event.after()));
        if !after.is_empty() {
            queue.add(Case { newly_owned: before != after, ..Case::of(object) });
        }
        for owner in before.iter().chain(after).filter_map(|it| self.finalizing.get(&it.uid)) {
            queue.add(Case { key: owner.clone(), newly_owned: false });
        }

        let is_finalizing = event.after().and_then(|after| finalizing(after)).is_some();
        if is_finalizing {
            self.finalizing.insert(uid.clone(), object.key().clone());
            queue.add(Case::of(object));
        } else if self.finalizing.remove(uid).is_some() && self.finalizing.is_empty() {
            self.finalizing.shrink_to_fit();
        }
        if is_finalizing || event.after().is_none() {
            view.referrers(uid).for_each(|dependent| queue.add(Case::of(dependent)));
        }

        // Owners of a kind that was unknown can now be looked up.
        if object.key().resource == Resource::CRDS && event.before().is_some() {
            let group = Resource::from(object.key().name.as_str());
            let in_group =
                |it: &&Arc<Object>| it.meta().owners.iter().any(|it| it.group() == group.group());
            view.owned().filter(in_group).for_each(|dependent| queue.add(Case::of(dependent)));
        }
    }

    async fn reconcile(&self, case: &Case, workspace: &Workspace) -> Result<Next, ApiError> {
        let (view, client) = (workspace.view(), workspace.client());
        let Some(object) = view.get(&case.key) else { return Ok(Next::Never) };
        let references = &object.meta().owners;
        let find = |it: &OwnerRef| {
            find_owner(view, object, it, client.find_kind(&it.api_version, &it.kind))
        };
        let owners: Vec<_> = references.iter().map(find).collect();
        if case.newly_owned {
            let mut pairs = references.iter().zip(&owners);
            let crossing =
                pairs.find(|(it, owner)| warning::crosses_namespaces(workspace, it, owner));
            if let Some((reference, _)) = crossing {
                warning::report(workspace, object, reference).await?;
            }
        }
        match apply(decide(view, object, &owners), object, workspace).await {
            // What may not be deleted, such as the default namespace, must not hold up its owners.
            Err(error) if error.is(Reason::Forbidden) => {
                apply(disown(object, &owners), object, workspace).await
            }
            outcome => outcome,
        }
        .map(|()| Next::Never)
    }
}

async fn apply(
    verdict: Verdict,
    object: &Arc<Object>,
    workspace: &Workspace,
) -> Result<(), ApiError> {
    match verdict {
        Verdict::Keep => Ok(()),
        Verdict::Edit(edit, checks) => workspace.client().edit(object, edit, checks).await,
        Verdict::Delete(policy, checks) => {
            workspace.client().delete(object, policy.into(), checks).await
        }
    }
}
