use std::fmt::Debug;
use std::hash::Hash;
use std::time::Duration;

use insula_apis::ApiError;
use insula_apis::time::Timestamp;

use crate::{Event, Queue, Workspace};

/// One workspace's instance of a controller.
///
/// It works in turns: first it observes the events that have arrived, then up to 256 queued keys
/// are reconciled at once, so that their writes share a commit. A turn reads one consistent view,
/// which is at least as new as its events and includes the writes of earlier turns.
///
/// A key whose reconciliation fails or panics is retried with backoff. After a panic anywhere else
/// the instance is made anew. Neither affects another workspace.
pub trait Controller: Send + Sync + 'static {
    type Key: Clone + Debug + Eq + Hash + Send + Sync + 'static;

    /// Names it in logs.
    const NAME: &str;

    /// The least time between two turns. Whatever happens meanwhile is handled together.
    const REST: Duration = Duration::ZERO;

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Self::Key>);

    fn reconcile(
        &self,
        key: &Self::Key,
        workspace: &Workspace,
    ) -> impl Future<Output = Result<Next, ApiError>> + Send;
}

/// When to reconcile a key again, unless an event queues it sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Never,
    /// In the next turn.
    Now,
    /// After a pause that doubles each time.
    Later,
    At(Timestamp),
}
