//! Everything that this replica writes to the log.

use std::sync::Arc;
use std::time::Instant;

use insula_apis::Resource;
use prost::Message;

use super::Etcd;
use super::log::{PAGE, Sent};
use super::part::{PART_BYTES, Part, random};
use super::wire::Compare;
use crate::backend::journal::{self, Sweep};
use crate::{Change, Object, Revision, Snapshot, StorageError};

/// Below etcd's default limits of 1.5 MiB and 128 operations for a transaction.
const TXN_BYTES: usize = 1 << 20;
const TXN_PARTS: usize = 100;

pub(crate) enum Appended {
    Stored,
    /// Nothing was stored, because another replica came first.
    Overtaken,
    Refused(StorageError),
    /// If it is stored after all, it arrives like another replica's batch.
    Unknown(StorageError),
}

/// Entries that take effect with the last of them.
struct Append {
    entries: Vec<Vec<u8>>,
    /// The last entry holds changes.
    has_changes: bool,
    revision: Revision,
    /// Where the log starts afterwards, and the bytes before that.
    cleaned: Option<(u64, u64)>,
    /// Every live Secret is in the entries.
    releases_keys: bool,
    guard: Option<Compare>,
    began: Instant,
}

impl Append {
    fn of(entries: Vec<Vec<u8>>, revision: Revision) -> Self {
        let (has_changes, cleaned, releases_keys, guard) = Default::default();
        Self {
            entries,
            has_changes,
            revision,
            cleaned,
            releases_keys,
            guard,
            began: Instant::now(),
        }
    }
}

impl Etcd {
    /// Stores all of `changes` or none. `state` is their result, and judging them `began` then.
    pub(crate) fn append(
        &mut self,
        changes: &[Arc<Change>],
        state: &Snapshot,
        began: Instant,
    ) -> Appended {
        let (records, mut cleaner) = (journal::entry_of(changes, &self.keys), self.cleaner);
        cleaner.bytes = self.tip.log_bytes;
        let mut sweep = cleaner.sweep(state, records.len());
        let start = match self.clean(&mut sweep) {
            Ok(start) => start,
            Err(error) => return Appended::Refused(error),
        };
        let mut entries = sweep.survivors;
        entries.push(records);
        let cleaned = Some((start, self.tip.log_bytes - cleaner.bytes));
        let outcome = self.write(Append {
            has_changes: true,
            cleaned,
            began,
            ..Append::of(entries, state.revision())
        });
        if let Appended::Stored = outcome {
            self.cleaner = cleaner;
        }
        outcome
    }

    /// Appends nothing. That shows whether etcd takes writes, fences off an append whose outcome is
    /// unknown, and gives up a claimed turn.
    pub(crate) fn probe(&mut self, state: &Snapshot) -> Appended {
        self.write(Append::of(Vec::new(), state.revision()))
    }

    /// Whether this replica should encrypt the Secrets again: all replicas have a newer key, or
    /// the change to one was interrupted.
    pub(crate) fn should_change_key(&self) -> bool {
        let is_agreed =
            || self.keys.current() != self.newest_key && self.members.agreement().is_some();
        (self.tip.keys.len() > 1 || is_agreed()) && self.members.role.borrow().leads
    }

    pub(crate) fn change_key(&mut self, state: &Snapshot) -> Appended {
        let (guard, before) = (self.members.agreement(), self.keys.current());
        if guard.is_some() {
            self.keys.make_current(self.newest_key);
        }
        let secrets = state.stored_clusters().flat_map(|it| it.list(&Resource::SECRETS, "", None));
        let entries = self.copies(secrets.map(|secret| &**secret));
        let outcome = self.write(Append {
            releases_keys: true,
            guard,
            ..Append::of(entries, state.revision())
        });
        // Only the log says which key encrypts.
        self.keys.make_current(self.tip.needed_keys().pop().unwrap_or(before));
        if let Appended::Stored = outcome {
            let key = self.keys.current();
            tracing::info!(%key, "all Secrets are encrypted with this key; older ones can be removed");
        }
        outcome
    }

    /// Makes these objects the whole store.
    pub(super) fn fill(&mut self, head: Revision, objects: &[Object]) -> Appended {
        self.tip.keys.clear();
        let cleaned = Some((self.tip.end, self.tip.log_bytes));
        let entries = self.copies(objects.iter());
        self.write(Append { cleaned, releases_keys: true, ..Append::of(entries, head) })
    }

