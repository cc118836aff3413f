use std::fmt::Debug;
use std::hash::Hash;
use std::time::Duration;

use futures_util::future::BoxFuture;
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
    /// Names one piece of work, such as an object. The queue holds each key at most once.
    type Key: Clone + Debug + Eq + Hash + Send + Sync + 'static;

    /// Names it in logs and metrics.
    const NAME: &str;

    /// The least time between two turns. Whatever happens meanwhile is handled together.
    const REST: Duration = Duration::ZERO;

    /// Queues the keys that an event of one of its informers concerns. It should not block.
    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Self::Key>);

    /// Brings the workspace in line for one key. The turn waits for it, and it is dropped at its
    /// next `await` when the workspace goes or the server stops.
    fn reconcile(
        &self,
        key: &Self::Key,
        workspace: &Workspace,
    ) -> impl Future<Output = Result<Next, ApiError>> + Send;

    /// Takes a key out of the turn, in place of [`Controller::reconcile`], for work that may take
    /// long. Turns go on meanwhile. If the key is queued again, it waits until this work has ended.
    fn detach(&self, _key: &Self::Key, _workspace: &Workspace) -> Option<Work> {
        None
    }
}

/// A reconciliation that borrows nothing from a turn. It is retried and cancelled like any other.
pub type Work = BoxFuture<'static, Result<Next, ApiError>>;

/// When to reconcile a key again, unless an event queues it sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Only after an event.
    Never,
    /// In the next turn.
    Now,
    /// After a pause that doubles each time.
    Later,
    /// After this long on the server's clock.
    After(Duration),
    /// When the server's clock reaches this time.
    At(Timestamp),
}
