//! Keeps a controller whose tenant has made its work costly from holding up requests.

use std::pin::Pin;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};

/// A turn lets other tasks run after this long.
const SLICE: Duration = Duration::from_millis(2);
/// A step this long has met one event or key that takes longer than a slice.
const LONG_STEP: Duration = Duration::from_millis(20);

/// Does long work in place, after handing this thread's other tasks to another thread. A runtime
/// that has only one thread waits for it.
pub fn run_blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// When the running step of a turn began.
pub(crate) struct Pace(Mutex<Instant>);

impl Pace {
    pub fn new() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    /// Call it between pieces of work.
    pub async fn pause_if_due(&self) {
        while self.0.lock().elapsed() > SLICE {
            tokio::task::yield_now().await;
        }
    }

    /// After a long step, sets `is_slow` and gives the next ones a thread of their own.
    pub async fn run<T>(
        &self,
        is_slow: &mut bool,
        mut turn: Pin<Box<impl Future<Output = T>>>,
    ) -> T {
        std::future::poll_fn(|context| {
            let start = Instant::now();
            *self.0.lock() = start;
            let mut step = || turn.as_mut().poll(context);
            let outcome = if *is_slow { run_blocking(step) } else { step() };
            *is_slow |= start.elapsed() > LONG_STEP;
            outcome
        })
        .await
    }
}
