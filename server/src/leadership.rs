//! Runs the controllers for as long as this server leads.

use std::sync::Arc;

use insula_controllers::{Activity, Runtime};
use insula_storage::{Role, Store};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

/// Dropping it stops the controllers.
pub struct Leadership {
    /// Only a replica has one.
    follower: Option<AbortOnDropHandle<()>>,
    running: Arc<Mutex<Option<Runtime>>>,
}

impl Leadership {
    /// `start` is called for each term, and again when the store has broken off every route.
    pub fn follow(store: &Store, start: impl Fn() -> Runtime + Send + 'static) -> Self {
        let Some(mut role) = store.role() else {
            return Self { follower: None, running: Arc::new(Mutex::new(Some(start()))) };
        };
        let begin = move |Role { leads, .. }| {
            leads.then(&start).inspect(|_| tracing::info!("this replica runs the controllers"))
        };
        // Copied, so that the role is not locked while controllers start.
        let first = *role.borrow_and_update();
        let running = Arc::new(Mutex::new(begin(first)));
        let shared = running.clone();
        let follower = tokio::spawn(async move {
            while role.changed().await.is_ok() {
                let ended = shared.lock().take();
                if let Some(ended) = ended {
                    ended.stop().await;
                    tracing::info!("this replica has stopped its controllers");
                }
                let next = *role.borrow_and_update();
                let started = begin(next);
                *shared.lock() = started;
            }
        });
        Self { follower: Some(AbortOnDropHandle::new(follower)), running }
    }

    pub fn activity(&self) -> Activity {
        self.running.lock().as_ref().map(Runtime::activity).unwrap_or_default()
    }

    /// Waits until no controller is running.
    pub async fn stop(self) {
        if let Some(follower) = self.follower {
            follower.abort();
            let _cancelled = follower.await;
        }
        let running = self.running.lock().take();
        if let Some(running) = running {
            running.stop().await;
        }
    }
}
