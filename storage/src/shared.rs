//! What the committer and the store's users share.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use insula_apis::time::Clock;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::backend::Loaded;
use crate::content::Packer;
use crate::history::History;
use crate::queue::Queue;
use crate::staging::Sweeper;
use crate::transaction::Context;
use crate::{
    Change, Guard, HistoryLimits, Object, Revision, Role, Snapshot, StorageError, StoreOptions,
    Transaction, Write, guard,
};

/// Receives every batch, in order, on the committer's thread.
pub(crate) trait Subscriber: Send + Sync {
    fn publish(&self, changes: &[Arc<Change>]);

    /// The state may have jumped past changes that will never be published.
    fn skip_ahead(&self);
}

type CommitObserver = Box<dyn Fn(usize, Duration) + Send + Sync>;

pub(crate) struct Shared {
    pub clock: Arc<dyn Clock>,
    pub intake: Intake,
    pub queue: Queue,
    pub current: ArcSwap<Snapshot>,
    pub history: Mutex<History>,
    pub subscribers: Mutex<Vec<Weak<dyn Subscriber>>>,
    /// Why writes are refused, while they are.
    pub failure: Mutex<Option<Arc<str>>>,
    /// Only a replica has one.
    pub role: Option<watch::Sender<Role>>,
    /// Whether a replica's last reading of the head succeeded.
    pub has_contact: AtomicBool,
    pub commit_observer: OnceLock<CommitObserver>,
    pub sweeper: Mutex<Sweeper>,
    history_limits: HistoryLimits,
}

/// What is done to every object before it is stored, outside the commit.
pub(crate) struct Intake {
    guards: Vec<Box<dyn Guard>>,
    packer: Packer,
}

impl Intake {
    pub fn prepare(&self, object: &mut Object) {
        guard::prepare(&self.guards, object);
        self.packer.pack(object);
    }
}

fn index(loaded: Loaded, intake: &Intake, clock: &dyn Clock) -> Snapshot {
    let mut state = Snapshot::default();
    state.revision = loaded.head.unwrap_or_else(|| Revision::at(clock.now()));
    for mut object in loaded.objects {
        intake.prepare(&mut object);
        let object = Arc::new(object);
        state.replace(object.cluster(), object.key(), Some(&object));
    }
    state
}

impl Shared {
    pub fn new(
        loaded: Loaded,
        options: StoreOptions,
        role: Option<watch::Sender<Role>>,
    ) -> Arc<Self> {
        let StoreOptions { clock, guards, recurs, history } = options;
        let intake = Intake { guards, packer: Packer::new(recurs) };
        let state = index(loaded, &intake, &*clock);
        Arc::new(Self {
            clock,
            intake,
            queue: Queue::default(),
            history: Mutex::new(History::new(state.revision, history)),
            current: ArcSwap::from_pointee(state),
            subscribers: Mutex::default(),
            failure: Mutex::default(),
            role,
            has_contact: AtomicBool::new(true),
            commit_observer: OnceLock::new(),
            sweeper: Mutex::default(),
            history_limits: history,
        })
    }

    pub fn prepare(&self, transaction: &mut Transaction) {
        for write in &mut transaction.writes {
            if let Write::Create(object) | Write::Update(object, _) | Write::Amend(object) = write {
                self.intake.prepare(object);
            }
        }
    }

    pub fn context(&self) -> Context<'_> {
        Context { guards: &self.intake.guards, second: self.clock.now().as_second() }
    }

    /// History first, then the snapshot, then subscribers: each may rely on the one before.
    pub fn publish(&self, changes: &[Arc<Change>], state: Snapshot) -> Arc<Snapshot> {
        self.history.lock().extend(changes, self.clock.now());
        let superseded = self.current.swap(Arc::new(state));
        self.notify(|subscriber| subscriber.publish(changes));
        superseded
    }

    /// [`Shared::publish`] for a batch that this process has stored.
    pub fn publish_own(&self, changes: &[Arc<Change>], state: Snapshot) -> Arc<Snapshot> {
        let superseded = self.publish(changes, state);
        if let Some((observe, first)) = self.commit_observer.get().zip(changes.first()) {
            observe(changes.len(), first.made_at.elapsed());
        }
        superseded
    }

    /// What the committer does between batches.
    pub fn tidy(&self) {
        self.history.lock().trim(self.clock.now());
        self.sweep();
    }

    /// Goes on from another state, without the changes that led to it.
    pub fn replace(&self, loaded: Loaded) {
        let state = index(loaded, &self.intake, &*self.clock);
        *self.history.lock() = History::new(state.revision, self.history_limits);
        self.current.store(Arc::new(state));
        self.break_routes();
    }

    pub fn break_routes(&self) {
        self.notify(|subscriber| subscriber.skip_ahead());
        self.role.iter().for_each(|role| role.send_modify(|role| role.breaks += 1));
    }

    fn notify(&self, tell: impl Fn(&Arc<dyn Subscriber>)) {
        self.subscribers.lock().retain(|subscriber| subscriber.upgrade().inspect(&tell).is_some());
    }

    /// Also after a panic of the committer, writers must be told rather than left waiting.
    pub fn wind_up(&self) {
        *self.failure.lock() = Some("it has stopped".into());
        self.queue.close();
        while self.queue.take(Duration::ZERO).is_some() {}
    }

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
