//! The durable backend: a [`journal`], kept in sled.
//!
//! sled is trusted only as far as it is checked. Whatever it opens is held against the [`mark`],
//! and after any error it is closed and opened again.

mod directory;
mod folder;
mod log;
mod mark;
#[cfg(test)]
mod tests;

use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use self::directory::Directory;
pub use self::directory::{Vacancy, bytes_on_disk, holds_store, lock};
use self::folder::Folder;
use self::log::{Entry, Log};
use self::mark::{Mark, MarkFile};
use super::files::at;
use super::journal::{self, Cleaner, Replay};
use super::record::{self, Record};
use super::{Backend, KeyRing, Loaded, StorageError};
use crate::{Change, Object, Revision, Snapshot};

/// Dead records are tolerated up to this, plus half the size of the live ones.
const SLACK_BYTES: u64 = 4 << 20;
/// Bounds the memory that a change of key takes.
const REENCRYPTED_AT_ONCE: usize = 32;

pub struct Sled {
    /// Absent until it is loaded, and from a failure until the recovery.
    open: Option<Open>,
    /// What the log must hold. Unknown in a directory that has no such file yet.
    mark: Option<Mark>,
    /// Last, so that its lock is released only after sled has closed.
    directory: Directory,
}

struct Open {
    log: Log,
    cleaner: Cleaner,
    mark_file: MarkFile,
}

/// A log that has been read from end to end.
struct Scanned {
    log: Log,
    head: Option<Revision>,
    bytes: u64,
}

impl Sled {
    /// Takes `data_dir` for a store, old or new, and keeps other processes out of it.
    /// `key_file` is made only for a new store.
    pub fn open(data_dir: &Path, key_file: &Path) -> Result<Self, StorageError> {
        let (directory, mark) = Directory::open(data_dir, key_file)?;
        Ok(Self { open: None, mark, directory })
    }

    /// Writes the store anew with only what is live, which gives the rest of its disk back.
    pub fn compact(data_dir: &Path, key_file: &Path) -> Result<(), StorageError> {
        if !holds_store(data_dir) {
            return Err(at(data_dir)(std::io::Error::other("it holds no store")));
        }
        let mut sled = Self::open(data_dir, key_file)?;
        let Loaded { head, objects } = sled.load()?;
        sled.close();
        sled.guarded(|sled| sled.directory.replace_store(head.unwrap_or_default(), objects.iter()))
    }

    #[cfg(test)]
    pub(crate) fn record_bytes(&self) -> u64 {
        self.open.as_ref().map_or(0, |open| open.cleaner.bytes)
    }

    /// sled panics at some kinds of damage.
    fn guarded<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, StorageError>,
    ) -> Result<T, StorageError> {
        catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|_| {
            Err(StorageError::damaged(&self.directory.store().join("db"), "sled cannot use it"))
        })
    }

    fn close(&mut self) {
        let Some(open) = self.open.take() else { return };
        if let Err(error) = open.mark_file.sync() {
            tracing::warn!(%error, "cannot sync the data directory's head file");
        }
        // sled panics if its last sync fails, and there is nothing left to do about that.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(open)));
    }

    /// Opens the log, takes a refused batch out of it, and shows `visit` the rest, newest first.
    fn scan(
        &self,
        mut visit: impl FnMut(Vec<Record>) -> Result<(), String>,
    ) -> Result<Scanned, StorageError> {
        let (store, mark) = (self.directory.store(), self.mark.unwrap_or_default());
        let has_refused = mark.refused > mark.revision;
        if has_refused {
            folder::forget_cached_pages(&store).map_err(at(&store))?;
        }
        let mut log = Log::open(Folder::open(&store)?)?;
        if has_refused && let Some(newest) = log.newest()?.filter(|it| it.head == mark.refused) {
            log.take_back(newest)?;
        }
        let (mut head, mut bytes, mut slots) = (None, 0, log.filled());
        while !slots.is_empty() {
            let Entry { head: last, records, slots: own } = log.entry_until(slots.end)?;
            (slots.end, bytes) = (own.start, bytes + records.len() as u64);
            head.get_or_insert(last);
            let records = record::take_all(&records).ok_or_else(|| log.unreadable(own.start))?;
            visit(records).map_err(|problem| log.folder.damaged(problem))?;
        }
        let problem = match head {
            None if self.mark.is_none_or(|mark| mark.revision != Revision(0)) => {
                "it has lost all its content".into()
            }
            Some(head) if head < mark.revision => {
                format!("it ends at revision {head}, but {} was acknowledged", mark.revision)
            }
            _ => return Ok(Scanned { log, head, bytes }),
        };
        Err(log.folder.damaged(problem))
    }

    /// Makes all that was read durable, since a killed process may not have, and takes writes.
    fn resume(&mut self, scanned: Scanned, objects: u64) -> Result<(), StorageError> {
        let Scanned { log, head, bytes } = scanned;
        log.folder.sync()?;
        let mark = Mark::at(head.unwrap_or_default(), objects);
        let (mark_file, mut cleaner) = (self.directory.establish(mark)?, Cleaner::new(SLACK_BYTES));
        cleaner.bytes = bytes;
        (self.open, self.mark) = (Some(Open { log, cleaner, mark_file }), Some(mark));
        Ok(())
    }

    fn reopen(&mut self, published: &Snapshot) -> Result<(), StorageError> {
        let scanned = self.scan(|_| Ok(()))?;
        self.resume(scanned, published.size().0)
    }

    fn read_all(&mut self) -> Result<Loaded, StorageError> {
        let (mut replay, keys) = (Replay::default(), &self.directory.keys);
        let mut scanned = self.scan(|records| replay.take(records, keys))?;
        let (Replay { objects, under_old_keys, .. }, head) = (replay, scanned.head);
        let count = objects.len() as u64;
        if let Some(mark) = self.mark.filter(|it| Some(it.revision) == head && it.objects != count)
        {
            let problem = format!("it holds {count} objects in place of {}", mark.objects);
            return Err(scanned.log.folder.damaged(problem));
        }
        let stale: Vec<_> = under_old_keys.into_iter().map(|at| &objects[at]).collect();
        scanned.reencrypt(&stale, keys)?;
        self.resume(scanned, count)?;
        Ok(Loaded { head, objects })
    }
}

