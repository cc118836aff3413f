//! Notices when a cluster's set of controllers may have to change.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use insula_apis::{ClusterId, Resource};
use insula_storage::{Arrival, Change, Dispatcher, Route, Scope, Sink};
use tokio::sync::mpsc;

use crate::Demand;
use crate::demand::Concern;
use crate::informer::defines_kinds;

pub(crate) type Requests = mpsc::UnboundedReceiver<ClusterId>;

/// Passes on the clusters that may need other controllers than they have.
#[derive(Clone)]
pub(crate) struct Review(mpsc::UnboundedSender<ClusterId>);

impl Review {
    pub fn new() -> (Self, Requests) {
        let (sender, requests) = mpsc::unbounded_channel();
        (Self(sender), requests)
    }

    /// While the routes last, requests each cluster that comes or goes, or in which one of
    /// `demands` may have come to hold or ceased to.
    pub fn follow<'a>(
        &self,
        dispatcher: &Arc<Dispatcher>,
        demands: impl Iterator<Item = &'a Demand> + Clone,
    ) -> Vec<Route> {
        let route = |resource, sink: Arc<dyn Sink>| {
            let watch = dispatcher.watch(Scope { cluster: None, resource }, sink);
            watch.expect("a watch of all clusters from now on cannot fail").1
        };
        let demanding = demands.clone().flat_map(|demand| demand.resources.clone());
        let resources: BTreeSet<_> = demanding.collect();
        let named = resources.into_iter().map(|it| route(Some(it), Arc::new(self.clone())));
        let concerns = demands.filter_map(|demand| demand.concern.clone());
        let others = concerns.map(|it| route(None, Arc::new(Lookout(self.clone(), it))));
        let clusters = route(Some(Resource::LOGICAL_CLUSTERS), Arc::new(Doorman(self.clone())));
        named.chain(others).chain([clusters]).collect()
    }

    pub fn request(&self, id: ClusterId) {
        // Nobody listens once the runtime has stopped.
        let _ = self.0.send(id);
    }
}

impl Sink for Review {
    fn deliver(&self, changes: &[Arc<Change>]) {
        // Changes that are delivered together share their cluster.
        if let Some(change) = changes.iter().find(|it| it.before.is_some() != it.after.is_some()) {
            self.request(change.object().cluster());
        }
    }
}

/// Asks for a review of each cluster that comes or goes.
struct Doorman(Review);

impl Sink for Doorman {
    fn deliver(&self, changes: &[Arc<Change>]) {
        self.0.deliver(changes);
    }

    fn greet(&self, arrival: &Arrival) {
        arrival.clusters().iter().for_each(|id| self.0.request(*id));
    }
}

/// Asks for reviews on behalf of a [`Demand::when`].
struct Lookout(Review, Concern);

impl Sink for Lookout {
    fn deliver(&self, changes: &[Arc<Change>]) {
        let Some(object) = changes.first().map(|change| change.object()) else { return };
        let resource = &object.key().resource;
        if defines_kinds(resource) {
            self.0.request(object.cluster());
        } else if catch_unwind(AssertUnwindSafe(|| self.1(resource))).unwrap_or(true) {
            self.0.deliver(changes);
        }
    }
}
