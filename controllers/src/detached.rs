//! Reconciliations that go on beside a controller's turns.

use std::hash::Hash;

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use insula_apis::time::Clock;

use crate::{Next, Queue};

pub(crate) struct Detached<K> {
    /// Made on first use: most controllers never detach anything.
    running: Option<FuturesUnordered<BoxFuture<'static, (K, Next)>>>,
    /// For each key at work, whether it has been queued again since.
    is_stale: HashMap<K, bool>,
}

impl<K: Clone + Eq + Hash + Send + 'static> Detached<K> {
    pub fn new() -> Self {
        Self { running: None, is_stale: HashMap::default() }
    }

    pub fn count(&self) -> usize {
        self.is_stale.len()
    }

    /// If the key is at work, notes that it is due again afterwards and returns true.
    pub fn defer(&mut self, key: &K) -> bool {
        self.is_stale.get_mut(key).map(|is_stale| *is_stale = true).is_some()
    }

    pub fn start(&mut self, key: K, work: impl Future<Output = Next> + Send + 'static) {
        self.is_stale.insert(key.clone(), false);
        self.running.get_or_insert_default().push(work.map(|next| (key, next)).boxed());
    }

    /// Waits until some work has ended, and hands its keys back. Cancelling this loses nothing.
    pub async fn advance(&mut self, queue: &mut Queue<K>, clock: &dyn Clock) {
        let Some(running) = &mut self.running else { return };
        let mut ended = running.next().await;
        while let Some((key, next)) = ended {
            if self.is_stale.remove(&key) == Some(true) {
                queue.add(key.clone());
            }
            queue.schedule(key, next, clock.now());
            ended = running.next().now_or_never().flatten();
        }
    }
}