impl Scanned {
    /// Writes objects again under the current key, with the revisions that they have.
    fn reencrypt(&mut self, objects: &[&Object], keys: &KeyRing) -> Result<(), StorageError> {
        let head = self.head.unwrap_or_default();
        for some in objects.chunks(REENCRYPTED_AT_ONCE) {
            let mut entries = Vec::new();
            some.iter().for_each(|object| journal::put_again(object, keys, &mut entries));
            let start = self.log.filled().start;
            self.bytes += self.log.write(entries.iter().map(|entry| (head, entry)), start)?;
        }
        Ok(())
    }
}

impl Open {
    /// Adds a batch as the newest entry. Without that entry, the log is a whole one of the revision
    /// `before`, whatever has been cleaned.
    fn append(
        &mut self,
        changes: &[Arc<Change>],
        before: Revision,
        state: &Snapshot,
        keys: &KeyRing,
    ) -> Result<Mark, StorageError> {
        let (records, mut slots) = (journal::entry_of(changes, keys), self.log.filled());
        let mut sweep = self.cleaner.sweep(state, records.len()).sparing(changes);
        while sweep.wants_more() && !slots.is_empty() {
            let entry = self.log.entry_from(slots.start)?;
            sweep.pass(&entry.records, keys).ok_or_else(|| self.log.unreadable(slots.start))?;
            slots.start = entry.slots.end;
        }
        let mut survivors = sweep.survivors;
        if slots.is_empty() && survivors.is_empty() && before != Revision(0) {
            // An entry has to carry the revision.
            survivors.push(Vec::new());
        }
        let entries = survivors.iter().map(|entry| (before, entry));
        let entries = entries.chain([(state.revision(), &records)]);
        self.cleaner.bytes += self.log.write(entries, slots.start)?;
        self.log.folder.sync()?;
        let mark = Mark::at(state.revision(), state.size().0);
        self.mark_file.note(mark).map(|()| mark)
    }
}

impl Backend for Sled {
    fn load(&mut self) -> Result<Loaded, StorageError> {
        self.guarded(Self::read_all)
    }

    fn append(&mut self, changes: &[Arc<Change>], state: &Snapshot) -> Result<(), StorageError> {
        let before = self.mark.unwrap_or_default();
        let outcome = self.guarded(|sled| {
            let open = sled.open.as_mut().expect("it has been loaded, or has recovered");
            open.append(changes, before.revision, state, &sled.directory.keys)
        });
        let refusal = Mark { refused: state.revision(), ..before };
        self.mark = Some(*outcome.as_ref().unwrap_or(&refusal));
        if outcome.is_err() {
            // So that the batch stays away even if this process does not live to take it out.
            if let Some(Err(error)) = self.open.as_ref().map(|open| open.mark_file.note(refusal)) {
                tracing::warn!(%error, "the refused writes may appear after a restart");
            }
            self.close();
        }
        outcome.map(drop)
    }

    fn recover(&mut self, published: &Snapshot) -> Result<(), StorageError> {
        self.directory.probe_room()?;
        match self.guarded(|sled| sled.reopen(published)) {
            Ok(()) => return Ok(()),
            Err(StorageError::Io { path, error })
                if matches!(error.kind(), StorageFull | QuotaExceeded) =>
            {
                return Err(StorageError::Io { path, error });
            }
            Err(error) => tracing::warn!(%error, "writing the store anew from memory"),
        }
        self.guarded(|sled| {
            let objects = published.stored_clusters().flat_map(|cluster| cluster.objects(None));
            let head = sled.mark.unwrap_or_default().revision;
            sled.directory.replace_store(head, objects.map(Arc::as_ref))?;
            sled.reopen(published)
        })
    }
}

impl Drop for Sled {
    fn drop(&mut self) {
        self.close();
    }
}
