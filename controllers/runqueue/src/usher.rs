//! Releases the objects whose turn has come.

use std::sync::Arc;

use insula_apis::ApiError;
use insula_apis::json::Json;
use insula_controllers::{Next, Workspace, write_all};
use insula_runs::{Book, Shelf};
use insula_storage::{Check, Cluster, Condition, Key, Object, Revision};
use serde_json::Value;
use smol_str::SmolStr;

use crate::Capacity;
use crate::mark::{Mark, as_released, seat_tag, waiting_tag};
use crate::queue::Queue;
use crate::roster::{Entry, Roster};

const RELEASES_AT_ONCE: usize = 256;

/// Serves all of a shelf's queues, since an object may wait in several.
pub struct Usher {
    queues: Vec<Arc<Queue>>,
    pub(crate) roster: Roster,
}

/// The commit's check that a group is not full, however far behind the roster is.
#[derive(Debug)]
struct HasRoom {
    seat: SmolStr,
    most_marks: usize,
}

impl Condition for HasRoom {
    fn holds(&self, cluster: &Cluster) -> bool {
        cluster.tagged(seat_tag(&self.seat)).count() < self.most_marks
    }
}

impl Usher {
    /// The released object, and the checks that there is room for it.
    pub(crate) fn release(&self, entry: &Entry) -> (Value, Vec<Check>) {
        let value = entry.object.value();
        let mut value = as_released(&value).unwrap_or(value);
        Mark::Running(entry.seats.iter().map(|seat| seat.name.clone()).collect())
            .put_on(&mut value);
        let checks = entry.seats.iter().map(|seat| {
            let most_marks = self.roster.most_marks(seat);
            Check::Holds(Arc::new(HasRoom { seat: seat.name.clone(), most_marks }))
        });
        (value, checks.collect())
    }
}

/// Teardown deletes queues too, and that must not start what is about to be deleted.
fn has_a_future(view: &Cluster, object: &Object) -> bool {
    let homes = [Key::LOGICAL_CLUSTER, Key::namespace(&object.key().namespace)];
    homes.iter().all(|key| view.get(key).is_some_and(|home| !home.meta().is_terminating()))
}

impl Book for Usher {
    type Terms = Capacity;
    const FAILURE: &str = "ReleaseFailed";

    fn new(queues: Vec<Arc<Queue>>) -> Self {
        Self { queues, roster: Roster::default() }
    }

    fn record(&mut self, created: Revision, object: Option<&Arc<Object>>) {
        self.roster.set(created, object.and_then(|object| Entry::of(object, &self.queues)));
    }

    /// Each release is an event, which brings the next turn.
    async fn act(&self, workspace: &Workspace, same_rules: &Check) -> Result<Next, ApiError> {
        let mut releases = Vec::new();
        for entry in self.roster.called().take(RELEASES_AT_ONCE) {
            if !has_a_future(workspace.view(), &entry.object) {
                break;
            }
            let (value, mut checks) = self.release(entry);
            checks.push(same_rules.clone());
            releases.push(workspace.client().update(&entry.object, "", value, checks));
        }
        write_all(releases).await.map(|()| Next::Never)
    }

    fn report(&self, uid: &str, queue: &mut Value) {
        let totals = self.roster.totals(uid);
        queue.set("status.running", totals.running);
        queue.set("status.waiting", totals.waiting);
    }

    fn leftovers<'a>(
        view: &'a Cluster,
        shelf: Option<&Shelf>,
    ) -> impl Iterator<Item = &'a Arc<Object>> {
        view.tagged(waiting_tag(shelf))
    }
}
