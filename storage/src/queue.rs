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
pub(crate) struct Reader {
    caught_up: oneshot::Sender<()>,
    means_to_write: bool,
}

/// When a replica has something to do, unless it is woken earlier.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    /// For transactions.
    pub turn: Instant,
    /// For readers.
    pub reading: Instant,
    pub latest: Instant,
}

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
    /// How many transactions are about to come, and until when the next batch waits for them.
    expected: Option<(usize, Instant)>,
}

impl Queue {
    /// A closed queue drops the submission, which its sender notices.
    pub fn push(&self, submission: Submission) {
        self.unless_closed(|lines| {
            let is_first = lines.turns.is_empty();
            lines.of(submission.transaction.cluster).push_back(submission);
            let is_last = lines
                .expected
                .as_mut()
                .is_some_and(|(count, _)| std::mem::replace(count, count.saturating_sub(1)) == 1);
            is_first || is_last
        });
    }

    /// Returns a batch that has to be judged again to the front of its lines.
    pub fn put_back(&self, batch: Vec<Submission>) {
        let mut lines = self.lines.lock();
        batch.into_iter().rev().for_each(|it| lines.of(it.transaction.cluster).push_front(it));
    }

    pub fn await_head(&self, means_to_write: bool) -> oneshot::Receiver<()> {
        let (caught_up, answer) = oneshot::channel();
        self.unless_closed(|lines| {
            lines.readers.push(Reader { caught_up, means_to_write });
            lines.readers.len() == 1
        });
        answer
    }

    /// Lets readers go on. The next batch waits for the writers among them, at most for `patience`
    /// after the first: a turn that is spent on one of them leaves the rest a whole round to wait.
    pub fn release(&self, readers: Vec<Reader>, patience: Duration) {
        let writers = readers.iter().filter(|it| it.means_to_write).count();
        if writers > 0 {
            let until = Instant::now() + patience;
            self.lines.lock().expected.get_or_insert((0, until)).0 += writers;
        }
        readers.into_iter().for_each(|it| _ = it.caught_up.send(()));
    }

    /// Whether a replica should take a batch now.
    pub fn is_due(&self, turn: Instant) -> bool {
        self.lines.lock().due(turn) <= Instant::now()
    }

    pub fn waiting(&self) -> usize {
        self.lines.lock().waiting.values().map(VecDeque::len).sum()
    }

    pub fn wake(&self) {
        self.unless_closed(|lines| !std::mem::replace(&mut lines.is_woken, true));
    }

    pub fn close(&self) {
        self.unless_closed(|lines| {
            (lines.closed, lines.readers) = (true, Vec::new());
            true
        });
    }

    /// `change` returns whether it is news to the committer, which is otherwise left asleep.
    fn unless_closed(&self, change: impl FnOnce(&mut Lines) -> bool) {
        let mut lines = self.lines.lock();
        if !lines.closed && change(&mut lines) {
            drop(lines);
            self.arrival.notify_one();
        }
    }

    /// Waits until a replica has something to do, and returns the readers; `None` once closed and
    /// drained.
    pub fn wait(&self, Schedule { turn, reading, latest }: Schedule) -> Option<Vec<Reader>> {
        let mut lines = self.lines.lock();
        while !std::mem::take(&mut lines.is_woken) {
            let latest = if lines.readers.is_empty() { latest } else { reading.min(latest) };
            let until = match lines.turns.is_empty() {
                true if lines.closed => return None,
                true => latest,
                false => lines.due(turn).min(latest),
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
        lines.expected = None;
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
    fn due(&self, turn: Instant) -> Instant {
        self.expected.filter(|(count, _)| *count > 0).map_or(turn, |(_, until)| turn.max(until))
    }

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

    #[test]
    fn a_batch_waits_for_the_writers_that_were_let_go_but_not_for_ever() {
        let (queue, turn, hour) = (Queue::default(), Instant::now(), Duration::from_secs(3600));
        let release = |writers: &[bool], patience| {
            writers.iter().for_each(|writes| drop(queue.await_head(*writes)));
            let schedule = Schedule { turn, reading: turn, latest: turn + hour };
            queue.release(queue.wait(schedule).unwrap(), patience);
        };
        let is_due_after_a_write = || {
            let transaction = Transaction::new(ClusterId::ROOT, Vec::new());
            queue.push(Submission { transaction, reply: oneshot::channel().0 });
            queue.is_due(turn)
        };
        release(&[true, false, true], hour);
        assert_eq!([is_due_after_a_write(), is_due_after_a_write()], [false, true]);
        queue.take(Duration::ZERO);
        release(&[true, true], Duration::ZERO);
        release(&[true], hour);
        assert!(is_due_after_a_write(), "later writers do not prolong the wait");
    }
}
