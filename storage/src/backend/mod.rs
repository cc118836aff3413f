//! Where commits are made durable. Reads never come here.

pub mod backup;
pub(crate) mod etcd;
mod files;
mod journal;
pub mod key_file;
mod key_ring;
mod record;
mod sled;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::etcd::{Etcd, EtcdSettings};
pub use self::files::{create_private_folder, write_private_file};
pub use self::key_ring::{Fingerprint, KeyRing};
pub use self::sled::{Sled, Vacancy, bytes_on_disk, holds_store, lock};
use crate::{Change, Object, Revision, Snapshot};

pub trait Backend: Send {
    /// Called once, before any `append`.
    fn load(&mut self) -> Result<Loaded, StorageError>;

    /// Stores all of `changes` or none, and returns only when a power cut would not lose them.
    /// `state` is their result.
    fn append(&mut self, changes: &[Arc<Change>], state: &Snapshot) -> Result<(), StorageError>;

    /// After a failed `append`, called about once a second until it succeeds; only then is anything
    /// appended again. `published` is the state without the failed batch.
    fn recover(&mut self, _published: &Snapshot) -> Result<(), StorageError> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Loaded {
    /// The last revision appended; none in a new store.
    pub head: Option<Revision>,
    pub objects: Vec<Object>,
}

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error(
        "{path} is in use by another insula process; stop that one or choose another directory"
    )]
    InUse { path: PathBuf },
    #[error(
        "{path} has format {found}, but this version of insula reads only up to {supported}; \
         run a newer version"
    )]
    NewerFormat { path: PathBuf, found: u32, supported: u32 },
    #[error(
        "{path} is damaged: {problem}; restore a backup with \
         `insula restore FILE --data-dir NEW --keys OLD/keys`"
    )]
    Damaged { path: PathBuf, problem: String },
    #[error(
        "{place} already holds a store, and a restore never overwrites one; choose a new place"
    )]
    Occupied { place: String },
    #[error("a restore into {path} did not finish; run `insula restore` again")]
    HalfRestored { path: PathBuf },
    #[error(
        "the store's Secrets need the encryption key with fingerprint {key} from {path}: \
         {problem}; restore that file, or name another with --encryption-key-file"
    )]
    MissingKey { path: PathBuf, key: Fingerprint, problem: String },
    #[error("{path}: {error}")]
    Io { path: PathBuf, error: io::Error },
    #[error("etcd at {place}: {problem}")]
    Etcd { place: String, problem: String },
    #[error("cannot start the committer: {0}")]
    Thread(io::Error),
}

impl StorageError {
    fn damaged(path: &Path, problem: impl ToString) -> Self {
        Self::Damaged { path: path.into(), problem: problem.to_string() }
    }
}

/// Keeps nothing beyond the store's own memory.
pub struct Memory;

impl Backend for Memory {
    fn load(&mut self) -> Result<Loaded, StorageError> {
        Ok(Loaded::default())
    }

    fn append(&mut self, _: &[Arc<Change>], _: &Snapshot) -> Result<(), StorageError> {
        Ok(())
    }
}