    fn copies<'a>(&self, objects: impl Iterator<Item = &'a Object>) -> Vec<Vec<u8>> {
        let mut entries = Vec::new();
        objects.for_each(|object| journal::put_again(object, &self.keys, &mut entries));
        entries
    }

    /// Passes over the oldest entries, and returns the slot at which the log can then start.
    fn clean(&self, sweep: &mut Sweep) -> Result<u64, StorageError> {
        let Part { mut start, end, log_bytes, .. } = self.tip;
        let (mut next, mut entry) = (start, Vec::new());
        let slots_at_once = (TXN_BYTES as u64 * (end - start) / log_bytes.max(1)).clamp(16, PAGE);
        // During a change of key, a record under the old one may be the only one.
        while sweep.wants_more() && next < end && self.tip.keys.len() == 1 {
            let parts = self.log.read(next..end.min(next + slots_at_once))?.parts;
            if parts.first().is_none_or(|first| first.end != next + 1) {
                // Another replica has cleaned here, so this append will be overtaken.
                break;
            }
            for part in parts {
                if part.begins_entry {
                    sweep.skip(std::mem::take(&mut entry).len());
                    start = next;
                    if !sweep.wants_more() {
                        return Ok(start);
                    }
                }
                entry.extend(self.log.content(&part)?);
                next += 1;
                if part.ends_entry {
                    let passed = sweep.pass(&std::mem::take(&mut entry), &self.keys);
                    passed.ok_or_else(|| self.log.unreadable(start))?;
                    start = next;
                }
            }
        }
        Ok(start)
    }

    fn cut(&self, append: &Append) -> Vec<Part> {
        let (key, mut parts) = (self.keys.current().0.get(), Vec::new());
        let mut tip = Part { writer: self.turns.me, ends_changes: false, ..self.tip.clone() };
        tip.keys.retain(|needed| *needed != key);
        tip.keys.push(key);
        let mut add = |content: &[u8], begins_entry, ends_entry| {
            (tip.end, tip.previous, tip.stamp) = (tip.end + 1, tip.stamp, random());
            tip.log_bytes += content.len() as u64;
            let compressed = lz4_flex::block::compress_prepend_size(content).into();
            parts.push(Part {
                begins_entry,
                ends_entry,
                keeps_turn: true,
                compressed,
                ..tip.clone()
            });
        };
        for entry in &append.entries {
            let count = entry.len().div_ceil(PART_BYTES);
            entry.chunks(PART_BYTES).zip(1..).for_each(|(it, nth)| add(it, nth == 1, nth == count));
        }
        if append.entries.is_empty() {
            add(&[], true, true);
        }
        let last = parts.last_mut().expect("no entry is empty");
        (last.revision, last.ends_changes) = (append.revision.0, append.has_changes);
        last.keeps_turn = false;
        if let Some((start, bytes)) = append.cleaned {
            (last.start, last.log_bytes) = (start, last.log_bytes - bytes);
        }
        if append.releases_keys {
            last.keys = vec![key];
        }
        parts
    }

    /// Takes as many transactions as etcd's limits require.
    fn write(&mut self, append: Append) -> Appended {
        let parts = self.cut(&append);
        let mut rest = parts.as_slice();
        loop {
            let mut bytes = 0;
            let fitting = rest.iter().take(TXN_PARTS).take_while(|part| {
                bytes += part.encoded_len();
                bytes <= TXN_BYTES
            });
            let some;
            (some, rest) = rest.split_at(fitting.count());
            let mut claim = self.turns.claim(self.tip.end, append.began.elapsed());
            if append.entries.is_empty() {
                claim.patience_micros = 0;
            }
            let taken_in = match self.log.send(&self.tip, some, append.guard.clone(), &claim) {
                Sent::Stored if rest.is_empty() => {
                    self.advance(&some[some.len() - 1]);
                    self.turns.won(append.began.elapsed());
                    return Appended::Stored;
                }
                // Should the rest be stored unnoticed, it is read as the end of this.
                Sent::Stored => some.iter().try_for_each(|part| self.take_part(part)),
                Sent::Overtaken(page) => {
                    let taken_in = self.take_pages(page);
                    self.turns.lost(&claim, Instant::now());
                    return taken_in.map_or_else(Appended::Refused, |()| Appended::Overtaken);
                }
                Sent::Unknown(error) if rest.is_empty() => return Appended::Unknown(error),
                Sent::Unknown(error) | Sent::Refused(error) => Err(error),
            };
            if let Err(error) = taken_in {
                return Appended::Refused(error);
            }
        }
    }
}
