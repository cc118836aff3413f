//! The committer of a store that shares its log with others.
//!
//! A batch is judged on this replica's state, and stored only if that was the whole log. If not,
//! the replica takes in what it missed and judges the batch again, so every check holds across
//! replicas as it does in one process.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::backend::Etcd;
use crate::backend::etcd::{Appended, News, Write};
use crate::queue::{Schedule, Submission};
use crate::shared::Shared;
use crate::{Change, Rejection, Revision, Snapshot, StorageError};

/// How often an idle replica reads the head, in case its watch has stalled or etcd has gone.
const POLL: Duration = Duration::from_millis(500);

/// What a server has to do about the controllers. One that is not a replica always leads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Role {
    pub leads: bool,
    /// How often every route has been broken off.
    pub breaks: u64,
}

pub(crate) struct Replica {
    shared: Arc<Shared>,
    etcd: Etcd,
    /// When the last exchange began that brought the state up to the head.
    current_at: Instant,
    needs_reload: bool,
}

impl Replica {
    pub fn new(shared: Arc<Shared>, etcd: Etcd) -> Self {
        Self { shared, etcd, current_at: Instant::now(), needs_reload: false }
    }

    pub fn run(mut self) {
        let mut next_poll = Instant::now();
        while let Some(readers) = self.shared.queue.wait(self.schedule(next_poll)) {
            let began = Instant::now();
            let is_poll = began >= next_poll;
            self.step(began, is_poll || !readers.is_empty());
            if self.current_at >= began {
                self.shared.queue.release(readers, self.etcd.turns.patience());
            }
            if is_poll || self.current_at >= began {
                next_poll = Instant::now() + POLL;
            }
            self.shared.tidy();
        }
    }

    fn schedule(&self, latest: Instant) -> Schedule {
        Schedule { turn: self.etcd.turns.mine_at(), reading: self.etcd.turns.read_at(), latest }
    }

    /// Reads can work while writes do not, as when etcd is full.
    fn step(&mut self, began: Instant, must_read: bool) {
        let (has_missed, has_failed) = (self.etcd.listen(), self.shared.failure().is_some());
        if !has_failed && let Err(error) = self.write(began) {
            self.fail(&error);
        }
        if (must_read || has_missed || has_failed) && self.current_at < began {
            let caught_up = self.catch_up();
            self.note_contact(caught_up.is_ok());
            let recovered =
                caught_up.and_then(|()| if has_failed { self.recover() } else { Ok(()) });
            recovered.unwrap_or_else(|error| self.fail(&error));
        }
    }

    fn write(&mut self, began: Instant) -> Result<(), StorageError> {
        self.take_news()?;
        if !self.shared.queue.is_due(self.etcd.turns.mine_at()) {
            return Ok(());
        }
        if self.etcd.should_change_key() {
            let outcome = self.etcd.change_key(&self.shared.current.load_full());
            self.conclude(outcome, began)?;
        }
        self.commit(began)
    }

    fn catch_up(&mut self) -> Result<(), StorageError> {
        let began = Instant::now();
        self.etcd.catch_up()?;
        self.take_news()?;
        self.current_at = began;
        Ok(())
    }

    /// A replica that cannot follow the log sends its watchers and the controllers elsewhere.
    fn note_contact(&mut self, has_contact: bool) {
        if self.shared.has_contact.swap(has_contact, Relaxed) != has_contact {
            self.etcd.offer_to_lead(has_contact);
            if !has_contact {
                self.shared.break_routes();
            }
        }
    }

    fn recover(&mut self) -> Result<(), StorageError> {
        let (began, state) = (Instant::now(), self.shared.current.load_full());
        let outcome = self.etcd.probe(&state);
        self.conclude(outcome, began)?;
        self.shared.resume();
        Ok(())
    }

    fn fail(&self, error: &StorageError) {
        self.shared.fail(error);
        let refusal = Rejection::Unavailable(error.to_string().into());
        while let Some(batch) = self.shared.queue.take(Duration::ZERO).filter(|it| !it.is_empty()) {
            batch.into_iter().for_each(|it| _ = it.reply.send(Err(refusal.clone())));
        }
    }

