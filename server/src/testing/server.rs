use std::net::Ipv4Addr;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Error, TestWorkspace, install_crd_files};
use crate::{Builder, ManualClock, Server, Timestamp};

const LOOPBACK: [&str; 2] = ["127.0.0.0/8", "::1"];

/// A throwaway [`Server`], whose methods it has. It keeps everything in memory, and its webhooks
/// may reach loopback.
pub struct TestServer {
    server: Server,
    workspaces_made: AtomicU64,
}

impl TestServer {
    /// Opens no port.
    pub async fn start() -> Result<Self, Error> {
        Self::with(|builder| builder).await
    }

    /// Also serves HTTPS on a free port of loopback, for kubectl and other processes.
    pub async fn listening() -> Result<Self, Error> {
        Self::with(|builder| builder.listen((Ipv4Addr::LOCALHOST, 0).into())).await
    }

    /// Its time stands still until the clock is advanced. What is then due, such as pruning by a
    /// RetentionPolicy, follows in a moment: wait for it with [`eventually`](super::eventually).
    pub async fn with_manual_clock() -> Result<(Self, Arc<ManualClock>), Error> {
        let clock = Arc::new(ManualClock::starting_at(Timestamp::now()));
        Ok((Self::with(|builder| builder.clock(clock.clone())).await?, clock))
    }

    /// Starts with other settings.
    pub async fn with(settings: impl FnOnce(Builder) -> Builder) -> Result<Self, Error> {
        let loopback = LOOPBACK.map(|range| range.parse().expect("it is a range"));
        let builder = Server::builder().without_listener().webhook_allow(loopback);
        Ok(Self { server: settings(builder).start().await?, workspaces_made: AtomicU64::new(0) })
    }

    /// A fresh workspace below `root`.
    pub async fn workspace(&self) -> Result<TestWorkspace, Error> {
        let number = self.workspaces_made.fetch_add(1, Ordering::Relaxed) + 1;
        TestWorkspace::create(&self.server, format!("test-{number}")).await
    }

    /// A fresh workspace that serves the definitions which [`install_crd_files`] finds.
    pub async fn workspace_with_crds(
        &self,
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<TestWorkspace, Error> {
        let workspace = self.workspace().await?;
        install_crd_files(&workspace.client(), paths).await?;
        Ok(workspace)
    }

    /// Drains the server, where dropping it would cut requests short.
    pub async fn stop(self) {
        self.server.stop().await;
    }
}

impl Deref for TestServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
