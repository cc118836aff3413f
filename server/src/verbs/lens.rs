//! A watch through a view: objects come into it and leave it without being written.
//!
//! The watch is sent the changes of the window's ground together with those of its own resource.
//! Undoing them on the state that they led to gives each cluster as it was at any of them, so a
//! watch keeps no copy of what it has shown, and one that resumes misses nothing.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use insula_apis::cluster::CLUSTER_ANNOTATION;
use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Reason, Resource};
use insula_storage::{
    Arrival, Change, Cluster, Dispatcher, Object, Revision, Route, Scope, Sink, Snapshot,
};
use parking_lot::Mutex;
use serde_json::json;

use super::inbox::Inbox;
use super::watch::refusal;
use super::{Api, Filter, WatchEvent};
use crate::views::Window;

pub struct Lens {
    window: Arc<dyn Window>,
    /// Changes as the watcher is to see them.
    apparent: VecDeque<Arc<Change>>,
    has_shown_old_objects: bool,
}

/// Keeps the changes of clusters that are no part of the view out of the watch's queue.
struct Sieve {
    inbox: Arc<Inbox>,
    window: Arc<dyn Window>,
    grounds: Vec<Resource>,
    /// Those that have been part of it at some time since the watch's first revision.
    clusters: Mutex<HashSet<ClusterId>>,
}

impl Sink for Sieve {
    fn deliver(&self, changes: &[Arc<Change>]) {
        let (mut clusters, watched) =
            (self.clusters.lock(), &self.inbox.filter.endpoint.kind.stored_as);
        self.inbox.push(changes.iter().filter(|change| {
            let (cluster, resource) = (change.object().cluster(), &change.object().key().resource);
            if self.grounds.contains(resource) && self.window.is_moved_by(change) {
                clusters.insert(cluster);
                return true;
            }
            resource == watched && clusters.contains(&cluster) && self.inbox.may_want(change)
        }));
    }

    fn greet(&self, arrival: &Arrival) {
        if self.window.clusters(&arrival.state, None).any(|id| arrival.includes(id)) {
            self.inbox.greet(arrival);
        }
    }

    fn end(&self) {
        self.inbox.end();
    }

    fn break_off(&self) {
        self.inbox.break_off();
    }
}

impl Lens {
    pub fn new(window: Arc<dyn Window>) -> Self {
        Self { window, apparent: VecDeque::new(), has_shown_old_objects: false }
    }

