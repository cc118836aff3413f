//! The library's test server, reached over HTTPS.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use insula::{Builder, EtcdSettings, Server, Statistics, testing};
use tempfile::TempDir;

use crate::{Workspace, eventually};

type Settings = Box<dyn Fn(Builder) -> Builder + Send + Sync>;

fn chosen_store() -> Option<String> {
    std::env::var("INSULA_TEST_STORE").ok().filter(|store| store != "memory")
}

fn stored_in(folder: &Path, builder: Builder) -> Builder {
    let Some(urls) = chosen_store().filter(|store| store != "sled") else {
        return builder.data_dir(folder);
    };
    let mut etcd = EtcdSettings::new(urls.split(','));
    etcd.prefix = folder.display().to_string();
    builder.data_dir(folder).etcd(etcd)
}

/// Stops when dropped.
pub struct TestServer {
    server: testing::TestServer,
    settings: Settings,
    admin: Workspace,
    shard_admin: Workspace,
    data_dir: Option<TempDir>,
}

impl TestServer {
    /// Keeps everything in memory, unless `INSULA_TEST_STORE` is `sled` or the URL of an etcd.
    pub async fn start() -> Result<Self> {
        Self::with(|builder| builder).await
    }

    pub async fn with(
        settings: impl Fn(Builder) -> Builder + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::open(Box::new(settings), chosen_store().map(|_| TempDir::new()).transpose()?).await
    }

    /// Has a data directory, and so can [`restart`](Self::restart).
    pub async fn on_disk() -> Result<Self> {
        Self::on_disk_with(|builder| builder).await
    }

    pub async fn on_disk_with(
        settings: impl Fn(Builder) -> Builder + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::open(Box::new(settings), Some(TempDir::new()?)).await
    }

    async fn open(settings: Settings, data_dir: Option<TempDir>) -> Result<Self> {
        let server = testing::TestServer::with(|builder| {
            // As in production, webhooks reach only what a story allows.
            let builder = builder.listen((Ipv4Addr::LOCALHOST, 0).into()).webhook_allow([]);
            settings(match &data_dir {
                Some(folder) => stored_in(folder.path(), builder),
                None => builder,
            })
        });
        let server = server.await?;
        let admin = Workspace::connect(server.kubeconfig(), "root").await?;
        let shard_admin = Workspace::connect(server.kubeconfig(), "shard-base").await?;
        Ok(Self { server, settings, admin, shard_admin, data_dir })
    }

    /// Drains the server and starts it again, on another port. Its clients follow it.
    pub async fn restart(self) -> Result<Self> {
        let Self { server, settings, admin, shard_admin, data_dir } = self;
        let data_dir = data_dir.context("only a server on disk can restart")?;
        server.stop().await;
        let next = Self::open(settings, Some(data_dir)).await?;
        admin.reconnect(&next.admin);
        shard_admin.reconnect(&next.shard_admin);
        Ok(Self { admin, shard_admin, ..next })
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    pub fn data_dir(&self) -> Option<&Path> {
        self.data_dir.as_ref().map(TempDir::path)
    }

    /// The workspace `root`, as the administrator.
    pub fn root(&self) -> Workspace {
        self.admin.clone()
    }

    /// Every workspace at once, as the one user who may read across them.
    pub fn wildcard(&self) -> Workspace {
        self.shard_admin.at("*")
    }

    /// Creates a workspace below `root`.
    pub async fn workspace(&self, name: &str) -> Result<Workspace> {
        self.admin.child(name).await
    }

    /// Waits until no controller has work or a timer left, so that a story can assert that
    /// something did not happen. An Event has a timer until it expires.
    pub async fn settled(&self) -> Result<Statistics> {
        eventually("the controllers are idle", async || {
            let statistics = self.server.statistics();
            let has_all = statistics.controllers.workspaces == statistics.store.clusters;
            ensure!(has_all && statistics.controllers.busy == 0, "{statistics:?}");
            // The store was counted before the controllers were seen to be idle.
            Ok(self.server.statistics())
        })
        .await
    }
}
