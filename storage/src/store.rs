use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::Duration;

use insula_apis::time::Clock;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use crate::backend::Etcd;
use crate::committer::Committer;
use crate::queue::Submission;
use crate::replica::Replica;
use crate::shared::Shared;
use crate::{
    Backend, Change, Expired, Guard, HistoryLimits, Key, Rejection, Revision, Role, Scope,
    Snapshot, StorageError, Transaction,
};

pub struct StoreOptions {
    pub clock: Arc<dyn Clock>,
    pub guards: Vec<Box<dyn Guard>>,
    /// Whether many workspaces hold much the same under this key. Such objects are packed.
    pub recurs: fn(&Key) -> bool,
    pub history: HistoryLimits,
}

/// Dropping the store closes it.
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    committer: Mutex<Option<JoinHandle<()>>>,
}

impl Store {
    /// Loads everything, rebuilds the indexes and starts the committer. This blocks.
    pub fn open(
        mut backend: Box<dyn Backend>,
        options: StoreOptions,
    ) -> Result<Self, StorageError> {
        let shared = Shared::new(backend.load()?, options, None);
        let committer = Committer { shared: shared.clone(), backend };
        Self::start(shared, || committer.run())
    }

    /// Like [`Store::open`], as one of the replicas of a store in etcd.
    pub fn replicate(mut etcd: Etcd, options: StoreOptions) -> Result<Self, StorageError> {
        let shared = Shared::new(etcd.load()?, options, Some(etcd.role()));
        let listener = Arc::downgrade(&shared);
        etcd.begin(move || listener.upgrade().iter().for_each(|shared| shared.queue.wake()))?;
        let replica = Replica::new(shared.clone(), etcd);
        Self::start(shared, || replica.run())
    }

    fn start(
        shared: Arc<Shared>,
        run: impl FnOnce() + Send + 'static,
    ) -> Result<Self, StorageError> {
        shared.sweep();
        let thread = std::thread::Builder::new().name("insula-commit".into());
        let thread = thread.spawn(run).map_err(StorageError::Thread)?;
        Ok(Self { shared, committer: Mutex::new(Some(thread)) })
    }

    /// Completes once the snapshot has all that any replica had acknowledged before the first
    /// poll; with `false` if etcd cannot tell. A store that is not a replica always has.
    /// The next batch waits a moment for a caller that `means_to_write`.
    pub async fn catch_up(&self, means_to_write: bool) -> bool {
        self.shared.role.is_none() || self.shared.queue.await_head(means_to_write).await.is_ok()
    }

    /// `None` if this is not a replica.
    pub fn role(&self) -> Option<watch::Receiver<Role>> {
        self.shared.role.as_ref().map(watch::Sender::subscribe)
    }

    /// Everything that has been acknowledged, and nothing that is not durable.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.shared.current.load_full()
    }

    /// A snapshot in which `scope` is as it was at `revision`. The rest of it is current.
    pub fn snapshot_at(&self, scope: &Scope, revision: Revision) -> Result<Arc<Snapshot>, Expired> {
        let mut state = Snapshot::clone(&self.snapshot());
        let later = self.shared.history.lock().since(scope, revision)?;
        let head = std::mem::replace(&mut state.revision, revision);
        for change in later.iter().rev().filter(|change| change.revision <= head) {
            state.replace(change.object().cluster(), change.object().key(), change.before.as_ref());
        }
        Ok(Arc::new(state))
    }

    /// Submits the transaction at once. The future completes when it is durable and published,
    /// with one change for each write; dropping the future does not withdraw it.
    pub fn commit(
        &self,
        mut transaction: Transaction,
    ) -> impl Future<Output = Result<Vec<Arc<Change>>, Rejection>> + use<> {
        self.shared.prepare(&mut transaction);
        let (reply, outcome) = oneshot::channel();
        self.shared.queue.push(Submission { transaction, reply });
        async { outcome.await.unwrap_or(Err(Rejection::Unavailable("it has stopped".into()))) }
    }

    /// Why the store takes no writes, while it does not.
    pub fn failure(&self) -> Option<Arc<str>> {
        self.shared.failure()
    }

    /// Whether this replica can read from etcd. `None` if it is not a replica.
    pub fn has_contact(&self) -> Option<bool> {
        self.shared.role.as_ref().map(|_| self.shared.has_contact.load(Relaxed))
    }

    /// Whether the committer has ended without being closed. Only a restart helps then.
    pub fn has_crashed(&self) -> bool {
        // It is locked for long only by `close`.
        self.committer.try_lock().is_some_and(|it| it.as_ref().is_some_and(JoinHandle::is_finished))
    }

    /// The number of transactions that the committer has yet to take.
    pub fn waiting(&self) -> usize {
        self.shared.queue.waiting()
    }

    /// Tells `observer`, on the committer's thread, how many writes each stored batch had and how
    /// long it took. A store keeps its first observer.
    pub fn observe_commits(&self, observer: impl Fn(usize, Duration) + Send + Sync + 'static) {
        self.shared.commit_observer.get_or_init(|| Box::new(observer));
    }

    /// The number of readers of the log itself.
    pub fn subscriptions(&self) -> usize {
        self.shared.subscribers.lock().iter().filter(|it| it.strong_count() > 0).count()
    }

    /// The number of clusters that history keeps a record for.
    pub fn clusters_in_history(&self) -> usize {
        self.shared.history.lock().clusters_tracked()
    }

    /// Commits what is waiting, refuses what comes later and releases the backend. This blocks.
    pub fn close(&self) {
        self.shared.queue.close();
        if let Some(committer) = self.committer.lock().take()
            && committer.join().is_err()
        {
            tracing::error!("the committer panicked");
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close();
    }
}
