//! Removes Events an hour after their last write, and Pods when their grace period ends: no
//! kubelet is there to do that.

use insula_apis::deletion::{Deletion, Propagation};
use insula_apis::time::{SignedDuration, Timestamp};
use insula_apis::{ApiError, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_storage::{Key, Object};

const EVENT_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

pub struct Expiry {
    _informers: [Informer; 2],
}

impl Expiry {
    pub fn start(workspace: &Workspace) -> Self {
        let events = Selection::of(Resource::EVENTS);
        let pods = Selection::of(Resource::PODS).only(|it| it.object().meta().is_terminating());
        Self { _informers: [events, pods].map(|selection| workspace.inform(selection)) }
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

    fn observe(&mut self, event: &Event, _: &Workspace, queue: &mut Queue<Key>) {
        queue.add(event.object().key().clone());
    }

    async fn reconcile(&self, key: &Key, workspace: &Workspace) -> Result<Next, ApiError> {
        let Some(object) = workspace.view().get(key) else { return Ok(Next::Never) };
        match end_of_life(object) {
            None => {}
            Some(end) if end > workspace.now() => return Ok(Next::At(end)),
            Some(_) => {
                let policy =
                    Propagation::of(&object.meta().finalizers).unwrap_or(Propagation::Background);
                let now = Deletion { grace_seconds: Some(0), ..policy.into() };
                workspace.client().delete(object, now, Vec::new()).await?;
            }
        }
        Ok(Next::Never)
    }
}
