//! Waiting for conditions.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep, timeout};

/// Only a failing story waits this long, so it can allow for a very busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Tries until it succeeds. On giving up, it reports the last error.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(2));
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => sleep(pause).await,
            outcome => return outcome.with_context(|| format!("gave up waiting until {what}")),
        }
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

/// Turns a hang into an error.
pub async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> Result<T> {
    timeout(PATIENCE, work).await.with_context(|| format!("gave up waiting for {what}"))
}
