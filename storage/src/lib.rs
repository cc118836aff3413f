//! insula's store.
//!
//! Every object lives in memory, in a [`Snapshot`] that readers share. A write is a
//! [`Transaction`]: one committer thread checks it, gives it a [`Revision`], makes it durable on a
//! [`Backend`] together with the others that are waiting, and only then publishes it. Published
//! [`Change`]s go to a bounded history and to the [`Dispatcher`], which routes them to watchers.

pub mod backend;
mod change;
mod cluster;
mod committer;
mod content;
mod dispatcher;
mod draft;
mod guard;
mod handover;
mod history;
mod key;
mod map;
mod memo;
mod metadata;
mod object;
mod print;
mod queue;
mod replica;
mod shared;
mod snapshot;
mod staging;
mod store;
mod tally;
#[cfg(test)]
mod tests;
mod transaction;

pub use backend::{Backend, StorageError};
pub use change::{Change, Scope};
pub use cluster::{Cluster, Dependents};
pub use dispatcher::{Dispatcher, Route, Sink, WatchError};
pub use draft::Draft;
pub use guard::{Entries, Guard, Place, Tag};
pub use history::{Expired, HistoryLimits};
pub use key::{Key, Revision};
pub use metadata::{Metadata, OwnerRef};
pub use object::Object;
pub use replica::Role;
pub use snapshot::{Census, Snapshot};
pub use staging::{Arrival, Graft};
pub use store::{Store, StoreOptions};
pub use tally::{RESERVED, SPARE, Size, Usage};
pub use transaction::{Check, Condition, Intent, Rejection, Transaction, Write};
