//! Transactions waiting for the committer, taken from their clusters in turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use insula_apis::ClusterId;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::{Change, Rejection, Transaction};

pub(crate) const BATCH_TRANSACTIONS: usize = 1024;
pub(crate) const BATCH_BYTES: usize = 4 << 20;

pub(crate) type Outcome = Result<Vec<Arc<Change>>, Rejection>;

/// Waits for a replica to catch up. It is dropped if that fails.
pub(crate) type Reader = oneshot::Sender<()>;

pub(crate) struct Submission {
    pub transaction: Transaction,
    pub reply: oneshot::Sender<Outcome>,
}

#[derive(Default)]
pub(crate) struct Queue {
    lines: Mutex<Lines>,
    arrival: Condvar,
}

#[derive(Default)]
struct Lines {
    waiting: HashMap<ClusterId, VecDeque<Submission>>,
    turns: VecDeque<ClusterId>,
    closed: bool,
    readers: Vec<Reader>,
    is_woken: bool,
}

impl Queue {
    /// A closed queue drops the submission, which its sender notices.
    pub fn push(&self, submission: Submission) {
        self.unless_closed(|lines| lines.of(submission.transaction.cluster).push_back(submission));
    }

    /// Returns a batch that has to be judged again to the front of its lines.
    pub fn put_back(&self, batch: Vec<Submission>) {
        let mut lines = self.lines.lock();
        batch.into_iter().rev().for_each(|it| lines.of(it.transaction.cluster).push_front(it));
    }

    pub fn await_head(&self) -> oneshot::Receiver<()> {
        let (reader, answer) = oneshot::channel();
        self.unless_closed(|lines| lines.readers.push(reader));
        answer
    }

    pub fn waiting(&self) -> usize {
        self.lines.lock().waiting.values().map(VecDeque::len).sum()
    }

    pub fn wake(&self) {
        self.unless_closed(|lines| lines.is_woken = true);
    }

    pub fn close(&self) {
        self.unless_closed(|lines| (lines.closed, lines.readers) = (true, Vec::new()));
    }

    fn unless_closed(&self, change: impl FnOnce(&mut Lines)) {
        let mut lines = self.lines.lock();
        if !lines.closed {
            change(&mut lines);
            drop(lines);
            self.arrival.notify_one();
        }
    }

    /// Waits until a replica has something to do, and returns the readers; `None` once closed and
    /// drained. Transactions give it nothing to do before its `turn`.
    pub fn wait(&self, turn: Instant, latest: Instant) -> Option<Vec<Reader>> {
        let mut lines = self.lines.lock();
        while !std::mem::take(&mut lines.is_woken) && lines.readers.is_empty() {
            let until = match lines.turns.is_empty() {
                true if lines.closed => return None,
                true => latest,
                false => turn.min(latest),
            };
            if until <= Instant::now() {
                break;
            }
            self.arrival.wait_until(&mut lines, until);
        }
        Some(std::mem::take(&mut lines.readers))
    }

    /// The next batch, empty if nothing came within `patience`; `None` once closed and drained.
    pub fn take(&self, patience: Duration) -> Option<Vec<Submission>> {
        let mut lines = self.lines.lock();
        if lines.turns.is_empty() {
            if lines.closed {
                return None;
            }
            self.arrival.wait_for(&mut lines, patience);
        }
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH_TRANSACTIONS
            && bytes < BATCH_BYTES
            && let Some(next) = lines.pop()
        {
            bytes += next.transaction.bytes();
            batch.push(next);
        }
        Some(batch)
    }
}

impl Lines {
    fn of(&mut self, cluster: ClusterId) -> &mut VecDeque<Submission> {
        self.waiting.entry(cluster).or_insert_with(|| {
            self.turns.push_back(cluster);
            VecDeque::new()
        })
    }

    fn pop(&mut self) -> Option<Submission> {
        let cluster = self.turns.pop_front()?;
        let line = self.waiting.get_mut(&cluster)?;
        let next = line.pop_front();
        if line.is_empty() {
            self.waiting.remove(&cluster);
        } else {
            self.turns.push_back(cluster);
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_cluster_does_not_wait_behind_a_busy_one() {
        let queue = Queue::default();
        let (busy, quiet) = (ClusterId::generate(1), ClusterId::generate(2));
        for cluster in std::iter::repeat_n(busy, 3 * BATCH_TRANSACTIONS).chain([quiet]) {
            let transaction = Transaction::new(cluster, Vec::new());
            queue.push(Submission { transaction, reply: oneshot::channel().0 });
        }
        let batch = queue.take(Duration::ZERO).unwrap();
        assert_eq!(batch.len(), BATCH_TRANSACTIONS);
        assert_eq!(batch[1].transaction.cluster, quiet);
    }
}
