//! The durable backend: a log of batches, kept in sled.
//!
//! sled's cost for each key is most of a write's budget, so a whole batch becomes one compressed
//! entry. To reclaim space, a batch also takes over what is still live in the oldest entries and
//! removes them. A record of a deletion can go with its entry, because nothing older is left.

mod folder;
mod log;
mod record;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;

use self::folder::Folder;
pub use self::folder::lock;
use self::log::{Entry, Log, PART_BYTES};
use self::record::Record;
use super::{Backend, Loaded, StorageError};
use crate::{Change, Object, Revision, Snapshot};

/// Dead records are tolerated up to this, plus half the size of the live ones.
const SLACK_BYTES: u64 = 4 << 20;
/// About what a record takes beyond its JSON.
const RECORD_OVERHEAD: u64 = 128;
/// How many old bytes are examined for each new one, which bounds both the log and the delay.
const CLEANING_PACE: u64 = 4;
/// Cleaning waits until it may examine this much, since each step of it costs sled extra writes.
const CLEANING_STEP: i64 = 1 << 20;
/// Bounds the memory that a change of key takes.
const REENCRYPTED_AT_ONCE: usize = 32;

pub struct Sled {
    log: Log,
    /// The size of all its records, uncompressed.
    bytes: u64,
    /// Bytes that cleaning may still examine. One large entry can put it in debt.
    cleaning_credit: i64,
}

impl Sled {
    /// Opens or creates the store in `data_dir`, and keeps other processes out of it.
    /// `key_file` is made only for a new store.
    pub fn open(data_dir: &Path, key_file: &Path) -> Result<Self, StorageError> {
        let log = Log::open(Folder::open(data_dir, key_file)?)?;
        Ok(Self { log, bytes: 0, cleaning_credit: 0 })
    }

    #[cfg(test)]
    pub(crate) fn record_bytes(&self) -> u64 {
        self.bytes
    }

    fn records<'a>(&self, entry: &'a Entry) -> Result<Vec<Record<'a>>, StorageError> {
        record::take_all(&entry.records).ok_or_else(|| self.log.unreadable(entry.slots.start))
    }

    /// While the log is too large, passes over its oldest entries. Returns their live records, and
    /// the slot at which the log can then start.
    fn clean(
        &mut self,
        state: &Snapshot,
        new_bytes: usize,
    ) -> Result<(Vec<Vec<u8>>, u64), StorageError> {
        let (objects, json_bytes) = state.size();
        let tolerated = SLACK_BYTES + (json_bytes + objects * RECORD_OVERHEAD) * 3 / 2;
        // Deletions are small records that leave much behind, so every batch earns a minimum.
        let earned = CLEANING_PACE * new_bytes.max(PART_BYTES / 4) as u64;
        self.cleaning_credit = self.cleaning_credit.min(CLEANING_STEP) + earned as i64;
        let (mut survivors, mut slots) = (Vec::new(), self.log.filled());
        let is_due = self.cleaning_credit >= CLEANING_STEP;
        while is_due && self.bytes > tolerated && self.cleaning_credit > 0 && !slots.is_empty() {
            let entry = self.log.entry_from(slots.start)?;
            for old in self.records(&entry)? {
                // A record under an old key has a successor of the same revision.
                let current_key = record::key_for(&old.key, &self.log.folder.keys);
                let content = old.content.filter(|content| content.sealed_with == current_key);
                let revision = content.map(|content| content.stamp.revision);
                let live = state.get(old.cluster, &old.key);
                if let Some(object) = live.filter(|live| Some(live.revision()) == revision) {
                    self.put_again(object, &mut survivors);
                }
            }
            slots.start = entry.slots.end;
            self.bytes -= entry.records.len() as u64;
            self.cleaning_credit -= entry.records.len() as i64;
        }
        Ok((survivors, slots.start))
    }

    /// Adds a record to the last of `entries`. Small entries keep each later step of cleaning short.
    fn put_again(&self, object: &Object, entries: &mut Vec<Vec<u8>>) {
        let mut records = entries.pop_if(|records| records.len() < PART_BYTES).unwrap_or_default();
        record::put_object(&mut records, object, &self.log.folder.keys);
        entries.push(records);
    }

    /// Writes objects again under the current key, with the revisions that they have.
    fn reencrypt(&mut self, objects: &[&Object], head: Revision) -> Result<(), StorageError> {
        for some in objects.chunks(REENCRYPTED_AT_ONCE) {
            let mut entries = Vec::new();
            some.iter().for_each(|object| self.put_again(object, &mut entries));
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
        self.bytes += entries.iter().map(|records| records.len() as u64).sum::<u64>();
        self.log.write(head, entries, start)
    }
}

impl Backend for Sled {
    fn load(&mut self) -> Result<Loaded, StorageError> {
        let mut loaded = Loaded::default();
        // Newest first: the first record of a key decides, and the dead are never parsed.
        let (mut decided, mut under_old_keys) = (HashSet::default(), Vec::new());
        let mut slots = self.log.filled();
        while !slots.is_empty() {
            let entry = self.log.entry_until(slots.end)?;
            slots.end = entry.slots.start;
            self.bytes += entry.records.len() as u64;
            loaded.head.get_or_insert(entry.head);
            for Record { cluster, key, content } in self.records(&entry)?.into_iter().rev() {
                let is_newest = decided.insert((cluster, key.clone()));
                let Some(content) = content.filter(|_| is_newest) else { continue };
                if content.sealed_with != record::key_for(&key, &self.log.folder.keys) {
                    under_old_keys.push(loaded.objects.len());
                }
                let object = content.object(cluster, key.clone(), &self.log.folder.keys);
                loaded.objects.push(object.ok_or_else(|| {
                    self.log.folder.damaged(format!(
                        "the record of {key} in {cluster} has been altered, or its key is missing"
                    ))
                })?);
            }
        }
        let stale: Vec<_> = under_old_keys.into_iter().map(|at| &loaded.objects[at]).collect();
        self.reencrypt(&stale, loaded.head.unwrap_or_default())?;
        Ok(loaded)
    }

    fn append(&mut self, changes: &[Arc<Change>], state: &Snapshot) -> Result<(), StorageError> {
        let size = |change: &Arc<Change>| change.after.as_ref().map_or(0, |it| it.json().len());
        let overhead = changes.len() * RECORD_OVERHEAD as usize;
        let mut records = Vec::with_capacity(overhead + changes.iter().map(size).sum::<usize>());
        for change in changes {
            match &change.after {
                Some(object) => record::put_object(&mut records, object, &self.log.folder.keys),
                None => record::put_deletion(&mut records, change.object()),
            }
        }
        let (mut entries, start) = self.clean(state, records.len())?;
        entries.push(records);
        self.write(state.revision(), &entries, start)?;
        self.log.folder.sync()
    }
}
