//! Compressed entries in consecutive slots, laid out so that sled writes each byte once.
//!
//! sled rewrites a whole leaf when it splits or has had ten changes. Slots are therefore made
//! ahead of time and empty, while splitting is cheap. Filling a leaf's eight then rewrites nothing.

use std::ops::Range;

use bytes::{Buf, BufMut};

use super::folder::Folder;
use crate::{Revision, StorageError};

/// The largest value that is safe in sled; see [`super::folder`].
pub const PART_BYTES: usize = 64 << 10;
/// More than the last leaf holds, which is the only one that splits.
const SLOTS_AHEAD: u64 = 24;
/// A slot's first byte says whether its part begins an entry, and whether it ends one.
const FIRST: u8 = 1;
const LAST: u8 = 2;

pub struct Log {
    pub folder: Folder,
    filled: Range<u64>,
    /// The slots from the filled ones up to here exist, and are empty.
    prepared: u64,
}

pub struct Entry {
    pub head: Revision,
    pub records: Vec<u8>,
    pub slots: Range<u64>,
}

impl Log {
    pub fn open(folder: Folder) -> Result<Self, StorageError> {
        let number = |(key, _): (sled::IVec, _)| (&*key).try_get_u64().unwrap_or_default();
        let bounds = || {
            let mut backward = folder.db.iter().rev();
            let last_filled =
                backward.find(|slot| !slot.as_ref().is_ok_and(|(_, it)| it.is_empty()));
            Ok([folder.db.first()?, last_filled.transpose()?, folder.db.last()?]
                .map(|it| it.map(number)))
        };
        let [first, last_filled, last] = bounds().map_err(|error| folder.error(error))?;
        let start = first.unwrap_or(0);
        let filled = start..last_filled.map_or(start, |slot| slot + 1);
        Ok(Self { folder, filled, prepared: last.map_or(0, |slot| slot + 1) })
    }

    pub fn filled(&self) -> Range<u64> {
        self.filled.clone()
    }

    pub fn unreadable(&self, slot: u64) -> StorageError {
        self.folder.damaged(format!("the entry at slot {slot} of its log cannot be read"))
    }

    pub fn entry_from(&self, start: u64) -> Result<Entry, StorageError> {
        let parts = self.parts(start..self.filled.end, LAST)?;
        self.entry(start, parts)
    }

    pub fn entry_until(&self, end: u64) -> Result<Entry, StorageError> {
        let mut parts = self.parts((self.filled.start..end).rev(), FIRST)?;
        parts.reverse();
        self.entry(end - parts.len() as u64, parts)
    }

    /// Reads slots until one has this mark.
    fn parts(
        &self,
        slots: impl Iterator<Item = u64>,
        mark: u8,
    ) -> Result<Vec<sled::IVec>, StorageError> {
        let mut parts = Vec::new();
        for slot in slots {
            let part =
                self.folder.db.get(slot.to_be_bytes()).map_err(|it| self.folder.error(it))?;
            let part = part.filter(|part| !part.is_empty()).ok_or_else(|| self.unreadable(slot))?;
            if parts.push_mut(part)[0] & mark != 0 {
                break;
            }
        }
        Ok(parts)
    }

    fn entry(&self, start: u64, parts: Vec<sled::IVec>) -> Result<Entry, StorageError> {
        let has = |part: Option<&sled::IVec>, mark| part.is_some_and(|part| part[0] & mark != 0);
        let stored = parts.iter().map(|part| &part[1..]).collect::<Vec<_>>().concat();
        let mut input = stored.as_slice();
        let head = input
            .try_get_u64_le()
            .ok()
            .filter(|_| has(parts.first(), FIRST) && has(parts.last(), LAST));
        let records = head.and_then(|_| lz4_flex::block::decompress_size_prepended(input).ok());
        let (head, records) = head.zip(records).ok_or_else(|| self.unreadable(start))?;
        Ok(Entry { head: Revision(head), records, slots: start..start + parts.len() as u64 })
    }

    pub fn newest(&self) -> Result<Option<Entry>, StorageError> {
        (!self.filled.is_empty()).then(|| self.entry_until(self.filled.end)).transpose()
    }

    /// Empties the slots of the newest entry. That is not yet durable.
    pub fn take_back(&mut self, newest: Entry) -> Result<(), StorageError> {
        let mut batch = sled::Batch::default();
        self.filled.end = newest.slots.start;
        newest.slots.for_each(|slot| batch.insert(&slot.to_be_bytes(), &[]));
        self.folder.db.apply_batch(batch).map_err(|error| self.folder.error(error))
    }

    /// Adds entries and drops the slots before `start`, all or nothing. It is not yet durable.
    /// Returns the size of the new records.
    pub fn write<'a>(
        &mut self,
        entries: impl IntoIterator<Item = (Revision, &'a Vec<u8>)>,
        start: u64,
    ) -> Result<u64, StorageError> {
        let (mut parts, mut bytes) = (Vec::new(), 0);
        for (head, records) in entries {
            parts.extend(cut(head, records));
            bytes += records.len() as u64;
        }
        self.fill(parts, start).map(|()| bytes).map_err(|error| self.folder.error(error))
    }

    fn fill(&mut self, mut parts: Vec<Vec<u8>>, start: u64) -> sled::Result<()> {
        let (db, before) = (&self.folder.db, self.filled());
        self.filled = start..before.end + parts.len() as u64;
        while self.prepared < self.filled.end + SLOTS_AHEAD {
            db.insert(self.prepared.to_be_bytes(), &[])?;
            self.prepared += 1;
        }
        // One insert is atomic too, and spares the extra writes with which sled brackets a batch.
        if parts.len() == 1 && start == before.start {
            return db.insert(before.end.to_be_bytes(), parts.remove(0)).map(drop);
        }
        let mut batch = sled::Batch::default();
        (before.start..start).for_each(|slot| batch.remove(&slot.to_be_bytes()));
        (before.end..).zip(parts).for_each(|(slot, part)| batch.insert(&slot.to_be_bytes(), part));
        db.apply_batch(batch)
    }
}

fn cut(head: Revision, records: &[u8]) -> Vec<Vec<u8>> {
    let mut stored = Vec::new();
    stored.put_u64_le(head.0);
    stored.extend(lz4_flex::block::compress_prepend_size(records));
    let mut parts: Vec<_> =
        stored.chunks(PART_BYTES - 1).map(|bytes| [&[0], bytes].concat()).collect();
    let last = parts.len() - 1;
    parts[0][0] |= FIRST;
    parts[last][0] |= LAST;
    parts
}
