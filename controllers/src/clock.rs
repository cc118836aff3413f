use std::pin::Pin;
use std::time::Duration;

use insula_apis::time::{Clock, SignedDuration, Timestamp};
use tokio::sync::watch;

/// The real time.
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn reach(&self, time: Timestamp) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(async move {
            // The system's time can be set back while we sleep.
            while let Ok(left) = Duration::try_from(time.duration_since(self.now())) {
                tokio::time::sleep(left).await;
            }
        })
    }
}

/// A clock that moves only when told to.
pub struct ManualClock(watch::Sender<Timestamp>);

impl ManualClock {
    /// It stands still at this time.
    pub fn starting_at(time: Timestamp) -> Self {
        Self(watch::Sender::new(time))
    }

    /// Wakes whatever was waiting for a time up to the new one.
    pub fn advance(&self, by: SignedDuration) {
        self.0.send_modify(|now| *now += by);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.0.borrow()
    }

    fn reach(&self, time: Timestamp) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(async move {
            // This cannot fail: we hold the sender.
            let _ = self.0.subscribe().wait_for(|now| *now >= time).await;
        })
    }
}
