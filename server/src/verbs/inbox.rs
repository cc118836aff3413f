//! The bounded queue between the dispatcher and one watch.

use std::collections::VecDeque;
use std::sync::Arc;

use insula_storage::{Arrival, Change, Revision, Sink};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Filter;

/// A watcher that falls this far behind gets what is queued and is then dropped. It can resume.
const MOST_QUEUED_BYTES: usize = 32 << 20;

pub struct Inbox {
    pub filter: Filter,
    queue: Mutex<Queue>,
    arrival: Notify,
}

#[derive(Default)]
struct Queue {
    changes: VecDeque<Arc<Change>>,
    bytes: usize,
    ended: bool,
    /// Changes after the queued ones were left out.
    has_gap: bool,
}

impl Inbox {
    pub fn new(filter: Filter) -> Self {
        Self { filter, queue: Mutex::default(), arrival: Notify::new() }
    }

    /// Completes when there is a change to take, or none will come.
    pub async fn ready(&self) {
        if self.queue.lock().changes.is_empty() && !self.is_over() {
            self.arrival.notified().await;
        }
    }

    pub fn is_over(&self) -> bool {
        let queue = self.queue.lock();
        queue.ended && queue.changes.is_empty()
    }

    /// Whether every change that it was sent has been taken.
    pub fn is_caught_up(&self) -> bool {
        let queue = self.queue.lock();
        queue.changes.is_empty() && !queue.has_gap
    }

    pub fn pop(&self) -> Option<Arc<Change>> {
        let mut queue = self.queue.lock();
        let change = queue.changes.pop_front()?;
        queue.bytes -= change.object().size();
        if queue.changes.is_empty() {
            queue.changes.shrink_to(64);
        }
        Some(change)
    }

    pub fn cut_off(&self) {
        let mut queue = self.queue.lock();
        (queue.ended, queue.has_gap) = (true, true);
        self.arrival.notify_one();
    }

    pub fn may_want(&self, change: &Change) -> bool {
        [&change.after, &change.before].into_iter().flatten().any(|it| self.filter.may_match(it))
    }

    /// Takes what is queued up to `last`, in order. After a gap it is all dropped: what a view
    /// showed cannot be told without the changes that are missing.
    pub fn take_through(&self, last: Revision) -> Vec<Arc<Change>> {
        let mut queue = self.queue.lock();
        let mut all = std::mem::take(&mut queue.changes);
        if queue.has_gap {
            return Vec::new();
        }
        // A route that resumes brings changes older than those of the route before it.
        all.make_contiguous().sort_by_key(|change| change.revision);
        queue.changes = all.split_off(all.partition_point(|change| change.revision <= last));
        queue.bytes = queue.changes.iter().map(|change| change.object().size()).sum();
        all.into()
    }

    pub fn has_gap(&self) -> bool {
        self.queue.lock().has_gap
    }

    pub fn push<'a>(&self, changes: impl Iterator<Item = &'a Arc<Change>>) {
        let mut wanted = changes.peekable();
        if wanted.peek().is_none() {
            return;
        }
        let mut queue = self.queue.lock();
        for change in wanted {
            if queue.ended || queue.bytes > MOST_QUEUED_BYTES {
                (queue.ended, queue.has_gap) = (true, true);
                break;
            }
            queue.bytes += change.object().size();
            queue.changes.push_back(change.clone());
        }
        drop(queue);
        self.arrival.notify_one();
    }
}

impl Sink for Inbox {
    fn break_off(&self) {
        self.cut_off();
    }

    /// No events could show the objects in the order of their versions, so the watcher lists again.
    fn greet(&self, _: &Arrival) {
        self.cut_off();
    }

    fn deliver(&self, changes: &[Arc<Change>]) {
        self.push(changes.iter().filter(|change| self.may_want(change)));
    }

    fn end(&self) {
        self.queue.lock().ended = true;
        self.arrival.notify_one();
    }
}