    /// An append that etcd has answered is also a read of the head.
    fn conclude(&mut self, outcome: Appended, began: Instant) -> Result<(), StorageError> {
        if let Appended::Refused(error) | Appended::Unknown(error) = outcome {
            return Err(error);
        }
        self.take_news()?;
        self.current_at = began;
        Ok(())
    }

    fn commit(&mut self, began: Instant) -> Result<(), StorageError> {
        let mut batch = self.shared.queue.take(Duration::ZERO).unwrap_or_default();
        if batch.is_empty() {
            return Ok(());
        }
        let judged_at = Instant::now();
        // Judging uses a transaction up, and this one may have to be judged again.
        let spend = |it: &mut Submission| {
            let spare = it.transaction.duplicate();
            std::mem::replace(&mut it.transaction, spare)
        };
        let transactions: Vec<_> = batch.iter_mut().map(spend).collect();
        let mut state = Snapshot::clone(&self.shared.current.load());
        let context = self.shared.context();
        let outcomes: Vec<_> =
            transactions.into_iter().map(|it| it.apply(&mut state, &context)).collect();
        let changes: Vec<_> = outcomes.iter().flatten().flatten().cloned().collect();
        // Rejections alone need no fence. They rest on a state that was the head at some moment
        // since their requests caught up.
        let appended = (!changes.is_empty()).then(|| self.etcd.append(&changes, &state, judged_at));
        let replies = batch.into_iter().zip(outcomes);
        match &appended {
            None | Some(Appended::Stored) => {
                let superseded =
                    appended.is_some().then(|| self.shared.publish_own(&changes, state));
                replies.for_each(|(it, outcome)| _ = it.reply.send(outcome));
                drop(superseded);
            }
            Some(Appended::Overtaken | Appended::Refused(_)) => {
                let mut again: Vec<_> = replies.map(|(submission, _)| submission).collect();
                again.iter_mut().for_each(|it| self.shared.prepare(&mut it.transaction));
                self.shared.queue.put_back(again);
            }
            Some(Appended::Unknown(error)) => {
                let why: Arc<str> = error.to_string().into();
                for (Submission { reply, .. }, outcome) in replies {
                    let _ = reply.send(Err(match outcome {
                        Ok(changes) if !changes.is_empty() => Rejection::Undecided(why.clone()),
                        _ => Rejection::Unavailable(why.clone()),
                    }));
                }
            }
        }
        // Judged again, a batch may come to nothing, while the others still wait for it.
        let waive = || {
            let state = self.shared.current.load_full();
            self.etcd.turns.has_claim().then(|| self.etcd.probe(&state))
        };
        appended.or_else(waive).map_or(Ok(()), |outcome| self.conclude(outcome, began))
    }

    /// Publishes what other replicas have appended.
    fn take_news(&mut self) -> Result<(), StorageError> {
        let news = self.etcd.news();
        if !news.is_empty() && !self.needs_reload {
            let (mut state, mut changes) =
                (Snapshot::clone(&self.shared.current.load()), Vec::new());
            self.needs_reload = !news.into_iter().all(|news| match news {
                News::Batch(last, writes) => self.replay(&mut state, last, writes, &mut changes),
                News::Gap => false,
            });
            if !changes.is_empty() {
                self.shared.publish(&changes, state);
            }
        }
        if self.needs_reload {
            self.shared.replace(self.etcd.load()?);
            self.needs_reload = false;
            tracing::info!("this replica could not follow the log, and has loaded the store again");
        }
        Ok(())
    }

    /// Returns whether the batch follows `state`. Of two replicas that found the store empty, the
    /// slower one has started from another revision.
    fn replay(
        &self,
        state: &mut Snapshot,
        last: Revision,
        writes: Vec<Write>,
        changes: &mut Vec<Arc<Change>>,
    ) -> bool {
        let follows = state.revision.0 + writes.len() as u64 == last.0;
        for (cluster, key, mut after) in writes.into_iter().filter(|_| follows) {
            after.iter_mut().for_each(|object| self.shared.intake.prepare(object));
            let before = state.stored(cluster, &key).cloned();
            changes.push(Change::make(state, before, after.map(Arc::new)));
        }
        follows
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.shared.wind_up();
    }
}
