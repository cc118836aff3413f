//! A log of batches, wherever it is kept.
//!
//! A backend's cost for each key is most of a write's budget, so a whole batch becomes one entry of
//! records. To reclaim space, a batch also takes over what is still live in the oldest entries and
//! removes them. A record of a deletion can go with its entry, because nothing older is left.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use insula_apis::ClusterId;

use super::KeyRing;
use super::record::{self, Record};
use crate::{Change, Key, Object, Revision, Snapshot};

/// About what a record takes beyond its JSON.
const RECORD_OVERHEAD: u64 = 128;
/// Small entries keep each later step of cleaning short.
const REWRITTEN_ENTRY_BYTES: usize = 64 << 10;
/// How many old bytes are examined for each new one, which bounds both the log and the delay.
const CLEANING_PACE: u64 = 4;
/// Deletions are small records that leave much behind, so every batch counts as at least this.
const SMALLEST_BATCH_BYTES: usize = 16 << 10;
/// Cleaning waits until it may examine this much, since each step of it costs extra writes.
const CLEANING_STEP: i64 = 1 << 20;

/// The entry of a batch: one record for each change, in order.
pub fn entry_of(changes: &[Arc<Change>], keys: &KeyRing) -> Vec<u8> {
    let size = |change: &Arc<Change>| change.after.as_ref().map_or(0, |it| it.size());
    let overhead = changes.len() * RECORD_OVERHEAD as usize;
    let mut records = Vec::with_capacity(overhead + changes.iter().map(size).sum::<usize>());
    for change in changes {
        match &change.after {
            Some(object) => record::put_object(&mut records, object, keys),
            None => record::put_deletion(&mut records, change.object()),
        }
    }
    records
}

/// Adds an object, with the revisions that it has, to the last of `entries` or to a new one.
pub fn put_again(object: &Object, keys: &KeyRing, entries: &mut Vec<Vec<u8>>) {
    let mut records = entries.pop_if(|it| it.len() < REWRITTEN_ENTRY_BYTES).unwrap_or_default();
    record::put_object(&mut records, object, keys);
    entries.push(records);
}

/// Decides when the oldest entries are passed over.
#[derive(Clone, Copy)]
pub struct Cleaner {
    /// The size of all the log's records, uncompressed. The backend adds what it loads and writes.
    pub bytes: u64,
    /// Dead records are tolerated up to this, plus half the size of the live ones.
    slack: u64,
    /// Bytes that may still be examined. One large entry can put it in debt.
    credit: i64,
}

/// One batch's share of the cleaning.
pub struct Sweep<'a> {
    cleaner: &'a mut Cleaner,
    state: &'a Snapshot,
    is_due: bool,
    /// An interrupted sweep can have left a second copy of a record.
    taken_over: HashSet<u64>,
    /// Objects that count as live although `state` has replaced them, by revision.
    spared: HashMap<Revision, &'a Arc<Object>>,
    /// Entries of what is still live, to be written before the passed ones are removed.
    pub survivors: Vec<Vec<u8>>,
}

impl Cleaner {
    pub fn new(slack: u64) -> Self {
        Self { bytes: 0, slack, credit: 0 }
    }

    /// `state` is the result of a batch whose entry has `new_bytes`.
    pub fn sweep<'a>(&'a mut self, state: &'a Snapshot, new_bytes: usize) -> Sweep<'a> {
        let earned = CLEANING_PACE * new_bytes.max(SMALLEST_BATCH_BYTES) as u64;
        self.credit = self.credit.min(CLEANING_STEP) + earned as i64;
        let is_due = self.credit >= CLEANING_STEP;
        let (taken_over, spared, survivors) = Default::default();
        Sweep { cleaner: self, state, is_due, taken_over, spared, survivors }
    }
}

impl<'a> Sweep<'a> {
    /// Also keeps what the batch replaces, so that the batch can still be taken back.
    pub fn sparing(mut self, changes: &'a [Arc<Change>]) -> Self {
        if self.wants_more() {
            let replaced = changes.iter().filter_map(|change| change.before.as_ref());
            self.spared = replaced.map(|object| (object.revision(), object)).collect();
        }
        self
    }

    pub fn wants_more(&self) -> bool {
        let (objects, json_bytes) = self.state.size();
        let tolerated = self.cleaner.slack + (json_bytes + objects * RECORD_OVERHEAD) * 3 / 2;
        self.is_due && self.cleaner.bytes > tolerated && self.cleaner.credit > 0
    }

    /// Passes over the oldest entry. `None` if it is not made of records.
    pub fn pass(&mut self, entry: &[u8], keys: &KeyRing) -> Option<()> {
        for old in record::take_all(entry)? {
            // A record under an old key has a successor of the same revision.
            let current_key = record::key_for(&old.key, keys);
            let content = old.content.filter(|content| content.sealed_with == current_key);
            let revision = content.map(|content| content.stamp.revision);
            let live = self.state.stored(old.cluster, &old.key);
            let live = live.filter(|live| Some(live.revision()) == revision);
            if let Some(object) = live.or_else(|| self.spared.get(&revision?).copied())
                && self.taken_over.insert(object.revision().0)
            {
                put_again(object, keys, &mut self.survivors);
            }
        }
        self.skip(entry.len());
        Some(())
    }

    /// Passes over bytes that hold nothing.
    pub fn skip(&mut self, bytes: usize) {
        self.cleaner.bytes = self.cleaner.bytes.saturating_sub(bytes as u64);
        self.cleaner.credit -= bytes as i64;
    }
}

/// Finds the live objects in a log that is read newest entry first: the first record of a key
/// decides, and the dead are never parsed.
#[derive(Default)]
pub struct Replay {
    decided: HashSet<(ClusterId, Key)>,
    pub objects: Vec<Object>,
    /// The positions among `objects` of those that are not encrypted with the current key.
    pub under_old_keys: Vec<usize>,
}

impl Replay {
    /// Takes the records of the next older entry. An error says what is damaged.
    pub fn take(&mut self, records: Vec<Record>, keys: &KeyRing) -> Result<(), String> {
        for Record { cluster, key, content } in records.into_iter().rev() {
            let is_newest = self.decided.insert((cluster, key.clone()));
            let Some(content) = content.filter(|_| is_newest) else { continue };
            if content.sealed_with != record::key_for(&key, keys) {
                self.under_old_keys.push(self.objects.len());
            }
            let object = content.object(cluster, key.clone(), keys);
            self.objects.push(object.ok_or_else(|| altered(cluster, &key))?);
        }
        Ok(())
    }
}

pub fn altered(cluster: ClusterId, key: &Key) -> String {
    format!("the record of {key} in {cluster} has been altered, or its key is missing")
}
