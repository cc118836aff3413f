//! Reads and appends the parts of the log, which lie in consecutive slots.

use std::ops::Range;

use prost::Message;

use super::EtcdSettings;
use super::client::{Connection, Outcome};
use super::part::{Claim, Head, Part};
use super::wire::{Compare, KeyValue, Operation, Txn, TxnReply, delete, get, put};
use crate::StorageError;

/// How many slots are read at once.
pub const PAGE: u64 = 256;
const FOLDER: &str = "log";
/// Within the log's folder, so that one watch reports claims and appends in order.
const CLAIM: &str = "log/waiting";

pub struct Log(pub Connection);

/// Some slots, and the head at the same moment.
pub struct Page {
    pub head: Head,
    pub parts: Vec<Part>,
}

/// What a watch of the log reports.
pub enum Rumor {
    Part(Part),
    Claim(Claim),
}

pub enum Sent {
    Stored,
    /// Another append came first. The page starts at the slot that was wanted.
    Overtaken(Page),
    Refused(StorageError),
    /// It may be stored, now or later.
    Unknown(StorageError),
}

impl Rumor {
    pub fn read(pair: KeyValue) -> Option<Self> {
        match pair.key.ends_with(CLAIM) {
            true => Claim::decode(pair.value).ok().map(Self::Claim),
            false => Part::decode(pair.value).ok().map(Self::Part),
        }
    }
}

impl Log {
    /// Fails if etcd cannot be reached.
    pub fn open(settings: &EtcdSettings) -> Result<Self, StorageError> {
        let log = Self(Connection::open(settings)?);
        match log.0.txn(Txn::of(log.reading(0..0))) {
            // A member that wants other TLS settings often just hangs up.
            Outcome { reply: Err(StorageError::Etcd { problem, .. }), is_in_doubt: true } => {
                Err(log.problem(format!(
                    "{problem}; check that it runs there, and whether it requires https or a \
                     client certificate (--etcd-certfile)"
                )))
            }
            Outcome { reply, .. } => reply.map(|_| log),
        }
    }

    pub fn problem(&self, problem: impl ToString) -> StorageError {
        self.0.client.settings.problem(problem)
    }

    pub fn damaged(&self, problem: impl std::fmt::Display) -> StorageError {
        self.problem(format!("the store is damaged: {problem}; restore a backup into a new prefix"))
    }

    pub fn unreadable(&self, slot: u64) -> StorageError {
        self.damaged(format_args!("slot {slot} of its log cannot be read"))
    }

    pub fn content(&self, part: &Part) -> Result<Vec<u8>, StorageError> {
        part.content().ok_or_else(|| self.unreadable(part.end - 1))
    }

    pub fn folder(&self) -> Range<String> {
        self.0.client.folder(FOLDER)
    }

    fn slot(&self, slot: u64) -> String {
        self.0.client.key(format_args!("{FOLDER}/{slot:016x}"))
    }

    fn reading(&self, slots: Range<u64>) -> [Operation; 2] {
        [get(self.0.client.key("head")), get(self.slot(slots.start)..self.slot(slots.end))]
    }

    fn page(&self, reply: TxnReply) -> Result<Page, StorageError> {
        let [head, parts] = reply.found();
        let head = head.first().map(|head| Head::decode(&head.value)).transpose();
        let part = |KeyValue { key, value, .. }| {
            let part = Part::decode(value).ok().filter(|part| part.end > 0);
            part.ok_or_else(|| self.damaged(format_args!("{key} cannot be read")))
        };
        Ok(Page {
            head: head.map_err(|problem| self.problem(problem))?.unwrap_or_default(),
            parts: parts.into_iter().map(part).collect::<Result<_, _>>()?,
        })
    }

    /// A linearizable read.
    pub fn read(&self, slots: Range<u64>) -> Result<Page, StorageError> {
        self.page(self.0.txn(Txn::of(self.reading(slots))).reply?)
    }

