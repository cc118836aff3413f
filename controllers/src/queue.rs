use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use insula_apis::time::Timestamp;
use tokio::time::Instant;

use crate::{Meter, Next};

/// The keys that a controller has yet to reconcile. A key is in it at most once.
pub struct Queue<K> {
    order: VecDeque<K>,
    ready: HashSet<K>,
    setbacks: HashMap<K, u32>,
    pub(crate) retries: Timers<K, Instant>,
    pub(crate) deadlines: Timers<K, Timestamp>,
    pub(crate) meter: Arc<Meter>,
    /// Its part of [`Meter::queued`].
    reported: u64,
}

impl<K> Drop for Queue<K> {
    fn drop(&mut self) {
        self.meter.queued.fetch_sub(self.reported, Relaxed);
    }
}

/// From 2 ms, doubling up to about a minute.
pub(crate) fn backoff(setbacks: u32) -> Duration {
    Duration::from_millis(1 << setbacks.min(16))
}

impl<K: Clone + Eq + Hash> Queue<K> {
    pub(crate) fn new(meter: Arc<Meter>) -> Self {
        let (order, ready, setbacks) = Default::default();
        let (retries, deadlines) = (Timers::new(), Timers::new());
        Self { order, ready, setbacks, retries, deadlines, meter, reported: 0 }
    }

    pub(crate) fn report_depth(&mut self) {
        let depth = (self.order.len() + self.retries.by_key.len()) as u64;
        let before = std::mem::replace(&mut self.reported, depth);
        if depth != before {
            self.meter.queued.fetch_add(depth.wrapping_sub(before), Relaxed);
        }
    }

    /// Has the key reconciled in this turn or the next.
    pub fn add(&mut self, key: K) {
        if self.ready.insert(key.clone()) {
            self.order.push_back(key);
        }
    }

    pub(crate) fn has_ready(&self) -> bool {
        !self.order.is_empty()
    }

    pub(crate) fn wake_due(&mut self, now: Timestamp) {
        let instant = Instant::now();
        while let Some(key) = self.retries.pop_due(instant).or_else(|| self.deadlines.pop_due(now))
        {
            self.add(key);
        }
    }

    pub(crate) fn take(&mut self, most: usize) -> Vec<K> {
        let keys: Vec<_> = self.order.drain(..most.min(self.order.len())).collect();
        for key in &keys {
            self.ready.remove(key);
            self.retries.cancel(key);
            self.deadlines.cancel(key);
        }
        keys
    }

    pub(crate) fn schedule(&mut self, key: K, next: Next, now: Timestamp) {
        let setbacks = self.setbacks.remove(&key).unwrap_or(0) + 1;
        match next {
            Next::Never => {}
            Next::Now => self.add(key),
            Next::After(delay) => {
                self.deadlines.set(key, now.checked_add(delay).unwrap_or(Timestamp::MAX));
            }
            Next::At(time) => self.deadlines.set(key, time),
            Next::Later => {
                self.setbacks.insert(key.clone(), setbacks);
                self.retries.set(key, Instant::now() + backoff(setbacks));
            }
        }
    }
}

pub(crate) struct Timers<K, T> {
    /// The number tells apart keys that are due at the same time.
    by_time: BTreeMap<(T, u64), K>,
    by_key: HashMap<K, (T, u64)>,
    count: u64,
}

impl<K: Clone + Eq + Hash, T: Copy + Ord> Timers<K, T> {
    fn new() -> Self {
        Self { by_time: BTreeMap::new(), by_key: HashMap::default(), count: 0 }
    }

    fn set(&mut self, key: K, time: T) {
        self.count += 1;
        self.cancel(&key);
        self.by_key.insert(key.clone(), (time, self.count));
        self.by_time.insert((time, self.count), key);
    }

    fn cancel(&mut self, key: &K) {
        if let Some(slot) = self.by_key.remove(key) {
            self.by_time.remove(&slot);
        }
    }

    pub fn earliest(&self) -> Option<T> {
        self.by_time.first_key_value().map(|((time, _), _)| *time)
    }

    fn pop_due(&mut self, now: T) -> Option<K> {
        let key = self.by_time.first_entry().filter(|first| first.key().0 <= now)?.remove();
        self.by_key.remove(&key);
        Some(key)
    }
}
