//! The durable backend: a [`journal`], kept in sled.

mod folder;
mod log;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use self::folder::Folder;
pub use self::folder::lock;
use self::log::{Entry, Log};
use super::journal::{self, Cleaner, Replay};
use super::{Backend, Loaded, StorageError, record};
use crate::{Change, Object, Revision, Snapshot};

/// Dead records are tolerated up to this, plus half the size of the live ones.
const SLACK_BYTES: u64 = 4 << 20;
/// Bounds the memory that a change of key takes.
const REENCRYPTED_AT_ONCE: usize = 32;

pub struct Sled {
    log: Log,
    cleaner: Cleaner,
}

impl Sled {
    /// Opens or creates the store in `data_dir`, and keeps other processes out of it.
    /// `key_file` is made only for a new store.
    pub fn open(data_dir: &Path, key_file: &Path) -> Result<Self, StorageError> {
        let log = Log::open(Folder::open(data_dir, key_file)?)?;
        Ok(Self { log, cleaner: Cleaner::new(SLACK_BYTES) })
    }

    #[cfg(test)]
    pub(crate) fn record_bytes(&self) -> u64 {
        self.cleaner.bytes
    }

    /// While the log is too large, passes over its oldest entries. Returns their live records, and
    /// the slot at which the log can then start.
    fn clean(
        &mut self,
        state: &Snapshot,
        new_bytes: usize,
    ) -> Result<(Vec<Vec<u8>>, u64), StorageError> {
        let (mut sweep, mut slots) = (self.cleaner.sweep(state, new_bytes), self.log.filled());
        while sweep.wants_more() && !slots.is_empty() {
            let entry = self.log.entry_from(slots.start)?;
            let passed = sweep.pass(&entry.records, &self.log.folder.keys);
            passed.ok_or_else(|| self.log.unreadable(slots.start))?;
            slots.start = entry.slots.end;
        }
        Ok((sweep.survivors, slots.start))
    }

    /// Writes objects again under the current key, with the revisions that they have.
    fn reencrypt(&mut self, objects: &[&Object], head: Revision) -> Result<(), StorageError> {
        for some in objects.chunks(REENCRYPTED_AT_ONCE) {
            let mut entries = Vec::new();
            some.iter()
                .for_each(|object| journal::put_again(object, &self.log.folder.keys, &mut entries));
            self.write(head, &entries, self.log.filled().start)?;
        }
        self.log.folder.release_old_keys()
    }

    fn write(
        &mut self,
        head: Revision,
        entries: &[Vec<u8>],
        start: u64,
    ) -> Result<(), StorageError> {
        self.cleaner.bytes += entries.iter().map(|records| records.len() as u64).sum::<u64>();
        self.log.write(head, entries, start)
    }
}

impl Backend for Sled {
    fn load(&mut self) -> Result<Loaded, StorageError> {
        let (mut replay, mut head, mut slots) = (Replay::default(), None, self.log.filled());
        while !slots.is_empty() {
            let Entry { head: last, records, slots: own } = self.log.entry_until(slots.end)?;
            slots.end = own.start;
            self.cleaner.bytes += records.len() as u64;
            head.get_or_insert(last);
            let records =
                record::take_all(&records).ok_or_else(|| self.log.unreadable(own.start))?;
            let folder = &self.log.folder;
            replay.take(records, &folder.keys).map_err(|problem| folder.damaged(problem))?;
        }
        let Replay { objects, under_old_keys, .. } = replay;
        let stale: Vec<_> = under_old_keys.into_iter().map(|at| &objects[at]).collect();
        self.reencrypt(&stale, head.unwrap_or_default())?;
        Ok(Loaded { head, objects })
    }

    fn append(&mut self, changes: &[Arc<Change>], state: &Snapshot) -> Result<(), StorageError> {
        let records = journal::entry_of(changes, &self.log.folder.keys);
        let (mut entries, start) = self.clean(state, records.len())?;
        entries.push(records);
        self.write(state.revision(), &entries, start)?;
        self.log.folder.sync()
    }
}