    /// A part that was the last one during this call; the default if there is none.
    pub fn last(&self) -> Result<Part, StorageError> {
        let mut slot = 0;
        loop {
            let Page { head, mut parts } = self.read(slot..slot + 1)?;
            match parts.pop() {
                Some(part) if slot > 0 || head.end == 1 => return Ok(part),
                None if head.end == 0 => return Ok(Part::default()),
                _ if head.end == 0 => return Err(self.damaged("its head key is missing")),
                _ if head.end == slot + 1 => return Err(self.unreadable(slot)),
                _ => slot = head.end - 1,
            }
        }
    }

    /// The whole log as it is at the end of this call.
    ///
    /// Parts never change, and what cleaning removes meanwhile turns up again further on. So the
    /// pages need not be of one revision of etcd's, and no compaction can interrupt them.
    pub fn all(&self) -> Result<Vec<Part>, StorageError> {
        let (mut parts, mut next) = (Vec::new(), self.last()?.start);
        let head = loop {
            let page = self.read(next..next + PAGE)?;
            parts.extend(page.parts);
            next += PAGE;
            if next >= page.head.end {
                break page.head;
            }
        };
        let start = parts.last().map_or(0, |last| last.start);
        parts.retain(|part| part.end > start);
        let is_whole = parts.first().is_none_or(|first| first.end == start + 1)
            && parts.is_sorted_by(|before, part| part.follows(before))
            && parts.last().map(Part::head).unwrap_or_default() == head;
        if is_whole { Ok(parts) } else { Err(self.damaged("its log has a gap")) }
    }

    /// Appends `parts` in one transaction if `after` is still the last part, and drops the slots
    /// that they have cleaned. Otherwise it leaves the claim.
    ///
    /// At most one copy of the transaction can pass the fence, so an unanswered one is settled by
    /// sending it again: either that copy is stored, or the slot tells whose part got there.
    pub fn send(
        &self,
        after: &Part,
        parts: &[Part],
        guard: Option<Compare>,
        claim: &Claim,
    ) -> Sent {
        let (head, last) = (self.0.client.key("head"), &parts[parts.len() - 1]);
        let fence = match after.end {
            0 => Compare::absent(head.clone()),
            _ => Compare::holds(head.clone(), after.head().encode()),
        };
        let mut then = vec![put(head, last.head().encode())];
        then.extend(parts.iter().map(|part| put(self.slot(part.end - 1), part.encode_to_vec())));
        if last.start > after.start {
            then.push(delete(self.slot(after.start)..self.slot(last.start)));
        }
        let wanted = after.end..after.end + PAGE;
        let mut otherwise = vec![put(self.0.client.key(CLAIM), claim.encode_to_vec())];
        otherwise.extend(self.reading(wanted.clone()));
        let conditions = [fence].into_iter().chain(guard).collect();

        let Outcome { reply, is_in_doubt } = self.0.txn(Txn { conditions, then, otherwise });
        let (page, refusal) = match reply {
            Ok(reply) if reply.succeeded => return Sent::Stored,
            Ok(reply) => (self.page(reply), None),
            Err(error) if is_in_doubt => return Sent::Unknown(error),
            // etcd carries out the transaction that exhausts its space, and then reports an error.
            Err(error) => (self.read(wanted), Some(error)),
        };
        let page = match page {
            Ok(page) => page,
            Err(error) => return Sent::Unknown(error),
        };
        let winner = page.parts.first().filter(|part| part.end == parts[0].end);
        let is_erased = winner.is_none() && page.head != after.head();
        match refusal {
            _ if winner.is_some_and(|winner| winner.stamp == parts[0].stamp) => Sent::Stored,
            _ if is_erased && (is_in_doubt || refusal.is_some()) => {
                Sent::Unknown(self.problem("the log has moved past an unanswered write"))
            }
            Some(error) => Sent::Refused(error),
            None => Sent::Overtaken(page),
        }
    }
}
