//! The one thread that writes: check, order, persist, publish, reply.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::queue::Submission;
use crate::shared::Shared;
use crate::{Backend, Change, Rejection, Snapshot};

/// How often an idle store lets go of old history.
const IDLE_CHECK: Duration = Duration::from_secs(10);
/// How often a store that has failed tries to recover.
const RECOVERY_CHECK: Duration = Duration::from_secs(1);

pub(crate) struct Committer {
    pub shared: Arc<Shared>,
    pub backend: Box<dyn Backend>,
}

impl Committer {
    pub fn run(mut self) {
        let mut failed_at = None::<Instant>;
        while let Some(batch) =
            self.shared.queue.take(failed_at.map_or(IDLE_CHECK, |_| RECOVERY_CHECK))
        {
            if failed_at.take_if(|at| at.elapsed() >= RECOVERY_CHECK).is_some() {
                self.recover();
            }
            self.commit(batch);
            failed_at = self.shared.failure().map(|_| failed_at.unwrap_or_else(Instant::now));
            self.shared.tidy();
        }
    }

    fn recover(&mut self) {
        match self.backend.recover(&self.shared.current.load_full()) {
            Ok(()) => self.shared.resume(),
            Err(error) => self.shared.fail(&error),
        }
    }

    fn commit(&mut self, batch: Vec<Submission>) {
        // Each transaction sees the ones before it; readers see none until all are durable.
        let mut state = Snapshot::clone(&self.shared.current.load());
        let context = self.shared.context();
        let mut changes = Vec::with_capacity(batch.len());
        let mut replies = Vec::with_capacity(batch.len());
        for Submission { transaction, reply } in batch {
            let outcome = transaction.apply(&mut state, &context);
            changes.extend(outcome.iter().flatten().cloned());
            replies.push((reply, outcome));
        }
        let superseded =
            self.persist(&changes, &state).then(|| self.shared.publish_own(&changes, state));
        // Rejections wait too: they may rest on writes of this batch.
        let failure = self.shared.failure();
        for (reply, outcome) in replies {
            let outcome =
                failure.as_ref().map_or(outcome, |why| Err(Rejection::Unavailable(why.clone())));
            // A client that hung up changes nothing about its commit.
            let _ = reply.send(outcome);
        }
        // Freeing the old tree takes a while, and nobody should wait for that.
        drop(superseded);
    }

    /// Whether there is something new on disk. After a failure nothing is written until recovery.
    fn persist(&mut self, changes: &[Arc<Change>], state: &Snapshot) -> bool {
        if changes.is_empty() || self.shared.failure().is_some() {
            return false;
        }
        self.backend.append(changes, state).map_err(|error| self.shared.fail(&error)).is_ok()
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.shared.wind_up();
    }
}
