//! The loop that gives a controller its turns.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, select_all};
use insula_apis::time::Clock;
use insula_apis::{ApiError, ClusterId, Reason};

use crate::detached::Detached;
use crate::instance::{Drive, Instance};
use crate::pace::Pace;
use crate::queue::backoff;
use crate::{Controller, Meter, Next, Queue, Workspace};

const EVENTS_PER_TURN: usize = 4096;
const KEYS_PER_TURN: usize = 256;

pub(crate) type Factory<C> = Arc<dyn Fn(&Workspace) -> C + Send + Sync>;

pub(crate) struct Driver<C> {
    factory: Factory<C>,
    /// Made in the first turn, and again after a panic.
    controller: Option<C>,
    panics: u32,
}

enum Turn {
    Observed,
    Reconciled,
    Panicked,
    WorkspaceGone,
}

impl<C: Controller> Drive for Driver<C> {
    fn drive(mut self: Box<Self>, instance: Arc<Instance>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let (shared, pace) = (&instance.shared, Pace::new());
            let meter = shared.environment.meters.of(C::NAME);
            let (mut queue, mut detached) = (Queue::new(meter), Detached::new());
            let (clock, mut is_slow) = (&*shared.environment.clock, shared.is_for_guests);
            loop {
                let worker =
                    if is_slow { &shared.slow_workers } else { &shared.workers }.acquire().await;
                let turn = Box::pin(self.turn(&instance, &mut queue, &mut detached, &pace));
                let turn = pace.run(&mut is_slow, turn).await;
                drop(worker);
                queue.report_depth();
                match turn {
                    Turn::WorkspaceGone => return,
                    Turn::Panicked => {
                        tokio::time::sleep(backoff(self.panics)).await;
                        continue;
                    }
                    Turn::Reconciled if !C::REST.is_zero() => tokio::time::sleep(C::REST).await,
                    Turn::Reconciled | Turn::Observed => {}
                }
                let has_room = detached.count() < KEYS_PER_TURN;
                let mut wakers = match queue.has_ready() && has_room || instance.has_events() {
                    true => vec![tokio::task::yield_now().boxed()],
                    false => timers(&queue, clock),
                };
                if detached.count() > 0 {
                    let work = Box::pin(detached.advance(&mut queue, clock));
                    wakers.insert(0, pace.run(&mut is_slow, work).boxed());
                }
                if wakers.is_empty() {
                    let Some(driver) = instance.park(self) else { return };
                    self = driver;
                } else {
                    tokio::select! {
                        biased;
                        _ = select_all(wakers) => {}
                        () = instance.arrival.notified() => tokio::task::yield_now().await,
                    }
                }
            }
        })
    }
}

/// The first retry and the first deadline, as far as there are any.
fn timers<'a, K>(queue: &Queue<K>, clock: &'a dyn Clock) -> Vec<BoxFuture<'a, ()>>
where
    K: Clone + Eq + std::hash::Hash,
{
    let retry = queue.retries.earliest().map(|time| tokio::time::sleep_until(time).boxed());
    retry.into_iter().chain(queue.deadlines.earliest().map(|time| clock.reach(time))).collect()
}

impl<C: Controller> Driver<C> {
    pub fn new(factory: Factory<C>) -> Self {
        Self { factory, controller: None, panics: 0 }
    }

    async fn turn(
        &mut self,
        instance: &Arc<Instance>,
        queue: &mut Queue<C::Key>,
        detached: &mut Detached<C::Key>,
        pace: &Pace,
    ) -> Turn {
        let observing = AssertUnwindSafe(self.observe(instance, queue, pace));
        let workspace = match observing.catch_unwind().await {
            Ok(Some(workspace)) => workspace,
            Ok(None) => return Turn::WorkspaceGone,
            Err(_) => {
                tracing::error!(controller = C::NAME, cluster = %instance.cluster, "restarting after a panic");
                (self.controller, self.panics) = (None, self.panics + 1);
                queue.meter.failures.fetch_add(1, Relaxed);
                instance.clear();
                return Turn::Panicked;
            }
        };
        queue.wake_due(workspace.now());
        queue.report_depth();
        let mut keys = queue.take(KEYS_PER_TURN - detached.count());
        let Some(controller) = self.controller.as_ref().filter(|_| !keys.is_empty()) else {
            return Turn::Observed;
        };
        let (workspace, cluster, meter) = (&workspace, workspace.id(), &queue.meter);
        keys.retain(|key| {
            if detached.defer(key) {
                return false;
            }
            let work = catch_unwind(AssertUnwindSafe(|| controller.detach(key, workspace)));
            let failed = |_| Some(async { Err(ApiError::internal("it panicked")) }.boxed());
            let Some(work) = work.unwrap_or_else(failed) else { return true };
            let (key, meter) = (key.clone(), meter.clone());
            detached
                .start(key.clone(), async move { attempt::<C>(key, cluster, &meter, work).await });
            false
        });
        let reconcile = |key| {
            attempt::<C>(key, cluster, meter, async move {
                pace.pause_if_due().await;
                controller.reconcile(key, workspace).await
            })
        };
        let (nexts, now) = (join_all(keys.iter().map(reconcile)).await, workspace.now());
        keys.into_iter().zip(nexts).for_each(|(key, next)| queue.schedule(key, next, now));
        Turn::Reconciled
    }

    async fn observe(
        &mut self,
        instance: &Arc<Instance>,
        queue: &mut Queue<C::Key>,
        pace: &Pace,
    ) -> Option<Workspace> {
        let workspace = || {
            let state = instance.shared.environment.store.snapshot();
            Workspace::new(instance.cluster, state, instance.clone())
        };
        let controller = match &mut self.controller {
            Some(controller) => controller,
            none => none.insert((self.factory)(&workspace()?)),
        };
        // The view is taken second, so that it includes every event.
        let events = instance.take_events(EVENTS_PER_TURN);
        let workspace = workspace()?;
        for event in &events {
            pace.pause_if_due().await;
            controller.observe(event, &workspace, queue);
        }
        Some(workspace)
    }
}

/// Turns a failure or a panic into a retry.
async fn attempt<C: Controller>(
    key: impl Debug,
    cluster: ClusterId,
    meter: &Meter,
    work: impl Future<Output = Result<Next, ApiError>>,
) -> Next {
    let controller = C::NAME;
    meter.reconciliations.fetch_add(1, Relaxed);
    match AssertUnwindSafe(work).catch_unwind().await {
        Ok(Ok(next)) => return next,
        // Losing a race is routine: the next turn sees what happened.
        Ok(Err(error)) if error.is(Reason::Conflict) || error.is(Reason::AlreadyExists) => {
            return Next::Later;
        }
        Ok(Err(error)) => {
            tracing::warn!(controller, %cluster, ?key, error = ?error.message, "will retry")
        }
        Err(_) => tracing::error!(controller, %cluster, ?key, "will retry after a panic"),
    }
    meter.failures.fetch_add(1, Relaxed);
    Next::Later
}
