//! Places the pods that found no room when they were created.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{ApiError, Resource};
use insula_controllers::{
    Controller, Demand, Event, Informer, Next, Queue, Selection, Workspace, write_all,
};
use insula_kinds::pod::conditions;
use insula_storage::{Object, Store};
use parking_lot::Mutex;
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::line::{Line, Shape, is_waiting};
use super::room::{self, Rooms};
use super::{PLACING, frees_room, requests, set_target, target_of};
use crate::placement::{Assignment, Placement};
use crate::{PLACEMENTS, TargetId};

const PODS_PER_TURN: usize = 256;
const SCHEDULED: &str = "PodScheduled";

pub struct PodScheduler {
    store: Arc<Store>,
    _informers: [Informer; 2],
    /// For each namespace that has a Placement.
    lines: Mutex<HashMap<SmolStr, Line>>,
}

/// A pod as it was read, and as it is to be stored.
type Edit = (Arc<Object>, Value);

/// The last refusal that a stored pod is known to show.
#[derive(Default)]
struct Told(Mutex<String>);

fn is_of_interest(event: &Event) -> bool {
    target_of(event.before().unwrap_or(event.object())).is_none() || frees_room(event)
}

fn placed(pod: &Object, target: &TargetId) -> Value {
    let mut value = pod.value();
    set_target(&mut value, target);
    // The real cluster's scheduler has yet to have its say.
    let mut conditions = value.at("status.conditions").items().to_vec();
    conditions.retain(|it| it["type"] != SCHEDULED || it["status"] != "False");
    value.set("status.conditions", (!conditions.is_empty()).then_some(conditions));
    value
}

/// The pod with the reason for its wait, unless it shows that already.
fn refused(pod: &Object, assignment: &Assignment, now: Timestamp) -> Option<Value> {
    let lacking = room::lacking(&requests(pod), &assignment.slice).cloned();
    let message = match lacking.filter(|_| !assignment.slice.is_empty()) {
        Some(resource) => format!("it requests {resource}, which the namespace's slices lack"),
        None => "no target of the namespace has room for it; see kubectl get placement".into(),
    };
    let mut told = pod.memo(|_| Told::default()).0.lock();
    if *told == message {
        return None;
    }
    let mut value = pod.value();
    if value.at("status.conditions").items().iter().any(|it| it["message"] == message) {
        *told = message;
        return None;
    }
    let condition = json!({"type": SCHEDULED, "status": "False", "reason": "Unschedulable", "message": message});
    conditions::set_on_pod(&mut value, condition, now);
    Some(value)
}

impl PodScheduler {
    pub fn demand() -> Demand {
        Demand::of([PLACEMENTS])
    }

    pub fn start(workspace: &Workspace, store: Arc<Store>) -> Self {
        let pods = Selection::of(Resource::PODS).changes_only().only(is_of_interest);
        let _informers = [pods, Selection::of(PLACEMENTS)].map(|it| workspace.inform(it));
        Self { store, _informers, lines: Mutex::default() }
    }

    fn decide(&self, namespace: &SmolStr, workspace: &Workspace) -> Option<(Vec<Edit>, Next)> {
        let (state, now) = (self.store.snapshot(), workspace.now());
        let view = state.cluster(workspace.id())?;
        let placement = Placement::find(view, namespace).map(|it| Placement::of(it));
        let assignment = &placement.filter(|it| it.is_decided)?.assignment;
        let mut rooms = Rooms::new(&state, view.usage(namespace), assignment, now);
        let mut lines = self.lines.lock();
        let line = lines.get_mut(namespace)?;
        let (pods, mut edits, mut too_large) =
            (line.next(PODS_PER_TURN), Vec::new(), HashSet::default());
        for pod in &pods {
            let shape = Shape::of(pod);
            if view.get(pod.key()).is_none_or(|it| it.revision() != pod.revision()) {
                // If it still waits, an event brings it back.
                line.remove(pod);
            } else if !line.is_skipped(&shape) {
                let may_fit = !too_large.contains(&shape.requests);
                if let Some(target) = may_fit.then(|| rooms.take(&requests(pod))).flatten() {
                    edits.push((pod.clone(), placed(pod, target)));
                } else {
                    edits.extend(refused(pod, assignment, now).map(|it| (pod.clone(), it)));
                    line.skip(&shape);
                    too_large.insert(shape.requests);
                }
            }
        }
        if rooms.is_unsettled && !too_large.is_empty() {
            line.reopen();
            return Some((edits, Next::Later));
        }
        Some((edits, if pods.len() == PODS_PER_TURN { Next::Now } else { Next::Never }))
    }
}

impl Controller for PodScheduler {
    type Key = SmolStr;
    const NAME: &str = "pod-scheduler";

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<SmolStr>) {
        let (key, lines) = (event.object().key(), self.lines.get_mut());
        let (namespace, is_placement) = (&key.namespace, key.resource == PLACEMENTS);
        if is_placement && event.after().is_none() {
            lines.remove(namespace);
        } else if is_placement && !lines.contains_key(namespace) {
            let (view, line) = (workspace.view(), lines.entry(namespace.clone()).or_default());
            let pods = view.list(&Resource::PODS, namespace, None);
            pods.filter(|pod| is_waiting(pod)).for_each(|pod| line.add(pod));
        }
        let Some(line) = lines.get_mut(namespace) else { return };
        if is_placement || event.before().is_some_and(|it| target_of(it).is_some()) {
            line.reopen();
        } else {
            event.before().into_iter().for_each(|pod| line.remove(pod));
            // The view may be newer than the event, and the line must not fall back behind it.
            workspace
                .view()
                .get(key)
                .filter(|it| is_waiting(it))
                .into_iter()
                .for_each(|it| line.add(it));
        }
        queue.add(namespace.clone());
    }

    async fn reconcile(
        &self,
        namespace: &SmolStr,
        workspace: &Workspace,
    ) -> Result<Next, ApiError> {
        let Some((edits, next)) = self.decide(namespace, workspace) else { return Ok(Next::Never) };
        let writes = edits.into_iter().map(|(pod, new)| async move {
            workspace.client().update(&pod, PLACING, new, Vec::new()).await
        });
        let outcome = write_all(writes.collect()).await;
        // Room that was set aside for a failed write is free again.
        if let (Err(_), Some(line)) = (&outcome, self.lines.lock().get_mut(namespace)) {
            line.reopen();
        }
        outcome.map(|()| next)
    }
}
