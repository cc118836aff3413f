use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use arc_swap::ArcSwap;
use insula_apis::time::Clock;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::committer::Committer;
use crate::history::History;
use crate::queue::{Queue, Submission};
use crate::{
    Backend, Change, Expired, Guard, HistoryLimits, Rejection, Revision, Scope, Snapshot,
    StorageError, Transaction, Write, guard,
};

pub struct StoreOptions {
    pub clock: Arc<dyn Clock>,
    pub guards: Vec<Box<dyn Guard>>,
    pub history: HistoryLimits,
}

/// Receives every batch, in order, on the committer's thread.
pub(crate) trait Subscriber: Send + Sync {
    fn publish(&self, changes: &[Arc<Change>]);
}

/// What the committer and the store's users share.
pub(crate) struct Shared {
    pub clock: Arc<dyn Clock>,
    pub guards: Vec<Box<dyn Guard>>,
    pub queue: Queue,
    pub current: ArcSwap<Snapshot>,
    pub history: Mutex<History>,
    pub subscribers: Mutex<Vec<Weak<dyn Subscriber>>>,
    /// Why writes are refused, while they are.
    pub failure: Mutex<Option<Arc<str>>>,
}

impl Shared {
    pub fn failure(&self) -> Option<Arc<str>> {
        self.failure.lock().clone()
    }

    pub fn fail(&self, error: &StorageError) {
        if self.failure.lock().replace(error.to_string().into()).is_none() {
            tracing::error!(%error, "the store takes no writes until it recovers");
        }
    }

    pub fn resume(&self) {
        if self.failure.lock().take().is_some() {
            tracing::info!("the store takes writes again");
        }
    }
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
        let StoreOptions { clock, guards, history } = options;
        let loaded = backend.load()?;
        let mut state = Snapshot::default();
        state.revision = loaded.head.unwrap_or_else(|| Revision::at(clock.now()));
        for object in loaded.objects.into_iter().map(Arc::new) {
            guard::prepare(&guards, &object);
            state.replace(object.cluster(), object.key(), Some(&object));
        }
        let shared = Arc::new(Shared {
            clock,
            guards,
            queue: Queue::default(),
            history: Mutex::new(History::new(state.revision, history)),
            current: ArcSwap::from_pointee(state),
            subscribers: Mutex::default(),
            failure: Mutex::default(),
        });
        let committer = Committer { shared: shared.clone(), backend };
        let thread = std::thread::Builder::new().name("insula-commit".into());
        let thread = thread.spawn(|| committer.run()).map_err(StorageError::Thread)?;
        Ok(Self { shared, committer: Mutex::new(Some(thread)) })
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
        transaction: Transaction,
    ) -> impl Future<Output = Result<Vec<Arc<Change>>, Rejection>> + use<> {
        for object in transaction.writes.iter().filter_map(Write::stored) {
            guard::prepare(&self.shared.guards, object);
        }
        let (reply, outcome) = oneshot::channel();
        self.shared.queue.push(Submission { transaction, reply });
        async { outcome.await.unwrap_or(Err(Rejection::Unavailable("it has stopped".into()))) }
    }

    /// Why the store takes no writes, while it does not.
    pub fn failure(&self) -> Option<Arc<str>> {
        self.shared.failure()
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
