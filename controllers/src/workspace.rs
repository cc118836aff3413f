use std::sync::Arc;

use insula_apis::time::Timestamp;
use insula_apis::{ApiError, ClusterId, Resource};
use insula_storage::{Cluster, Dispatcher, Key, Object, Scope, Sink, Snapshot, Usage};
use serde_json::Value;

use crate::informer::{DEFINITIONS, Feed, Listing, Reminder, WideFeed};
use crate::instance::Instance;
use crate::{Client, Event, Informer, Selection};

/// All that a controller can reach during one turn.
pub struct Workspace {
    id: ClusterId,
    view: Arc<Cluster>,
    client: Box<dyn Client>,
    state: Arc<Snapshot>,
    instance: Arc<Instance>,
}

impl Workspace {
    pub(crate) fn new(
        id: ClusterId,
        state: Arc<Snapshot>,
        instance: Arc<Instance>,
    ) -> Option<Self> {
        let view = state.cluster(id)?.clone();
        let client = instance.shared.environment.clients.scoped(id, view.clone());
        Some(Self { id, view, client, state, instance })
    }

    /// The id of its logical cluster, which no other workspace ever has.
    pub fn id(&self) -> ClusterId {
        self.id
    }

    /// The workspace's objects as they were when the turn began.
    pub fn view(&self) -> &Cluster {
        &self.view
    }

    /// Writes on condition that what was read is unchanged.
    pub fn client(&self) -> &dyn Client {
        &*self.client
    }

    /// Writes the `status` that `edit` gives an object, unless that is the one it has.
    pub async fn edit_status(
        &self,
        object: &Arc<Object>,
        edit: impl FnOnce(&mut Value),
    ) -> Result<(), ApiError> {
        let mut value = object.value();
        let before = value["status"].clone();
        edit(&mut value);
        if value["status"] == before {
            return Ok(());
        }
        self.client.update(object, "status", value, Vec::new()).await
    }

    /// The time on the server's clock.
    pub fn now(&self) -> Timestamp {
        self.instance.shared.environment.clock.now()
    }

    /// The cluster of the Workspace object with this name, unless it is gone.
    pub fn child(&self, name: &str) -> Option<Self> {
        Self::new(self.view.child(name)?, self.state.clone(), self.instance.clone())
    }

    /// Any other cluster, for one of the server's own controllers, which alone have the store.
    #[doc(hidden)]
    pub fn elsewhere(&self, state: &Arc<Snapshot>, id: ClusterId) -> Option<Self> {
        Self::new(id, state.clone(), self.instance.clone())
    }

    /// As [`Workspace::inform`], over all clusters. Only the server has the dispatcher.
    #[doc(hidden)]
    pub fn inform_everywhere(
        &self,
        dispatcher: &Arc<Dispatcher>,
        selection: Selection,
    ) -> Informer {
        let scope = Scope { cluster: None, resource: selection.resource.clone() };
        let feed = Feed { instance: self.instance.clone(), filter: selection.filter };
        let feed = WideFeed(feed, selection.clone());
        let Ok((state, route)) = dispatcher.watch(scope, Arc::new(feed)) else {
            return Informer { _route: None };
        };
        let is_selected = |object: &Arc<Object>| (selection.filter)(&Event::Added(object.clone()));
        let has_any = |view: &Cluster| {
            (selection.resource.as_ref()).is_none_or(|it| view.list(it, "", None).any(is_selected))
        };
        let clusters = selection.existing.then(|| state.clusters(None)).into_iter().flatten();
        for (_, view) in clusters.filter(|(_, view)| has_any(view)) {
            self.instance.list(Listing::of(view, &selection));
        }
        Informer { _route: Some(route) }
    }

    /// The totals of a child and of all below it. They are zero if there is no such child.
    pub fn usage_of_child(&self, name: &str) -> Usage<'_> {
        self.view.child(name).map(|id| self.state.subtree(id)).unwrap_or_default()
    }

    /// Reports a Workspace object as added: now, and again after changes in or below its cluster.
    pub fn follow_child(&self, workspace: &Arc<Object>) -> Informer {
        let reminder =
            Arc::new(Reminder { instance: self.instance.clone(), object: workspace.clone() });
        let dispatcher = &self.instance.shared.environment.dispatcher;
        let child = self.view.child(&workspace.key().name);
        let route = child.and_then(|id| dispatcher.watch_subtree(id, reminder.clone()).ok());
        // This turn's view may be older than the route.
        reminder.deliver(&[]);
        Informer { _route: route }
    }

    /// Reports the selected objects to this controller, then every change to them: none is missed
    /// and none repeated. If the workspace has gone since this turn began, it reports only the
    /// deletion of its LogicalCluster.
    pub fn inform(&self, selection: Selection) -> Informer {
        let scope = Scope { cluster: Some(self.id), resource: selection.resource.clone() };
        let feed = Feed { instance: self.instance.clone(), filter: selection.filter };
        let dispatcher = &self.instance.shared.environment.dispatcher;
        let Ok((state, route)) = dispatcher.watch(scope, Arc::new(feed)) else {
            let last_object = self.view.get(&Key::LOGICAL_CLUSTER).cloned();
            self.instance.receive(last_object.map(Event::Deleted).into_iter());
            return Informer { _route: None };
        };
        if let Some(view) = state.cluster(self.id).filter(|_| selection.existing) {
            self.instance.list(Listing::of(view, &selection));
        }
        Informer { _route: Some(route) }
    }

    /// Reports the changes that are [about kinds](Event::is_about_kinds). Look at the kinds of
    /// [`Workspace::latest`] afterwards, and none is missed.
    pub fn inform_of_kinds(&self) -> [Informer; 2] {
        DEFINITIONS.map(|resource| self.inform(Selection::of(resource).changes_only()))
    }

    /// The objects as they are now, which is no earlier than any informer was opened.
    pub fn latest(&self) -> Option<Arc<Cluster>> {
        self.instance.shared.environment.store.snapshot().cluster(self.id).cloned()
    }

    /// Reports one namespace's objects as added, once more. Changes that an informer has yet to
    /// report may be older than these.
    pub fn report_again(&self, resource: &Resource, namespace: &str) {
        let Some(view) = self.latest() else { return };
        let selection = Selection::of(resource.clone());
        self.instance.list(Listing { view, selection, namespace: namespace.into(), after: None });
    }

    /// Whether existing objects have yet to be reported.
    pub fn is_listing(&self) -> bool {
        self.instance.is_listing()
    }

    /// Has the runtime stop the controllers for which there is no more [`Demand`](crate::Demand).
    pub fn review_demand(&self) {
        self.instance.shared.review.request(self.id);
    }
}
