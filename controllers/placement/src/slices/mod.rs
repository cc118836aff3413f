//! The one controller that assigns slices.
//!
//! It runs in `root` and looks across workspaces, since they compete for the same targets. A
//! heartbeat wakes nothing else, and a Placement that waits is tried again only after an event that
//! could help it.

mod offers;
mod plan;
mod waiters;

use std::sync::Arc;

use insula_apis::time::SignedDuration;
use insula_apis::{ApiError, ClusterId, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_quota::{WORKSPACE_QUOTAS, reserve};
use insula_storage::{Dispatcher, Key, Object, Snapshot, Store};
use parking_lot::Mutex;
use smol_str::SmolStr;

use self::offers::{Offers, chain};
use self::plan::{Hope, Planner};
use self::waiters::{Wait, Waiters};
use crate::placement::{Assignment, Placement};
use crate::target::Target;
use crate::{PLACEMENTS, SYNC_TARGETS, TargetId, placements_on, pods};

/// A namespace, anywhere.
type Address = (ClusterId, SmolStr);

pub struct Slicer {
    store: Arc<Store>,
    dispatcher: Arc<Dispatcher>,
    _everywhere: [Informer; 4],
    /// Open only while a Placement waits for pods to end.
    pods: Mutex<Option<Informer>>,
    waiters: Mutex<Waiters>,
    /// Holds until the next event.
    offers: Mutex<Offers>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    Namespace(Address),
    Target(TargetId),
}

fn address(object: &Object) -> Address {
    (object.cluster(), object.key().namespace.clone())
}

fn changes_limits(event: &Event) -> bool {
    event.before().zip(event.after()).is_none_or(|(old, new)| !reserve::allow_the_same(old, new))
}

/// Whether a heartbeat may have ended a silence. Writes are timed to the second.
fn ends_silence(before: &Object, after: &Object) -> bool {
    after.written() + SignedDuration::from_secs(1) > Target::of(before).silent_from()
}

/// Whether a target came, went, opened or closed.
fn changes_standing(event: &Event) -> bool {
    let Event::Modified { before, after } = event else { return true };
    let (old, new) = (Target::of(before), Target::of(after));
    (&old.reason, old.is_unschedulable) != (&new.reason, new.is_unschedulable)
        || ends_silence(before, after)
}

fn changes_room(event: &Event) -> bool {
    let Event::Modified { before, after } = event else { return true };
    let (old, new) = (Target::of(before), Target::of(after));
    (old.report, &old.capacity) != (new.report, &new.capacity)
        || !before.meta().has_labels_of(after.meta())
}

impl Slicer {
    pub fn start(root: &Workspace, store: Arc<Store>, dispatcher: Arc<Dispatcher>) -> Self {
        let quotas = |resource| Selection::of(resource).changes_only().only(changes_limits);
        let selections = [
            quotas(Resource::RESOURCE_QUOTAS),
            quotas(WORKSPACE_QUOTAS),
            Selection::of(SYNC_TARGETS),
            Selection::of(PLACEMENTS),
        ];
        let _everywhere = selections.map(|it| root.inform_everywhere(&dispatcher, it));
        let (pods, waiters, offers) = Default::default();
        Self { store, dispatcher, _everywhere, pods, waiters, offers }
    }

    /// Queues what an event is about, and returns the waits that it may end.
    fn digest(event: &Event, state: &Snapshot, queue: &mut Queue<Task>) -> Vec<Wait> {
        let object = event.object();
        let (resource, id) = (&object.key().resource, object.cluster());
        // Once a workspace is gone, nothing says which subtrees it was in.
        let usage = || {
            let subtrees = state.lineage(id).map(|(top, _)| top);
            let is_gone = state.get(id, &Key::LOGICAL_CLUSTER).is_none();
            subtrees.chain(is_gone.then_some(ClusterId::ROOT)).map(Wait::Usage)
        };
        if *resource == SYNC_TARGETS {
            let target = TargetId::of(object);
            if changes_standing(event) {
                placements_on(state, &target)
                    .for_each(|it| queue.add(Task::Namespace(address(it))));
            }
            queue.add(Task::Target(target));
            Vec::from_iter(
                (changes_standing(event) || changes_room(event)).then_some(Wait::Room(id)),
            )
        } else if *resource == WORKSPACE_QUOTAS {
            vec![Wait::Limits(id)]
        } else if *resource == Resource::PODS {
            usage().chain([Wait::Pods(address(object))]).collect()
        } else {
            queue.add(Task::Namespace(address(object)));
            let none = Assignment::default();
            let [before, after] = [event.before(), event.after()].map(|it| {
                it.filter(|_| *resource == PLACEMENTS)
                    .map_or(&none, |it| &Placement::of(it).assignment)
            });
            let freed = before.beyond(after).map(|(it, _)| Wait::Room(it.target.cluster));
            let freed: Vec<_> = freed.collect();
            let usage = (!freed.is_empty()).then(usage).into_iter().flatten();
            usage.chain(freed).collect()
        }
    }

    /// Returns whether pods may have ended unseen.
    fn follow_pods(&self, root: &Workspace) -> bool {
        let (is_needed, mut pods) = (self.waiters.lock().wait_on_pods(), self.pods.lock());
        let opens = is_needed && pods.is_none();
        if opens {
            let selection = Selection::of(Resource::PODS).changes_only().only(pods::frees_room);
            *pods = Some(root.inform_everywhere(&self.dispatcher, selection));
        }
        opens
    }

    async fn assign(&self, at: &Address, root: &Workspace) -> Result<Next, ApiError> {
        self.waiters.lock().remove(at);
        let state = self.store.snapshot();
        let Some(there) = root.elsewhere(&state, at.0) else { return Ok(Next::Never) };
        let Some(object) = Placement::find(there.view(), &at.1) else { return Ok(Next::Never) };
        let planner = Planner { state: &state, view: there.view(), object, now: root.now() };
        let (assignment, setback) = planner.plan(&mut self.offers.lock());
        let hope = setback.as_ref().map_or(Hope::Nothing, |it| it.hope);
        if hope == Hope::Room && self.offers.lock().has_promises {
            return Ok(Next::Now);
        }
        let above = || chain(&state, at.0);
        let mut waits: Vec<_> = match hope {
            Hope::Room => above().map(Wait::Room).collect(),
            Hope::Quota => above().flat_map(|id| [Wait::Usage(id), Wait::Limits(id)]).collect(),
            Hope::Nothing => Vec::new(),
        };
        let is_held_by_pods = Some(assignment.count()) > assignment.wanted.or(Some(0))
            || !assignment.holdings.is_empty() && hope != Hope::Nothing;
        waits.extend(is_held_by_pods.then(|| Wait::Pods(at.clone())));
        self.waiters.lock().add(at, object.created(), waits);
        let next = if self.follow_pods(root) { Next::Now } else { Next::Never };

        let writing = there.edit_status(object, |value| {
            assignment.write(&mut value["status"]);
            insula_native::set_ready(value, setback.map(|it| it.problem).as_ref(), root.now());
        });
        writing.await.inspect_err(|_| *self.offers.lock() = Offers::default())?;
        Ok(next)
    }

    /// Any write to a target sets its `Ready` condition. Time alone does not.
    async fn check_pulse(&self, id: &TargetId, root: &Workspace) -> Result<Next, ApiError> {
        let state = self.store.snapshot();
        let Some((object, there)) = id.find(&state).zip(root.elsewhere(&state, id.cluster)) else {
            return Ok(Next::Never);
        };
        let (target, now) = (Target::of(object), root.now());
        // Only an import can bring a heartbeat from the future.
        let is_ahead = target.heartbeat > Some(now + SignedDuration::from_secs(1));
        if is_ahead || target.reason != target.closed(now).unwrap_or("Ready") {
            there.client().update(object, "status", object.value(), Vec::new()).await?;
        }
        Ok(if target.silent_from() > now { Next::At(target.silent_from()) } else { Next::Never })
    }
}

impl Controller for Slicer {
    type Key = Task;
    const NAME: &str = "slices";

    fn observe(&mut self, event: &Event, _: &Workspace, queue: &mut Queue<Task>) {
        *self.offers.get_mut() = Offers::default();
        let waiters = self.waiters.get_mut();
        if !waiters.wait_on_pods() && event.object().key().resource == Resource::PODS {
            // Whoever waits from now on opens it again, and then looks once more.
            *self.pods.get_mut() = None;
        }
        for wait in Self::digest(event, &self.store.snapshot(), queue) {
            waiters.wake(&wait).into_iter().for_each(|it| queue.add(Task::Namespace(it)));
        }
    }

    async fn reconcile(&self, task: &Task, root: &Workspace) -> Result<Next, ApiError> {
        match task {
            Task::Namespace(at) => self.assign(at, root).await,
            Task::Target(id) => self.check_pulse(id, root).await,
        }
    }
}
