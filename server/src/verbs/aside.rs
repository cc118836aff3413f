//! Work that takes as long as a workspace is large, done on other threads.

use insula_apis::{ApiError, ClusterId};
use insula_storage::Key;
use tokio::sync::Mutex;

use super::Api;

/// Bounds the threads and the memory that such work takes.
pub(super) const AT_ONCE: usize = 4;

impl Api {
    /// A workspace has one piece of work in line at a time, so workspaces take turns.
    pub async fn run_aside<T: Send + 'static>(
        &self,
        cluster: ClusterId,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let own = self.turnstiles.get_or_make((cluster, Key::default()), Mutex::default);
        let turn = (own.lock_owned().await, self.threads_aside.clone().acquire_owned().await);
        let working = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        working.await.map_err(ApiError::internal)
    }
}
