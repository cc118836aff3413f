//! The loop that gives a controller its turns.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use insula_apis::Reason;

use crate::instance::{Drive, Instance};
use crate::pace::Pace;
use crate::queue::backoff;
use crate::{Controller, Next, Queue, Workspace};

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
            let (mut queue, pace, mut is_slow) = (Queue::new(), Pace::new(), false);
            loop {
                let shared = &instance.shared;
                let worker =
                    if is_slow { &shared.slow_workers } else { &shared.workers }.acquire().await;
                let turn =
                    pace.run(&mut is_slow, Box::pin(self.turn(&instance, &mut queue, &pace))).await;
                drop(worker);
                match turn {
                    Turn::WorkspaceGone => return,
                    Turn::Panicked => {
                        tokio::time::sleep(backoff(self.panics)).await;
                        continue;
                    }
                    Turn::Reconciled if !C::REST.is_zero() => tokio::time::sleep(C::REST).await,
                    Turn::Reconciled | Turn::Observed => {}
                }
                if queue.has_ready() || instance.has_events() {
                    tokio::task::yield_now().await;
                } else if !wait_for_timers(&instance, &queue).await {
                    let Some(driver) = instance.park(self) else { return };
                    self = driver;
                }
            }
        })
    }
}

/// Waits for the first timer or event. Returns false at once if no timer is set.
async fn wait_for_timers<K>(instance: &Instance, queue: &Queue<K>) -> bool
where
    K: Clone + Eq + std::hash::Hash,
{
    let retry = queue.retries.earliest().map(|time| tokio::time::sleep_until(time).boxed());
    let deadline =
        queue.deadlines.earliest().map(|time| instance.shared.environment.clock.reach(time));
    let timers: Vec<_> = retry.into_iter().chain(deadline).collect();
    if timers.is_empty() {
        return false;
    }
    tokio::select! {
        _ = futures_util::future::select_all(timers) => true,
        () = instance.arrival.notified() => true,
    }
}

impl<C: Controller> Driver<C> {
    pub fn new(factory: Factory<C>) -> Self {
        Self { factory, controller: None, panics: 0 }
    }

    async fn turn(
        &mut self,
        instance: &Arc<Instance>,
        queue: &mut Queue<C::Key>,
        pace: &Pace,
    ) -> Turn {
        let workspace = match AssertUnwindSafe(self.observe(instance, queue, pace))
            .catch_unwind()
            .await
        {
            Ok(Some(workspace)) => workspace,
            Ok(None) => return Turn::WorkspaceGone,
            Err(_) => {
                tracing::error!(controller = C::NAME, cluster = %instance.cluster, "restarting after a panic");
                (self.controller, self.panics) = (None, self.panics + 1);
                instance.clear();
                return Turn::Panicked;
            }
        };
        queue.wake_due(workspace.now());
        let keys = queue.take(KEYS_PER_TURN);
        let Some(controller) = self.controller.as_ref().filter(|_| !keys.is_empty()) else {
            return Turn::Observed;
        };
        let nexts =
            join_all(keys.iter().map(|key| reconcile(controller, key, &workspace, pace))).await;
        keys.into_iter().zip(nexts).for_each(|(key, next)| queue.schedule(key, next));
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

async fn reconcile<C: Controller>(
    controller: &C,
    key: &C::Key,
    workspace: &Workspace,
    pace: &Pace,
) -> Next {
    pace.pause_if_due().await;
    let attempt = AssertUnwindSafe(async { controller.reconcile(key, workspace).await });
    let (controller, cluster) = (C::NAME, workspace.id());
    match attempt.catch_unwind().await {
        Ok(Ok(next)) => return next,
        // Losing a race is routine: the next turn sees what happened.
        Ok(Err(error)) if error.is(Reason::Conflict) || error.is(Reason::AlreadyExists) => {}
        Ok(Err(error)) => {
            tracing::warn!(controller, %cluster, ?key, error = ?error.message, "will retry")
        }
        Err(_) => tracing::error!(controller, %cluster, ?key, "will retry after a panic"),
    }
    Next::Later
}
