//! Runs the pods that are placed on a SyncTarget on a real cluster.
//!
//! *Upstream* is insula, through the target's view. *Downstream* is the real cluster. Watches of
//! both only say which namespace to look at. A pass then reads both sides afresh and ends at the
//! first read that fails, so nothing is ever decided on a stale or partial picture.

mod connect;
mod decide {
    //! What to do, without I/O.

    pub mod capacity;
    pub mod config;
    pub mod marks;
    pub mod pod;
    pub mod status;
    pub mod step;
    #[cfg(test)]
    mod tests;
}
mod pass;
mod remote;
mod report;
mod tls;
mod triggers;
mod workers;

use tokio::sync::{Notify, mpsc, watch};

pub use self::connect::Syncer;

impl Syncer {
    /// Syncs until it is dropped, which is safe at any moment. It retries whatever fails.
    pub async fn run(self) {
        let (stale, stale_namespaces) = mpsc::unbounded_channel();
        let (capacity, latest_capacity) = watch::channel(None);
        let report_is_stale = Notify::new();
        tokio::join!(
            self.follow_copies_and_originals(&stale, &report_is_stale),
            self.follow_nodes(&capacity, &report_is_stale),
            self.keep_reporting(latest_capacity, &report_is_stale),
            workers::work_through(stale_namespaces, |origin| self.pass(origin)),
        );
    }
}
