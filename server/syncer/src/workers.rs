//! Runs passes: one at a time for a namespace, and a bounded number in all.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio::time::{Instant, sleep, timeout};

use crate::decide::marks::Origin;

const PASSES_AT_ONCE: usize = 16;
/// Lets a burst of changes gather for one pass.
const SHORTEST_REST: Duration = Duration::from_millis(50);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(15);

pub async fn work_through<F: Future<Output = anyhow::Result<()>>>(
    mut stale: mpsc::UnboundedReceiver<Origin>,
    pass: impl Fn(Origin) -> F,
) {
    let turns = Semaphore::new(PASSES_AT_ONCE);
    let (mut busy, mut running) = (HashMap::<Origin, Arc<Notify>>::new(), FuturesUnordered::new());
    loop {
        let origin = tokio::select! {
            Some(origin) = stale.recv() => origin,
            Some(origin) = running.next() => match busy.remove(&origin) {
                Some(changed) if changed.notified().now_or_never().is_some() => origin,
                _ => continue,
            },
            else => return,
        };
        match busy.get(&origin) {
            Some(changed) => changed.notify_one(),
            None => {
                let changed = busy.entry(origin.clone()).or_default().clone();
                running.push(until_it_succeeds(origin, changed, &turns, &pass));
            }
        }
    }
}

async fn until_it_succeeds<F: Future<Output = anyhow::Result<()>>>(
    origin: Origin,
    changed: Arc<Notify>,
    turns: &Semaphore,
    pass: &impl Fn(Origin) -> F,
) -> Origin {
    let mut retry = FIRST_RETRY;
    loop {
        let turn = turns.acquire().await;
        // This pass will see whatever has changed so far.
        changed.notified().now_or_never();
        let began = Instant::now();
        let outcome = pass(origin.clone()).await;
        drop(turn);
        // So that a large namespace that keeps changing is read at most half of the time.
        sleep(began.elapsed().clamp(SHORTEST_REST, LAST_RETRY)).await;
        let Err(error) = outcome else { return origin };
        tracing::warn!(workspace = origin.cluster, namespace = origin.namespace, "{error:#}");
        timeout(retry, changed.notified()).await.unwrap_or_default();
        retry = LAST_RETRY.min(retry * 2);
    }
}
