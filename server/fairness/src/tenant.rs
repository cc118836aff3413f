//! What is known about a tenant's load.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use insula_apis::{ApiError, Reason};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::Semaphore;

use crate::recent::{Count, Recent};

/// A tenant waits its turn if one step of all its requests would take longer than this.
const CROWDED: Duration = Duration::from_millis(8);
/// A watch is no request, so its steps count only if they are at least this long on average.
const SLOW: Duration = Duration::from_micros(500);
/// Steps this long on average are worth a thread.
const LONG: Duration = Duration::from_millis(2);
/// Cheap steps in between must not hide one that takes the processor this long.
const VERY_LONG: Duration = Duration::from_millis(25);
const SUSPICION: Duration = Duration::from_secs(5);
pub const BODY_BYTES: usize = 64 << 20;

pub struct Tenant {
    pub requests: AtomicUsize,
    pub watches: AtomicUsize,
    pub connections: AtomicUsize,
    pub body_bytes: Arc<Semaphore>,
    /// Steps that are running on threads of their own.
    pub threads: AtomicUsize,
    /// A moving average, in nanoseconds.
    step: AtomicU64,
    born: Instant,
    /// These are in nanoseconds after `born`.
    suspect_until: AtomicU64,
    heavy_until: AtomicU64,
    recent: Recent,
}

/// What a tenant has open now, and what it did in about the last minute.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub watches: usize,
    pub connections: usize,
    pub requests: u64,
    /// How long the steps of its requests and watches took.
    pub busy: Duration,
    /// Requests that one of the [`TenantLimits`](crate::TenantLimits) refused.
    pub throttled: u64,
    /// See [`Seat::note_forbidden`](crate::Seat::note_forbidden).
    pub forbidden: u64,
}

/// One user's requests in one workspace.
pub struct Flow {
    pub tenant: Arc<Tenant>,
    pub requests: AtomicUsize,
    pub threads: AtomicUsize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    Light,
    Crowded,
    Heavy,
}

impl Tenant {
    pub fn new() -> Self {
        Self {
            requests: AtomicUsize::new(0),
            watches: AtomicUsize::new(0),
            connections: AtomicUsize::new(0),
            body_bytes: Arc::new(Semaphore::new(BODY_BYTES)),
            threads: AtomicUsize::new(0),
            step: AtomicU64::new(0),
            born: Instant::now(),
            suspect_until: AtomicU64::new(0),
            heavy_until: AtomicU64::new(0),
            recent: Recent::default(),
        }
    }

    pub fn count(&self, count: Count, now: Instant) {
        self.recent.add(count, 1, now - self.born);
    }

    pub fn traffic(&self, now: Instant) -> Traffic {
        let read = |count| self.recent.read(count, now - self.born);
        Traffic {
            watches: self.watches.load(Relaxed),
            connections: self.connections.load(Relaxed),
            requests: read(Count::Requests),
            busy: self.busy(now),
            throttled: read(Count::Throttled),
            forbidden: read(Count::Forbidden),
        }
    }

    pub fn busy(&self, now: Instant) -> Duration {
        Duration::from_nanos(self.recent.read(Count::BusyNanos, now - self.born))
    }

    /// The refusal of a request that may be tried again.
    pub fn throttle(&self, why: impl std::fmt::Display) -> ApiError {
        self.count(Count::Throttled, Instant::now());
        let message = format_args!("Too many requests, please try again later: {why}");
        ApiError::new(Reason::TooManyRequests, message)
            .with_details(|details| details.retry_after_seconds = Some(1))
    }

    /// How long its steps have lately taken, on average.
    pub fn step(&self) -> Duration {
        Duration::from_nanos(self.step.load(Relaxed))
    }

    pub fn load(&self, now: Instant) -> Load {
        let step = self.step();
        if step > LONG || self.is_before(&self.heavy_until, now) {
            Load::Heavy
        } else if step > SLOW || step * self.requests.load(Relaxed) as u32 > CROWDED {
            Load::Crowded
        } else {
            Load::Light
        }
    }

    fn is_before(&self, until: &AtomicU64, now: Instant) -> bool {
        now < self.born + Duration::from_nanos(until.load(Relaxed))
    }

    /// A very long step may only have been preempted, so it is the following ones that are judged,
    /// by the processor's time. That clock costs too much to read for every step.
    pub fn measure<T>(&self, start: Instant, step: impl FnOnce() -> T) -> T {
        let used_before = self.is_before(&self.suspect_until, start).then(processor_time);
        let (outcome, took) = (step(), start.elapsed());
        if took > VERY_LONG {
            let until = (start + took + SUSPICION - self.born).as_nanos() as u64;
            self.suspect_until.store(until, Relaxed);
            if used_before.is_some_and(|before| processor_time() - before > VERY_LONG) {
                self.heavy_until.store(until, Relaxed);
            }
        }
        self.record(took);
        self.recent.add(Count::BusyNanos, took.as_nanos() as u64, start - self.born);
        outcome
    }

    /// Two steps that end together may lose one of their samples, which an average can spare.
    pub fn record(&self, took: Duration) {
        // The system preempts a thread for milliseconds, so one sample can at most triple the average.
        let step = self.step();
        let sample = took.min(32 * step.max(Duration::from_micros(10)));
        self.step.store(((15 * step + sample) / 16).as_nanos() as u64, Relaxed);
    }
}

/// Of this thread.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
