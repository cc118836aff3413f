//! Removes Events an hour after their last write, and Pods when their grace period ends, unless a
//! syncer holds them: no kubelet is there to do that. Fails the Pods that their syncer has lost.

mod placed;

use std::sync::Arc;

use insula_apis::deletion::{Deletion, Propagation};
use insula_apis::time::{SignedDuration, Timestamp};
use insula_apis::{ApiError, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_placement::delivery::mark_lost;
use insula_placement::{PLACEMENTS, target_of};
use insula_storage::{Key, Object, Store};

use self::placed::{Custody, custody, is_withdrawn};

const EVENT_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

pub struct Expiry {
    store: Arc<Store>,
    _informers: [Informer; 2],
    /// Opened for the first pod that has a target.
    placements: Option<Box<Informer>>,
}

impl Expiry {
    pub fn start(workspace: &Workspace, store: Arc<Store>) -> Self {
        let events = Selection::of(Resource::EVENTS);
        let pods = Selection::of(Resource::PODS).only(|event| {
            let is_new_on_target = || {
                target_of(event.object()).is_some()
                    && event.before().is_none_or(|it| target_of(it).is_none())
            };
            event.object().meta().is_terminating() || is_new_on_target()
        });
        Self { store, _informers: [events, pods].map(|it| workspace.inform(it)), placements: None }
    }
}

fn end_of_life(object: &Object) -> Option<Timestamp> {
    if object.key().resource == Resource::PODS {
        return object.meta().deletion_timestamp;
    }
    (!object.meta().is_terminating()).then(|| object.written() + EVENT_LIFETIME)
}

impl Controller for Expiry {
    type Key = Key;
    const NAME: &str = "expiry";

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Key>) {
        let (object, key) = (event.object(), event.object().key());
        if key.resource == PLACEMENTS {
            let pods = workspace.view().list(&Resource::PODS, &key.namespace, None);
            let withdrawn = pods.filter(|pod| is_withdrawn(pod, workspace));
            return withdrawn.for_each(|pod| queue.add(pod.key().clone()));
        }
        if key.resource == Resource::PODS && target_of(object).is_some() {
            if self.placements.is_none() {
                self.placements =
                    Some(Box::new(workspace.inform(Selection::of(PLACEMENTS).changes_only())));
                // For a withdrawal since this turn began.
                workspace.report_again(&Resource::PODS, "");
            }
            if !object.meta().is_terminating() && !is_withdrawn(object, workspace) {
                return;
            }
        }
        queue.add(key.clone());
    }

    async fn reconcile(&self, key: &Key, workspace: &Workspace) -> Result<Next, ApiError> {
        let Some(object) = workspace.view().get(key) else { return Ok(Next::Never) };
        let (client, now) = (workspace.client(), workspace.now());
        let custody = (key.resource == Resource::PODS)
            .then(|| custody(object, workspace, &self.store.snapshot()));
        let end = match custody {
            Some(Custody::Withdrawn) => {
                let mut pod = object.value();
                mark_lost(&mut pod, "Withdrawn", "its namespace has left its target", now);
                return client
                    .update(object, "status", pod, Vec::new())
                    .await
                    .map(|()| Next::Never);
            }
            Some(Custody::Until(silence)) => end_of_life(object).map(|end| end.max(silence)),
            Some(Custody::Over) => end_of_life(object).map(|_| now),
            Some(Custody::None) | None => end_of_life(object),
        };
        match end {
            None => {}
            Some(end) if end > now => return Ok(Next::At(end)),
            Some(_) => {
                let policy =
                    Propagation::of(&object.meta().finalizers).unwrap_or(Propagation::Background);
                let at_once = Deletion { grace_seconds: Some(0), ..policy.into() };
                client.delete(object, at_once, Vec::new()).await?;
            }
        }
        Ok(Next::Never)
    }
}