    /// Has the inbox sent what the lens needs, from after `revision` on.
    pub fn route(
        &self,
        api: &Api,
        scope: Scope,
        revision: Revision,
        inbox: &Arc<Inbox>,
    ) -> Result<Vec<Route>, ApiError> {
        // A cluster that is part of the view at any later time is so now, or its ground moves.
        let clusters = match scope.cluster {
            Some(only) => HashSet::from_iter([only]),
            None => self.window.clusters(&api.store.snapshot(), None).collect(),
        };
        let (window, grounds) = (self.window.clone(), self.window.grounds());
        let of_ground = |ground: &Resource| Scope { resource: Some(ground.clone()), ..scope };
        let mut scopes: Vec<_> = grounds.iter().map(of_ground).chain([scope.clone()]).collect();
        scopes.dedup();
        let sieve =
            Arc::new(Sieve { inbox: inbox.clone(), window, grounds, clusters: clusters.into() });
        let resume = |scope| api.dispatcher.resume(scope, revision, sieve.clone());
        let routes = scopes.into_iter().map(resume).collect::<Result<_, _>>().map_err(refusal)?;
        match inbox.has_gap() {
            true => Err(ApiError::new(
                Reason::Expired,
                format_args!("too old resource version: {revision} (too much has changed since)"),
            )),
            false => Ok(routes),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.apparent.is_empty()
    }

    pub fn owes_bookmark(&mut self) -> bool {
        self.is_empty() && std::mem::take(&mut self.has_shown_old_objects)
    }

    pub fn next(&mut self, inbox: &Inbox, dispatcher: &Dispatcher) -> Option<Arc<Change>> {
        if self.is_empty() {
            let state = dispatcher.delivered();
            self.apparent.shrink_to(64);
            self.replay(&inbox.take_through(state.revision()), &state, &inbox.filter);
        }
        self.apparent.pop_front()
    }

    /// `state` is what the changes led to.
    fn replay(&mut self, changes: &[Arc<Change>], state: &Snapshot, filter: &Filter) {
        let (window, grounds) = (self.window.clone(), self.window.grounds());
        let moves =
            |it: &Change| grounds.contains(&it.object().key().resource) && window.is_moved_by(it);
        let mut moving = HashMap::<ClusterId, Cluster>::default();
        for id in changes.iter().filter(|it| moves(it)).map(|it| it.object().cluster()) {
            moving.insert(id, state.cluster(id).map(|it| Cluster::clone(it)).unwrap_or_default());
        }
        for change in changes.iter().rev() {
            if let Some(cluster) = moving.get_mut(&change.object().cluster()) {
                cluster.replace(change.object().key(), change.before.as_ref());
            }
        }
        for change in changes {
            let (id, key) = (change.object().cluster(), change.object().key());
            let Some(cluster) = moving.get_mut(&id) else {
                let cluster = state.cluster(id);
                cluster.into_iter().for_each(|it| self.add_own(change, [it, it], filter));
                continue;
            };
            let before = cluster.clone();
            cluster.replace(key, change.after.as_ref());
            let earlier = self.apparent.len();
            if moves(change) {
                self.add_moved(change, [&before, cluster], filter);
            }
            self.add_own(change, [&before, cluster], filter);
            self.conclude(earlier, change.revision);
        }
    }

    /// Adds what is seen of the change itself.
    fn add_own(&mut self, change: &Arc<Change>, [before, after]: [&Cluster; 2], filter: &Filter) {
        if change.object().key().resource != filter.endpoint.kind.stored_as {
            return;
        }
        let shown = |side: &Option<Arc<Object>>, cluster| {
            side.clone().filter(|object| self.window.shows(cluster, object))
        };
        let (old, new) = (shown(&change.before, before), shown(&change.after, after));
        if (old.is_some(), new.is_some()) == (change.before.is_some(), change.after.is_some()) {
            return self.apparent.push_back(change.clone());
        }
        self.apparent.extend(Change::apparent(change.revision, old, new));
    }

    /// Adds the other objects that the change of a ground shows or hides. They come under the
    /// revision before it, so that a watcher who is cut off among them gets them all again.
    fn add_moved(&mut self, change: &Change, [before, after]: [&Cluster; 2], filter: &Filter) {
        let (ground, revision) = (change.object().key(), Revision(change.revision.0 - 1));
        let reached = self.window.reach(change, &filter.endpoint.kind.stored_as, after);
        for object in reached.filter(|it| it.key() != ground && filter.may_match(it)) {
            let [old, new] =
                [before, after].map(|it| self.window.shows(it, object).then(|| object.clone()));
            if old.is_some() != new.is_some() {
                self.has_shown_old_objects |= new.is_some();
                self.apparent.extend(Change::apparent(revision, old, new));
            }
        }
    }

    /// Gives the last of what one change has added, after the `earlier` ones, its true revision.
    fn conclude(&mut self, earlier: usize, revision: Revision) {
        let has_added = self.apparent.len() > earlier;
        if let Some(last) = self.apparent.pop_back_if(|it| has_added && it.revision < revision) {
            self.apparent.extend(Change::apparent(
                revision,
                last.before.clone(),
                last.after.clone(),
            ));
        }
    }

    /// Of an object that is hidden by `now`, however old the event, the watcher is told only that
    /// it has gone.
    pub fn show(
        &self,
        now: &Snapshot,
        event: WatchEvent,
        emit: &mut impl FnMut(WatchEvent) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let is_hidden = |object| !self.window.shows_in(now, object);
        match event {
            WatchEvent::Added(it) | WatchEvent::Modified(it) if is_hidden(it) => {
                ControlFlow::Continue(())
            }
            WatchEvent::Deleted(it) if is_hidden(it) => emit(WatchEvent::Deleted(&outline(it))),
            WatchEvent::Added(it) => {
                emit(WatchEvent::Added(self.window.recast(it).as_ref().unwrap_or(it)))
            }
            WatchEvent::Modified(it) => {
                emit(WatchEvent::Modified(self.window.recast(it).as_ref().unwrap_or(it)))
            }
            WatchEvent::Deleted(it) => {
                emit(WatchEvent::Deleted(self.window.recast(it).as_ref().unwrap_or(it)))
            }
            event @ WatchEvent::EndOfExisting(_) => emit(event),
        }
    }
}

/// What a controller needs to know which object has gone, and whose it was.
fn outline(object: &Object) -> Object {
    let whole = object.value();
    let mut outline = json!({
        "apiVersion": whole["apiVersion"],
        "kind": whole["kind"],
        "metadata": {"annotations": {CLUSTER_ANNOTATION: object.cluster().as_str()}},
    });
    for field in ["name", "namespace", "uid", "creationTimestamp", "labels", "ownerReferences"] {
        outline["metadata"].set(field, whole["metadata"][field].clone());
    }
    object.reshaped(&outline)
}
