//! The target's status: capacity, what is provisioned, and a heartbeat.

use std::time::Duration;

use anyhow::Result;
use insula_apis::json::Json;
use insula_apis::time::{self, Timestamp};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use crate::Syncer;
use crate::connect::{OWN_API, RETRY};
use crate::decide::capacity::{Amounts, provisioned, replacing};
use crate::remote::except;

/// The server waits for six of these before it takes a target for silent.
const HEARTBEAT: Duration = Duration::from_secs(10);
const REST: Duration = Duration::from_millis(200);

impl Syncer {
    pub(crate) async fn keep_reporting(
        &self,
        mut capacity: watch::Receiver<Option<Amounts>>,
        is_stale: &Notify,
    ) {
        // Until the Nodes have been listed, any report would take capacity away.
        drop(capacity.wait_for(Option::is_some).await);
        let mut counted = None;
        loop {
            let capacity = capacity.borrow().clone().unwrap_or_default();
            let wait = self.report(&capacity, &mut counted).await.unwrap_or_else(|error| {
                tracing::warn!("cannot report: {error:#}");
                RETRY
            });
            sleep(REST).await;
            timeout(wait, is_stale.notified()).await.unwrap_or_default();
        }
    }

    /// `counted` is how many Placements the last report included. Returns when the next is due.
    /// There is no heartbeat unless both sides answer.
    async fn report(&self, capacity: &Amounts, counted: &mut Option<usize>) -> Result<Duration> {
        let namespaces = format!("api/v1/namespaces?labelSelector={}", self.owner.selector());
        let namespaces = self.downstream.list(&namespaces).await?;
        let (placements, revision) =
            self.everywhere.list_with_revision(&format!("{OWN_API}/placements")).await?;
        let home = self.upstream(&self.home);
        let path = format!("{OWN_API}/synctargets/{}", self.target);
        let target = home.get(&path).await?;
        let (path, old) = (format!("{path}/status"), &target["status"]);

        let heartbeat = json!({"status": {
            "capacity": replacing(&old["capacity"], capacity),
            "lastHeartbeatTime": time::format(Timestamp::now()),
        }});
        let held = provisioned(&self.target, &placements, &namespaces);
        let number = |revision: &Value| revision.text().parse::<u64>().ok();
        let newest = placements.iter().map(|it| number(it.at("metadata.resourceVersion"))).max();
        let has_news = held != Amounts::read(&old["provisioned"])
            || newest.flatten() > number(&old["observedRevision"])
            || counted.is_some_and(|counted| counted != placements.len());
        let mut whole = heartbeat.clone();
        if has_news {
            whole.set("status.provisioned", replacing(&old["provisioned"], &held));
            whole.set("status.observedRevision", revision);
        }
        if except(&[409], home.patch(&path, &target, whole).await)?.is_some() {
            *counted = Some(placements.len());
            return Ok(HEARTBEAT);
        }
        // A Placement has been written since the list.
        home.patch(&path, &target, heartbeat).await.map(|_| Duration::ZERO)
    }
}
