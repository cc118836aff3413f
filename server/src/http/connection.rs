//! What the requests on one connection share, and the watch over a client that has gone quiet.

use std::net::IpAddr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use insula_apis::ApiError;
use insula_fairness::{Seat, Slot};
use insula_identity::Identity;
use parking_lot::Mutex;

use super::App;
use super::stream::Stream;

/// How often a connection is looked at within the server's patience.
pub const CHECKS: u32 = 6;
/// Longer than Go's clients keep one, so that they close it first.
const IDLE_CHECKS: u32 = 2 * CHECKS;

pub struct Connection {
    pub app: Arc<App>,
    pub peer: IpAddr,
    /// From the client's certificate, or from the host.
    pub identity: Option<Arc<Identity>>,
    /// Without a socket, it is set to none.
    slot: OnceLock<Option<Slot>>,
    streams: Mutex<Vec<Weak<Stream>>>,
    requests: AtomicU32,
    /// The checks that it may still be found idle.
    idle_checks_left: AtomicU32,
}

/// Keeps its connection from counting as idle.
pub struct Busy<'a>(&'a Connection);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.requests.fetch_sub(1, Relaxed);
    }
}

impl Connection {
    pub fn new(app: Arc<App>, peer: IpAddr, identity: Option<Identity>) -> Self {
        Self {
            app,
            peer,
            identity: identity.map(Arc::new),
            slot: OnceLock::new(),
            streams: Mutex::default(),
            requests: AtomicU32::new(0),
            idle_checks_left: AtomicU32::new(1),
        }
    }

    /// Stands in for one during a single request.
    pub fn without_socket(app: Arc<App>, peer: IpAddr, identity: Option<Arc<Identity>>) -> Self {
        Self { identity, slot: None.into(), ..Self::new(app, peer, None) }
    }

    pub fn begin_request(&self) -> Busy<'_> {
        self.requests.fetch_add(1, Relaxed);
        self.idle_checks_left.fetch_max(1, Relaxed);
        Busy(self)
    }

    /// A connection counts toward the first tenant that it is used for, and only then may idle.
    pub fn count_toward(&self, seat: &Seat) -> Result<(), ApiError> {
        if self.slot.get().is_none() {
            let _ = self.slot.set(Some(self.app.scheduler.connection(seat)?));
        }
        self.idle_checks_left.store(IDLE_CHECKS, Relaxed);
        Ok(())
    }

    pub fn supervise(&self, stream: &Arc<Stream>) {
        let mut streams = self.streams.lock();
        if streams.len() == streams.capacity() {
            streams.retain(|stream| stream.strong_count() > 0);
        }
        streams.push(Arc::downgrade(stream));
    }

    /// Drops the replies that the client has stopped reading, and completes when the connection
    /// has had nothing to do for too long. Sending a request's head slowly counts as nothing.
    pub async fn until_idle(&self) {
        loop {
            tokio::time::sleep(self.app.scheduler.limits().patience / CHECKS).await;
            let mut streams = self.streams.lock();
            streams.retain(|stream| stream.upgrade().is_some_and(|stream| stream.check()));
            let count_down = |left: u32| left.checked_sub(1);
            if streams.is_empty()
                && self.requests.load(Relaxed) == 0
                && self.idle_checks_left.fetch_update(Relaxed, Relaxed, count_down).is_err()
            {
                return;
            }
        }
    }
}
