//! Shares one subscription to the log among all watches and informers.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use foldhash::{HashMap, HashSet};
use insula_apis::{ClusterId, Resource};
use parking_lot::Mutex;

use crate::shared::{Shared, Subscriber};
use crate::{Arrival, Change, Expired, Revision, Scope, Snapshot, Store};

/// The receiving end of a route. It is called on the committer's thread with the dispatcher
/// locked, so it may only queue what it gets.
pub trait Sink: Send + Sync {
    /// The next changes in the route's scope, in order.
    fn deliver(&self, changes: &[Arc<Change>]);

    /// Only on a route for all clusters: objects in its scope have come into sight without changes.
    fn greet(&self, _: &Arrival) {}

    /// Nothing more will come: the cluster is gone, or the server is shutting down.
    fn end(&self) {}

    /// Nothing more will come, and changes may have been left out: a replica could not follow.
    fn break_off(&self) {
        self.end();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WatchError {
    #[error(transparent)]
    Expired(#[from] Expired),
    #[error("the cluster {0} is gone")]
    ClusterGone(ClusterId),
    #[error("the server is shutting down")]
    Ended,
}

pub struct Dispatcher {
    log: Arc<Shared>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// Everything up to here has been delivered.
    delivered: Arc<Snapshot>,
    last_id: u64,
    has_ended: bool,
    /// Wildcard routes are under `None`, and so are routes for all resources.
    routes: HashMap<Option<ClusterId>, Routes>,
    /// Routes that also get the changes of every cluster below theirs.
    subtrees: HashMap<Option<ClusterId>, Routes>,
}

type Routes = BTreeMap<(Option<Resource>, u64), Destination>;

struct Destination {
    sink: Arc<dyn Sink>,
    /// The sink already knows everything up to here.
    after: Revision,
}

/// Keeps changes flowing to a sink. Once its drop returns, the sink gets nothing more.
#[must_use]
pub struct Route {
    dispatcher: Weak<Dispatcher>,
    scope: Scope,
    is_subtree: bool,
    id: u64,
}

impl Dispatcher {
    pub fn subscribe(store: &Store) -> Arc<Self> {
        let log = &store.shared;
        let mut subscribers = log.subscribers.lock();
        let table = Table { delivered: store.snapshot(), ..Table::default() };
        let dispatcher = Arc::new(Self { log: log.clone(), table: Mutex::new(table) });
        subscribers.push(Arc::downgrade(&dispatcher) as Weak<dyn Subscriber>);
        dispatcher
    }

    /// Returns the current state, and routes exactly the changes that follow it.
    pub fn watch(
        self: &Arc<Self>,
        scope: Scope,
        sink: Arc<dyn Sink>,
    ) -> Result<(Arc<Snapshot>, Route), WatchError> {
        let mut table = self.table.lock();
        let state = self.state_with(&table, &scope)?;
        let destination = Destination { sink, after: state.revision() };
        Ok((state, self.add(&mut table, scope, false, destination)))
    }

    /// Routes the changes in a cluster that has a parent, and in all below it. Those that a
    /// cluster's last batch makes are left out; the removal of its Workspace follows them.
    pub fn watch_subtree(
        self: &Arc<Self>,
        top: ClusterId,
        sink: Arc<dyn Sink>,
    ) -> Result<Route, WatchError> {
        let (mut table, scope) = (self.table.lock(), Scope { cluster: Some(top), resource: None });
        let after = self.state_with(&table, &scope)?.revision();
        Ok(self.add(&mut table, scope, true, Destination { sink, after }))
    }

    /// Routes exactly the changes after `revision`, starting with those in history.
    pub fn resume(
        self: &Arc<Self>,
        scope: Scope,
        revision: Revision,
        sink: Arc<dyn Sink>,
    ) -> Result<Route, WatchError> {
        let mut table = self.table.lock();
        let history = self.log.history.lock();
        self.state_with(&table, &scope)?;
        let (missed, head) = (history.since(&scope, revision)?, history.head());
        drop(history);
        sink.deliver(&missed);
        Ok(self.add(&mut table, scope, false, Destination { sink, after: head.max(revision) }))
    }

    /// A revision up to which every sink has been given its changes.
    pub fn position(&self) -> Revision {
        self.table.lock().delivered.revision()
    }

    /// The state at [`Dispatcher::position`].
    pub fn delivered(&self) -> Arc<Snapshot> {
        self.table.lock().delivered.clone()
    }

    /// Ends every route, and refuses new ones.
    pub fn end_all(&self) {
        let mut table = self.table.lock();
        table.has_ended = true;
        let ended = [false, true].map(|is_subtree| std::mem::take(table.routes(is_subtree)));
        drop(table);
        end(ended.into_iter().flat_map(HashMap::into_values));
    }

    pub fn routes(&self) -> usize {
        let table = self.table.lock();
        table.routes.values().chain(table.subtrees.values()).map(BTreeMap::len).sum()
    }

    pub(crate) fn scopes(&self) -> HashSet<Scope> {
        let table = self.table.lock();
        let scopes = table.routes.iter().flat_map(|(&cluster, routes)| {
            routes.keys().map(move |(resource, _)| Scope { cluster, resource: resource.clone() })
        });
        scopes.collect()
    }

    fn state_with(&self, table: &Table, scope: &Scope) -> Result<Arc<Snapshot>, WatchError> {
        let state = self.log.current.load_full();
        match scope.cluster {
            _ if table.has_ended => Err(WatchError::Ended),
            Some(id) if state.cluster(id).is_none() => Err(WatchError::ClusterGone(id)),
            _ => Ok(state),
        }
    }

    fn add(
        self: &Arc<Self>,
        table: &mut Table,
        scope: Scope,
        is_subtree: bool,
        destination: Destination,
    ) -> Route {
        table.last_id += 1;
        let id = table.last_id;
        let routes = table.routes(is_subtree).entry(scope.cluster).or_default();
        routes.insert((scope.resource.clone(), id), destination);
        Route { dispatcher: Arc::downgrade(self), scope, is_subtree, id }
    }
}

impl Table {
    fn routes(&mut self, of_subtrees: bool) -> &mut HashMap<Option<ClusterId>, Routes> {
        if of_subtrees { &mut self.subtrees } else { &mut self.routes }
    }

    fn announce(&self, arrival: &Arrival) {
        for ((resource, _), to) in self.routes.get(&None).into_iter().flatten() {
            let is_news = to.after < arrival.state.revision();
            if is_news && resource.as_ref().is_none_or(|it| arrival.has_any(it)) {
                to.sink.greet(arrival);
            }
        }
    }

    /// Delivers changes that share their cluster and resource.
    fn deliver(&self, run: &[Arc<Change>], state: &Snapshot) {
        let object = run[0].object();
        let clusters = [None, Some(object.cluster())];
        let own = clusters.iter().filter_map(|cluster| self.routes.get(cluster));
        let lineage = (!self.subtrees.is_empty()).then(|| state.lineage(object.cluster()));
        let above =
            lineage.into_iter().flatten().filter_map(|(id, _)| self.subtrees.get(&Some(id)));
        for routes in own.chain(above) {
            for resource in [None, Some(object.key().resource.clone())] {
                for (_, to) in routes.range((resource.clone(), 0)..=(resource, u64::MAX)) {
                    match &run[run.partition_point(|change| change.revision <= to.after)..] {
                        [] => {}
                        news => to.sink.deliver(news),
                    }
                }
            }
        }
    }
}

impl Subscriber for Dispatcher {
    fn publish(&self, changes: &[Arc<Change>]) {
        let same_route = |a: &Arc<Change>, b: &Arc<Change>| {
            let (is_alike, a, b) = (a.is_hidden == b.is_hidden, a.object(), b.object());
            is_alike && a.cluster() == b.cluster() && a.key().resource == b.key().resource
        };
        let (mut table, state) = (self.table.lock(), self.log.current.load_full());
        let mut ended = Vec::new();
        for run in changes.chunk_by(same_route) {
            if run[0].is_hidden {
                run.iter().filter_map(|it| it.arrival()).for_each(|it| table.announce(it));
                continue;
            }
            table.deliver(run, &state);
            let last = &run[run.len() - 1];
            if last.ends_cluster {
                ended.extend(table.routes.remove(&Some(last.object().cluster())));
            }
        }
        let _superseded = std::mem::replace(&mut table.delivered, state);
        drop(table);
        end(ended);
    }

    fn skip_ahead(&self) {
        let mut table = self.table.lock();
        let broken = [false, true].map(|is_subtree| std::mem::take(table.routes(is_subtree)));
        // Still locked, so that no sink takes the new position for one that it has reached.
        let destinations = broken.iter().flat_map(HashMap::values).flat_map(Routes::values);
        destinations.for_each(|destination| destination.sink.break_off());
        table.delivered = self.log.current.load_full();
        drop(table);
    }
}

/// Call it unlocked: dropping a sink may drop a route, which takes the lock.
fn end(routes: impl IntoIterator<Item = Routes>) {
    routes.into_iter().flatten().for_each(|(_, destination)| destination.sink.end());
}

impl Drop for Route {
    fn drop(&mut self) {
        let Some(dispatcher) = self.dispatcher.upgrade() else { return };
        let mut table = dispatcher.table.lock();
        let all = table.routes(self.is_subtree);
        let Some(routes) = all.get_mut(&self.scope.cluster) else { return };
        let destination = routes.remove(&(self.scope.resource.take(), self.id));
        if routes.is_empty() {
            all.remove(&self.scope.cluster);
        }
        drop(table);
        drop(destination);
    }
}
