//! Prometheus metrics. Events cost a few atomic additions, and all else is read during a scrape.

mod histogram;
mod page;
mod process;
mod report;
mod requests;

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use insula_quota::Refusals;
use insula_storage::Store;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::registry::Registry;

use self::histogram::Histogram;
use self::page::Page;
use self::process::Process;
use self::requests::Requests;
pub use self::requests::Verb;
use crate::http::App;

/// Where one server counts its events.
pub struct Meters {
    pub requests: Requests,
    pub watch_lag: Histogram,
    commit_time: Histogram,
    batch_size: Histogram,
    pub quota_refusals: Arc<Refusals>,
    pub collected: Arc<AtomicU64>,
    pub controllers: Arc<insula_controllers::Meters>,
}

impl Default for Meters {
    fn default() -> Self {
        Self {
            requests: Requests::default(),
            watch_lag: Histogram::of_times(),
            commit_time: Histogram::of_times(),
            batch_size: Histogram::of_counts(),
            quota_refusals: Arc::default(),
            collected: Arc::default(),
            controllers: Arc::default(),
        }
    }
}

impl Meters {
    pub fn follow(self: &Arc<Self>, store: &Store) {
        let meters = self.clone();
        store.observe_commits(move |writes, took| {
            meters.batch_size.observe(writes as u64);
            meters.commit_time.observe_time(took);
        });
    }
}

/// One server's metrics, as they are whenever they are read. Once it has stopped there are none.
///
/// As a [`Collector`] for your own registry, it leaves out those about the process.
///
/// ```
/// use insula::prometheus_client::registry::Registry;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let server = insula::Server::builder().without_listener().start().await?;
/// assert!(server.metrics().text().contains("insula_workspaces 1"));
/// Registry::default().register_collector(Box::new(server.metrics()));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Metrics(pub(crate) Weak<App>);

impl Metrics {
    /// What `/metrics` answers: Prometheus' text format. This reads a few files.
    pub fn text(&self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self.clone()));
        registry.register_collector(Box::new(Process));
        prometheus_text::encode(&mut text, &registry).expect("a String takes any write");
        text
    }
}

impl Collector for Metrics {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        self.0.upgrade().map_or(Ok(()), |app| report::write(&app, &mut Page(encoder)))
    }
}
