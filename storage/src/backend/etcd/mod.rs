//! The shared backend: a [`journal`](super::journal) in etcd, which replicas append to in turn.
//!
//! Every append is fenced by a head key, so it is stored only if it was judged on the whole log.
//! A watch tells replicas early what the others append, but only reads are relied on.

mod append;
mod client;
mod follow;
mod log;
mod members;
mod part;
mod settings;
mod turns;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use aws_lc_rs::digest::{SHA256, digest};
use tokio::sync::watch;

pub(crate) use self::append::Appended;
use self::follow::missing_key;
pub(crate) use self::follow::{News, Write};
use self::log::{Log, Rumor};
use self::members::{Card, Membership};
use self::part::Part;
pub use self::settings::EtcdSettings;
use self::turns::Turns;
use super::journal::{Cleaner, Replay};
use super::{Fingerprint, KeyRing, Loaded, key_file, record};
use crate::{Object, Revision, Role, StorageError};

/// Dead records are tolerated up to this, plus half the size of the live ones. It is also the
/// least by which a replica can fall behind without having to load everything again.
const SLACK_BYTES: u64 = 16 << 20;
const MOST_RUMORS: usize = 4096;

pub struct Etcd {
    log: Log,
    members: Arc<Membership>,
    /// Its current key is the one that the log names.
    keys: KeyRing,
    key_file: PathBuf,
    newest_key: Fingerprint,
    /// The last part that this replica knows, without its content.
    tip: Part,
    /// The beginning of an entry that has not ended.
    unfinished: Vec<u8>,
    /// What has been read up to the tip, and not yet been asked for.
    news: Vec<News>,
    rumors: Option<mpsc::Receiver<Rumor>>,
    pub(crate) turns: Turns,
    cleaner: Cleaner,
    has_joined: bool,
}

impl Etcd {
    fn connect(
        settings: &EtcdSettings,
        key_file: &Path,
        credentials: &[u8],
    ) -> Result<Self, StorageError> {
        let log = Log::open(settings)?;
        let tip = log.last()?.without_content();
        let needed = if tip.revision == 0 { Vec::new() } else { tip.needed_keys() };
        if needed.is_empty() {
            key_file::create(key_file)?;
        }
        let keys = key_file::read(key_file, &needed).map_err(|error| match error {
            StorageError::MissingKey { key, .. } => missing_key(&log, key, key_file),
            other => other,
        })?;
        let (newest_key, credentials) = (keys.current(), digest(&SHA256, credentials));
        let card =
            Card { newest_key: newest_key.0.get(), credentials: credentials.as_ref().into() };
        Ok(Self {
            members: Membership::new(log.0.client.clone(), card),
            log,
            keys,
            key_file: key_file.into(),
            newest_key,
            tip,
            unfinished: Vec::new(),
            news: Vec::new(),
            rumors: None,
            turns: Turns::new(part::random(), Instant::now()),
            cleaner: Cleaner::new(SLACK_BYTES),
            has_joined: false,
        })
    }

    /// Becomes one of the replicas, all of which must have the same `credentials`. `key_file` is
    /// made only for a new store. This blocks.
    pub fn join(
        settings: &EtcdSettings,
        key_file: &Path,
        credentials: &[u8],
    ) -> Result<Self, StorageError> {
        let mut etcd = Self::connect(settings, key_file, credentials)?;
        // Before the load: a change of key then either waits for this replica or is seen by it.
        let members = etcd.members.clone();
        etcd.log.0.run(async move { members.join().await })?;
        etcd.has_joined = true;
        etcd.log.0.spawn(etcd.members.clone().stay());
        Ok(etcd)
    }

    /// Fills a prefix that holds no store. The objects keep their revisions, and `head` must not be
    /// below them. If it is interrupted, no server starts there until it is repeated. This blocks.
    pub fn restore(
        settings: &EtcdSettings,
        key_file: &Path,
        head: Revision,
        objects: &[Object],
    ) -> Result<(), StorageError> {
        let occupied = || StorageError::Occupied { place: format!("etcd at {}", settings.place()) };
        if Log::open(settings)?.last()?.revision != 0 {
            return Err(occupied());
        }
        let mut etcd = Self::connect(settings, key_file, &[])?;
        match (etcd.tip.revision == 0).then(|| etcd.fill(head, objects)) {
            Some(Appended::Stored) => Ok(()),
            Some(Appended::Refused(error) | Appended::Unknown(error)) => Err(error),
            Some(Appended::Overtaken) | None => Err(occupied()),
        }
    }

    pub(crate) fn role(&self) -> watch::Sender<Role> {
        self.members.role.clone()
    }

    /// Stands for leader, and from now on calls `wake` when there is something to [`Self::listen`] to.
    pub(crate) fn begin(
        &mut self,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<(), StorageError> {
        let ((sender, rumors), me) = (mpsc::sync_channel(MOST_RUMORS), self.turns.me);
        let (client, keys) = (self.log.0.client.clone(), self.log.folder());
        let heard = move |pairs: Vec<wire::KeyValue>| {
            let others = pairs.into_iter().filter_map(Rumor::read).filter(|rumor| match rumor {
                Rumor::Part(part) => part.writer != me,
                Rumor::Claim(claim) => claim.writer != me,
            });
            // What does not fit is read later.
            if others.filter_map(|rumor| sender.try_send(rumor).ok()).count() > 0 {
                wake();
            }
        };
        self.rumors = Some(rumors);
        self.log.0.spawn(async move { client.watch(keys, heard).await });
        self.log.0.spawn(self.members.clone().compact());
        let members = self.members.clone();
        self.log.0.run(async move { members.stand().await })
    }

    /// Reads everything, and goes on from there.
    pub(crate) fn load(&mut self) -> Result<Loaded, StorageError> {
        let parts = self.log.all()?;
        let Some(last) = parts.last() else {
            return match self.rumors {
                None => Ok(Loaded::default()),
                Some(_) => Err(self.log.problem("the store has been deleted; restore a backup")),
            };
        };
        if last.revision == 0 {
            return Err(self.log.problem("a restore is under way, or has to be run again"));
        }
        self.adopt_keys(last)?;
        let (mut replay, mut unfinished) = (Replay::default(), Vec::new());
        for parts in parts.chunk_by(|_, next| !next.begins_entry).rev() {
            let contents = parts.iter().map(|part| self.log.content(part));
            let (entry, end) =
                (contents.collect::<Result<Vec<_>, _>>()?.concat(), &parts[parts.len() - 1]);
            if end.ends_entry {
                let records =
                    record::take_all(&entry).ok_or_else(|| self.log.unreadable(end.end - 1))?;
                replay.take(records, &self.keys).map_err(|problem| self.log.damaged(problem))?;
            } else if end.end == last.end {
                unfinished = entry;
            }
        }
        (self.tip, self.unfinished, self.news) = (last.without_content(), unfinished, Vec::new());
        Ok(Loaded { head: Some(Revision(last.revision)), objects: replay.objects })
    }

    pub(crate) fn offer_to_lead(&self, can_lead: bool) {
        self.members.is_candidate.store(can_lead, Relaxed);
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        if self.has_joined {
            let members = self.members.clone();
            self.log.0.run(async move { members.leave().await });
        }
    }
}
