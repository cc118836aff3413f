//! One request's place, and the running of its steps.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::{Duration, Instant};

use futures_util::task::AtomicWaker;
use insula_apis::ApiError;
use insula_controllers::run_blocking;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::lines::Lines;
use crate::recent::Count;
use crate::tenant::{BODY_BYTES, Flow, Load};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Request,
    Watch,
    Connection,
}

/// Counts toward one of a tenant's limits until it is dropped.
pub struct Slot {
    flow: Arc<Flow>,
    used_for: Use,
}

impl Slot {
    pub(crate) fn take(flow: Arc<Flow>, used_for: Use, most: usize) -> Result<Self, ApiError> {
        let slot = Self { flow, used_for };
        let (count, what) = slot.count();
        slot.flow.requests.fetch_add(usize::from(used_for == Use::Request), Relaxed);
        if count.fetch_add(1, Relaxed) >= most {
            return Err(slot.flow.tenant.throttle(format_args!(
                "a top-level workspace and those below it may have {most} {what} at once"
            )));
        }
        Ok(slot)
    }

    fn count(&self) -> (&AtomicUsize, &'static str) {
        let tenant = &self.flow.tenant;
        match self.used_for {
            Use::Request => (&tenant.requests, "requests"),
            Use::Watch => (&tenant.watches, "watches"),
            Use::Connection => (&tenant.connections, "connections"),
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.count().0.fetch_sub(1, Relaxed);
        self.flow.requests.fetch_sub(usize::from(self.used_for == Use::Request), Relaxed);
    }
}

/// A request's or a watch's place in its flow.
pub struct Seat {
    slot: Slot,
    lines: Arc<Lines>,
    signal: Arc<Signal>,
    turn: Option<oneshot::Receiver<()>>,
}

/// Tells a wake-up of the work from one of its connection, which is not worth a turn.
struct Signal {
    has_work: AtomicBool,
    task: AtomicWaker,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.has_work.store(true, Release);
        self.task.wake();
    }
}

impl Seat {
    pub(crate) fn new(slot: Slot, lines: Arc<Lines>) -> Self {
        let signal = Arc::new(Signal { has_work: AtomicBool::new(true), task: AtomicWaker::new() });
        Self { slot, lines, signal, turn: None }
    }

    pub(crate) fn flow(&self) -> &Arc<Flow> {
        &self.slot.flow
    }

    /// Waits until the tenant's other bodies leave room for one of this size.
    pub async fn room_for_body(
        &self,
        bytes: u32,
        patience: Duration,
    ) -> Result<OwnedSemaphorePermit, ApiError> {
        let room = self.flow().tenant.body_bytes.clone().acquire_many_owned(bytes);
        tokio::time::timeout(patience, room).await.ok().and_then(Result::ok).ok_or_else(|| {
            self.flow().tenant.throttle(format_args!(
                "a top-level workspace and those below it may be sending {BODY_BYTES} bytes at once"
            ))
        })
    }

    /// Tells the tenant's [`Traffic`](crate::Traffic) that rights, quota or admission refused it.
    pub fn note_forbidden(&self) {
        self.flow().tenant.count(Count::Forbidden, Instant::now());
    }

    /// Polls `work` to its end, each time as a [`step`](Self::step).
    pub async fn run<T>(&mut self, mut work: Pin<&mut impl Future<Output = T>>) -> T {
        std::future::poll_fn(|context| self.step(context, |context| work.as_mut().poll(context)))
            .await
    }

    /// Calls `work` once, now or when this is polled again with its turn.
    pub fn step<T>(
        &mut self,
        context: &mut Context,
        work: impl FnOnce(&mut Context) -> Poll<T>,
    ) -> Poll<T> {
        self.signal.task.register(context.waker());
        if !self.signal.has_work.load(Acquire) {
            return Poll::Pending;
        }
        let (flow, start) = (&self.slot.flow, Instant::now());
        let load = flow.tenant.load(start);
        let thread = loop {
            if load != Load::Light || self.turn.is_some() {
                let turn = self.turn.get_or_insert_with(|| self.lines.join(flow));
                let _ = ready!(Pin::new(turn).poll(context));
                self.turn = None;
            }
            match (load == Load::Heavy).then(|| self.lines.take_thread(flow)) {
                Some(None) => continue,
                thread => break thread.flatten(),
            }
        };
        self.signal.has_work.swap(false, AcqRel);
        let waker = Waker::from(self.signal.clone());
        let work = || flow.tenant.measure(start, || work(&mut Context::from_waker(&waker)));
        let outcome = if thread.is_some() { run_blocking(work) } else { work() };
        if outcome.is_ready() {
            self.signal.has_work.store(true, Release);
        }
        outcome
    }
}
