//! The durable backend: a log of batches, kept in sled.
//!
//! sled's cost for each key is most of a write's budget, so a whole batch becomes one compressed
//! entry. To reclaim space, a batch also takes over what is still live in the oldest entries and
//! removes them. A record of a deletion can go with its entry, because nothing older is left.

mod folder;
mod record;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use foldhash::HashSet;

use self::folder::Folder;
pub use self::folder::lock;
use super::{Backend, Loaded, StorageError};
use crate::{Change, Object, Revision, Snapshot};

/// The largest value that is safe in sled; see [`folder`].
const PART_BYTES: usize = 64 << 10;
/// Dead records are tolerated up to this, plus half the size of the live ones.
const SLACK_BYTES: u64 = 4 << 20;
/// About what a record takes beyond its JSON.
const RECORD_OVERHEAD: u64 = 128;
/// How many old bytes are examined for each new one, which bounds both the log and the delay.
const CLEANING_PACE: u64 = 4;
/// Bounds the memory that a change of key takes.
const REENCRYPTED_AT_ONCE: usize = 32;

pub struct Sled {
    folder: Folder,
    /// The numbers of the entries in the log.
    entries: Range<u64>,
    /// The size of all their records, uncompressed.
    bytes: u64,
    /// Bytes that cleaning may still examine. One large entry can put it in debt.
    cleaning_credit: i64,
}

struct Entry {
    head: Revision,
    records: Vec<u8>,
    parts: u32,
}

fn part_key(entry: u64, part: u32) -> [u8; 12] {
    let mut key = [0; 12];
    key[..8].copy_from_slice(&entry.to_be_bytes());
    key[8..].copy_from_slice(&part.to_be_bytes());
    key
}

impl Sled {
    /// Opens or creates the store in `data_dir`, and keeps other processes out of it.
    /// `key_file` is made only for a new store.
    pub fn open(data_dir: &Path, key_file: &Path) -> Result<Self, StorageError> {
        let folder = Folder::open(data_dir, key_file)?;
        Ok(Self { folder, entries: 0..0, bytes: 0, cleaning_credit: 0 })
    }

    #[cfg(test)]
    pub(crate) fn record_bytes(&self) -> u64 {
        self.bytes
    }

    fn unreadable(&self, number: u64) -> StorageError {
        self.folder.damaged(format!("entry {number} of its log cannot be read"))
    }

    fn read(&self, number: u64) -> Result<Entry, StorageError> {
        let (mut stored, mut parts) = (Vec::new(), 0);
        for part in self.folder.db.scan_prefix(number.to_be_bytes()).values() {
            stored.extend_from_slice(&part.map_err(|error| self.folder.error(error))?);
            parts += 1;
        }
        let mut input = stored.as_slice();
        let head = input.try_get_u64_le().ok().map(Revision);
        let records = lz4_flex::block::decompress_size_prepended(input).ok();
        let (head, records) = head.zip(records).ok_or_else(|| self.unreadable(number))?;
        Ok(Entry { head, records, parts })
    }

    fn stored_entries(&self) -> sled::Result<Range<u64>> {
        let number = |(key, _): (sled::IVec, _)| (&*key).try_get_u64().unwrap_or_default();
        let (first, last) =
            (self.folder.db.first()?.map(number), self.folder.db.last()?.map(number));
        Ok(first.zip(last).map_or(0..0, |(first, last)| first..last + 1))
    }

