//! Removes, piece by piece, what is under a veil that nobody will lift.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use insula_apis::ClusterId;
use insula_apis::time::{SignedDuration, Timestamp};
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::{HOME, PIECE_WRITES, Veil};
use crate::queue::{Outcome, Submission};
use crate::shared::Shared;
use crate::{Intent, Revision, Snapshot, Transaction, Write};

/// How long another replica may go without storing a piece. If it is alive after all, it fails.
const PATIENCE: SignedDuration = SignedDuration::from_secs(20);

#[derive(Default)]
pub(crate) struct Sweeper {
    /// By top cluster.
    cases: HashMap<ClusterId, Case>,
    submitted: Option<oneshot::Receiver<Outcome>>,
}

#[derive(Default)]
struct Case {
    /// Absent if the work was not begun in this process.
    writer: Option<Weak<()>>,
    /// The revision of the pulse, and when that was first seen here.
    beat: Option<(Revision, Timestamp)>,
    /// How many of the clusters have been swept.
    swept: usize,
}

/// Keeps the sweeper from a veil.
pub(super) struct Writer<'a> {
    shared: &'a Shared,
    life: Option<Arc<()>>,
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.life = None;
        // Wakes the committer.
        drop(self.shared.submit_upkeep(Vec::new()));
    }
}

impl Case {
    fn is_written_here(&self) -> Option<bool> {
        self.writer.as_ref().map(|writer| writer.strong_count() > 0)
    }

    fn is_abandoned(&mut self, pulse: Revision, shared: &Shared) -> bool {
        let now = shared.clock.now();
        self.beat.take_if(|(seen, _)| *seen != pulse);
        let (_, since) = *self.beat.get_or_insert((pulse, now));
        match self.is_written_here() {
            Some(is_alive) => !is_alive,
            None => shared.role.is_none() || now.duration_since(since) > PATIENCE,
        }
    }

    /// Each step fails if it was decided on an old state, so replicas may sweep side by side.
    fn next_step(&mut self, veil: &Veil, state: &Snapshot, shared: &Shared) -> Vec<Write> {
        if let Some(pulse) = state.stored(HOME, &veil.pulse_key()) {
            let is_abandoned = self.is_abandoned(pulse.revision(), shared);
            return Vec::from_iter(is_abandoned.then(|| Write::Delete(pulse.clone())));
        }
        let left = veil.clusters[self.swept..].iter();
        self.swept += left.take_while(|id| state.stored_cluster(**id).is_none()).count();
        let next = veil.clusters[self.swept..].iter().take(PIECE_WRITES);
        let objects =
            next.filter_map(|id| state.stored_cluster(*id)).flat_map(|it| it.objects(None));
        let is_done = self.swept == veil.clusters.len();
        let last = state.stored(HOME, &veil.key()).filter(|_| is_done);
        objects.take(PIECE_WRITES).chain(last).cloned().map(Write::Delete).collect()
    }
}

impl Shared {
    pub(super) fn begin_staging(&self, top: ClusterId) -> Writer<'_> {
        let life = Arc::new(());
        self.sweeper.lock().cases.entry(top).or_default().writer = Some(Arc::downgrade(&life));
        Writer { shared: self, life: Some(life) }
    }

    fn submit_upkeep(&self, writes: Vec<Write>) -> oneshot::Receiver<Outcome> {
        let transaction = Transaction { intent: Intent::Upkeep, ..Transaction::new(HOME, writes) };
        let (reply, outcome) = oneshot::channel();
        self.queue.push(Submission { transaction, reply });
        outcome
    }

    /// Submits the next step of sweeping, if there is one and the last has been answered.
    pub(crate) fn sweep(&self) {
        let (state, mut sweeper) = (self.current.load(), self.sweeper.lock());
        let Sweeper { cases, submitted } = &mut *sweeper;
        submitted.take_if(|it| !matches!(it.try_recv(), Err(TryRecvError::Empty)));
        cases.retain(|top, case| state.hides(*top) || case.is_written_here() == Some(true));
        if state.veils().is_empty() || submitted.is_some() || self.failure().is_some() {
            return;
        }
        let step = |veil: &Veil| cases.entry(veil.top).or_default().next_step(veil, &state, self);
        let writes = state.veils().iter().map(step).find(|writes| !writes.is_empty());
        *submitted = writes.map(|writes| self.submit_upkeep(writes));
    }
}
