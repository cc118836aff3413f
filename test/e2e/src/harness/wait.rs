//! Waiting for conditions.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::timeout;

/// Only a failing story waits this long, so it can allow for a very busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Tries until it succeeds. On giving up, it reports the last error.
pub async fn eventually<T>(what: &str, attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    Ok(insula::testing::eventually(what, attempt).await?)
}

/// Turns a hang into an error.
pub async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> Result<T> {
    timeout(PATIENCE, work).await.with_context(|| format!("gave up waiting for {what}"))
}