    /// Removes the oldest entries while the log is too large, and returns their live records.
    fn clean(
        &mut self,
        state: &Snapshot,
        new_bytes: usize,
        batch: &mut sled::Batch,
    ) -> Result<Vec<Vec<u8>>, StorageError> {
        let (objects, json_bytes) = state.size();
        let tolerated = SLACK_BYTES + (json_bytes + objects * RECORD_OVERHEAD) * 3 / 2;
        // Deletions are small records that leave much behind, so every batch earns a minimum.
        let earned = CLEANING_PACE * new_bytes.max(PART_BYTES / 4) as u64;
        self.cleaning_credit = self.cleaning_credit.min(0) + earned as i64;
        let mut survivors: Vec<Vec<u8>> = Vec::new();
        while self.bytes > tolerated && self.cleaning_credit > 0 {
            let Some(number) = self.entries.next() else { break };
            let entry = self.read(number)?;
            for old in record::take_all(&entry.records).ok_or_else(|| self.unreadable(number))? {
                // A record under an old key has a successor of the same revision.
                let current_key = record::key_for(&old.key, &self.folder.keys);
                let content = old.content.filter(|content| content.sealed_with == current_key);
                let revision = content.map(|content| content.stamp.revision);
                let live = state.get(old.cluster, &old.key);
                if let Some(object) = live.filter(|live| Some(live.revision()) == revision) {
                    self.put_again(object, &mut survivors);
                }
            }
            (0..entry.parts).for_each(|part| batch.remove(&part_key(number, part)));
            self.bytes -= entry.records.len() as u64;
            self.cleaning_credit -= entry.records.len() as i64;
        }
        Ok(survivors)
    }

    /// Adds a record to the last of `entries`. Small entries keep each later step of cleaning short.
    fn put_again(&self, object: &Object, entries: &mut Vec<Vec<u8>>) {
        let mut records = entries.pop_if(|records| records.len() < PART_BYTES).unwrap_or_default();
        record::put_object(&mut records, object, &self.folder.keys);
        entries.push(records);
    }

    /// Writes objects again under the current key, with the revisions that they have.
    fn reencrypt(&mut self, objects: &[&Object], head: Revision) -> Result<(), StorageError> {
        for some in objects.chunks(REENCRYPTED_AT_ONCE) {
            let mut entries = Vec::new();
            some.iter().for_each(|object| self.put_again(object, &mut entries));
            self.write(head, &entries, sled::Batch::default())?;
        }
        self.folder.release_old_keys()
    }

    /// Applies `batch` with these new entries, all or nothing. It is not yet durable.
    fn write(
        &mut self,
        head: Revision,
        entries: &[Vec<u8>],
        mut batch: sled::Batch,
    ) -> Result<(), StorageError> {
        entries.iter().for_each(|records| self.push(head, records, &mut batch));
        self.folder.db.apply_batch(batch).map_err(|error| self.folder.error(error))
    }

    fn push(&mut self, head: Revision, records: &[u8], batch: &mut sled::Batch) {
        let mut stored = Vec::new();
        stored.put_u64_le(head.0);
        stored.extend(lz4_flex::block::compress_prepend_size(records));
        for (part, bytes) in (0..).zip(stored.chunks(PART_BYTES)) {
            batch.insert(&part_key(self.entries.end, part), bytes);
        }
        self.entries.end += 1;
        self.bytes += records.len() as u64;
    }
}

impl Backend for Sled {
    fn load(&mut self) -> Result<Loaded, StorageError> {
        self.entries = self.stored_entries().map_err(|error| self.folder.error(error))?;
        let mut loaded = Loaded::default();
        // Newest first: the first record of a key decides, and the dead are never parsed.
        let (mut decided, mut under_old_keys) = (HashSet::default(), Vec::new());
        for number in self.entries.clone().rev() {
            let entry = self.read(number)?;
            self.bytes += entry.records.len() as u64;
            loaded.head.get_or_insert(entry.head);
            let records =
                record::take_all(&entry.records).ok_or_else(|| self.unreadable(number))?;
            for record::Record { cluster, key, content } in records.into_iter().rev() {
                let is_newest = decided.insert((cluster, key.clone()));
                let Some(content) = content.filter(|_| is_newest) else { continue };
                if content.sealed_with != record::key_for(&key, &self.folder.keys) {
                    under_old_keys.push(loaded.objects.len());
                }
                let object = content.object(cluster, key.clone(), &self.folder.keys);
                loaded.objects.push(object.ok_or_else(|| {
                    self.folder.damaged(format!(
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
                Some(object) => record::put_object(&mut records, object, &self.folder.keys),
                None => record::put_deletion(&mut records, change.object()),
            }
        }
        let mut batch = sled::Batch::default();
        let mut entries = self.clean(state, records.len(), &mut batch)?;
        entries.push(records);
        self.write(state.revision(), &entries, batch)?;
        self.folder.sync()
    }
}
