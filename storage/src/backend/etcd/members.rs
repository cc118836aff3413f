//! The replicas that are alive, and the one among them that leads.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::Duration;

use parking_lot::Mutex;
use prost::Message;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::client::Client;
use super::wire::{self, Compare, KeyValue, Lease, LeaseReply, Txn, get, put_leased};
use crate::{Role, StorageError};

const LEASE: Duration = Duration::from_secs(4);
const RENEWAL: Duration = Duration::from_millis(500);
const REPLICAS: &str = "replicas";

/// What replicas have to know of each other.
#[derive(Clone, Message)]
pub struct Card {
    /// The fingerprint of the last key in its key file.
    #[prost(fixed32, tag = "1")]
    pub newest_key: u32,
    /// A digest of what it trusts and signs with.
    #[prost(bytes = "vec", tag = "2")]
    pub credentials: Vec<u8>,
}

pub struct Membership {
    client: Arc<Client>,
    card: Card,
    lease: AtomicI64,
    /// It has loaded the store and follows the log, and so can lead.
    pub is_candidate: AtomicBool,
    has_left: AtomicBool,
    /// etcd's revision when all replicas were last seen, if they had the same newest key.
    agreed_at: Mutex<Option<i64>>,
    pub role: watch::Sender<Role>,
}

fn cards(replicas: &[KeyValue]) -> impl Iterator<Item = Card> {
    replicas.iter().map(|replica| Card::decode(&*replica.value).unwrap_or_default())
}

impl Membership {
    pub fn new(client: Arc<Client>, card: Card) -> Arc<Self> {
        let (lease, is_candidate, has_left, agreed_at, role) = Default::default();
        Arc::new(Self { client, card, lease, is_candidate, has_left, agreed_at, role })
    }

    /// Registers under a new lease, unless an earlier replica has other credentials.
    pub async fn join(&self) -> Result<(), StorageError> {
        let grant = wire::Grant { seconds: LEASE.as_secs() as i64 };
        let LeaseReply { id, .. } = self.client.call(wire::GRANT, grant).await.reply?;
        let key = self.client.key(format_args!("{REPLICAS}/{id:016x}"));
        let register = put_leased(key, self.card.encode_to_vec(), id);
        let reply = self.client.txn(Txn::of([register, get(self.client.folder(REPLICAS))])).await?;
        let [mut replicas] = reply.found();
        replicas.sort_by_key(|replica| replica.created);
        if cards(&replicas).next().is_some_and(|it| it.credentials != self.card.credentials) {
            self.revoke(id).await;
            return Err(self.client.settings.problem(
                "a running replica has another certificate authority, service account key or \
                 admin token; copy its keys/ into this one's data directory",
            ));
        }
        self.lease.store(id, Relaxed);
        Ok(())
    }

    /// Lets another replica lead at once.
    pub async fn leave(&self) {
        self.has_left.store(true, Relaxed);
        self.lead(false);
        self.revoke(self.lease.load(Relaxed)).await;
    }

    async fn revoke(&self, id: i64) {
        // If etcd is away, the lease expires.
        let _ = timeout(LEASE / 2, self.client.call::<_, ()>(wire::REVOKE, Lease { id })).await;
    }

    /// Leads from now on, if no other replica does.
    pub async fn stand(&self) -> Result<(), StorageError> {
        self.is_candidate.store(true, Relaxed);
        self.renew().await.map(|leads| self.lead(leads))
    }

    /// Holds while all replicas have this one's newest key; `None` if they do not.
    pub fn agreement(&self) -> Option<Compare> {
        Some(Compare::none_put_after(self.client.folder(REPLICAS), (*self.agreed_at.lock())?))
    }

    pub async fn stay(self: Arc<Self>) {
        let mut expiry = Instant::now() + LEASE;
        loop {
            sleep(RENEWAL).await;
            let (began, mut renewal) = (Instant::now(), pin!(self.renew()));
            // Once the lease may have run out, another replica may lead.
            let renewed = match timeout_at(expiry, &mut renewal).await {
                Ok(renewed) => renewed,
                Err(_) => {
                    self.lead(false);
                    renewal.await
                }
            };
            match renewed {
                Ok(leads) => {
                    expiry = began + LEASE;
                    self.lead(leads && Instant::now() < expiry);
                }
                Err(error) => tracing::warn!(%error, "cannot renew this replica's lease"),
            }
        }
    }

    fn lead(&self, leads: bool) {
        self.role.send_if_modified(|role| std::mem::replace(&mut role.leads, leads) != leads);
    }

    /// Returns whether this replica leads.
    async fn renew(&self) -> Result<bool, StorageError> {
        let lease = Lease { id: self.lease.load(Relaxed) };
        let kept: LeaseReply = self.client.call(wire::KEEP_ALIVE, lease).await.reply?;
        if self.has_left.load(Relaxed) {
            return Ok(false);
        }
        if kept.seconds <= 0 {
            self.lead(false);
            self.join().await?;
        }
        let (lease, key) = (self.lease.load(Relaxed), self.client.key("leader"));
        let look = Txn::of([get(key.clone()), get(self.client.folder(REPLICAS))]);
        let reply = self.client.txn(look).await?;
        let (revision, [mut leader, replicas]) = (reply.revision(), reply.found());
        let agree = cards(&replicas).all(|card| card.newest_key == self.card.newest_key);
        *self.agreed_at.lock() = agree.then_some(revision);
        if leader.is_empty() && self.is_candidate.load(Relaxed) {
            let campaign = Txn {
                conditions: vec![Compare::absent(key.clone())],
                then: vec![put_leased(key.clone(), Vec::new(), lease), get(key.clone())],
                otherwise: vec![get(key)],
            };
            [leader] = self.client.txn(campaign).await?.found();
        }
        let leads = leader.iter().any(|leader| leader.lease == lease);
        if leads && !self.is_candidate.load(Relaxed) {
            self.lead(false);
            self.revoke(lease).await;
            return Ok(false);
        }
        Ok(leads)
    }

    /// insula reads no past revision of etcd's, so only other users of it need the delay.
    pub async fn compact(self: Arc<Self>) {
        let (interval, mut previous) = (self.client.settings.compaction_interval, None);
        if interval.is_zero() {
            return;
        }
        loop {
            let reply = self.client.txn(Txn::of([get(self.client.key("leader"))])).await;
            let now = reply.ok().map(|reply| reply.revision());
            let due = std::mem::replace(&mut previous, now).filter(|_| self.role.borrow().leads);
            if let Some(revision) = due {
                let compaction =
                    self.client.call::<_, ()>(wire::COMPACT, wire::Compaction { revision });
                let error = compaction.await.reply.err().map(|error| error.to_string());
                if let Some(error) = error.filter(|it| !it.ends_with("has been compacted")) {
                    tracing::warn!(error, "cannot compact etcd's history");
                }
            }
            sleep(interval).await;
        }
    }
}
