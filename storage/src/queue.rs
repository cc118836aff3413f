//! Transactions waiting for the committer, taken from their clusters in turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use insula_apis::ClusterId;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::{Change, Rejection, Transaction};

const BATCH_TRANSACTIONS: usize = 1024;
const BATCH_BYTES: usize = 4 << 20;

pub(crate) type Outcome = Result<Vec<Arc<Change>>, Rejection>;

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
}

impl Queue {
    /// A closed queue drops the submission, which its sender notices.
    pub fn push(&self, submission: Submission) {
        let mut guard = self.lines.lock();
        let lines = &mut *guard;
        if lines.closed {
            return;
        }
        let cluster = submission.transaction.cluster;
        let line = lines.waiting.entry(cluster).or_insert_with(|| {
            lines.turns.push_back(cluster);
            VecDeque::new()
        });
        line.push_back(submission);
        drop(guard);
        self.arrival.notify_one();
    }

    pub fn close(&self) {
        self.lines.lock().closed = true;
        self.arrival.notify_one();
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
