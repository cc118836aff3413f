//! A running server, and its end.

use std::fs::File;
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use insula_controllers::Activity;
use insula_storage::Census;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::http::{App, DRAIN_TIME, Listener};
use crate::leadership::Leadership;
use crate::verbs::Api;
use crate::{Builder, Handle};

/// A running server. Dropping it stops it abruptly; [`Server::stop`] drains it.
///
/// It has the methods of a [`Handle`], which make clients and workspaces.
pub struct Server {
    pub(crate) listener: Option<Listener>,
    pub(crate) controllers: Leadership,
    pub(crate) api: Arc<Api>,
    pub(crate) _serving: Serving,
    pub(crate) address: SocketAddr,
    pub(crate) kubeconfig: String,
    pub(crate) kubeconfig_path: Option<PathBuf>,
    pub(crate) _data_dir_lock: Option<File>,
}

/// Dropping it ends the requests and the store, even if clients still hold replies.
pub(crate) struct Serving {
    pub api: Arc<Api>,
    pub _app: Arc<App>,
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.api.store.close();
        self.api.dispatcher.end_all();
        self.api.handle.abort();
    }
}

impl Deref for Server {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.api.handle
    }
}

/// What a server holds and runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The workspaces and objects.
    pub store: Census,
    /// Their controllers.
    pub controllers: Activity,
    /// Readers of the store's log. All watches and informers share one.
    pub subscriptions: usize,
    /// Open watches and informers.
    pub routes: usize,
}

impl Server {
    /// The default settings.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// The external URL. A workspace is at `/clusters/<path>` below it.
    pub fn url(&self) -> &str {
        &self.api.url
    }

    /// For the parts of a program that make clients, but do not own the server.
    pub fn handle(&self) -> Handle {
        self.api.handle.clone()
    }

    /// Where it listens. Without a listener, `0.0.0.0:0`.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The administrator's kubeconfig, as YAML. Its current context is the workspace `root`.
    pub fn kubeconfig(&self) -> &str {
        &self.kubeconfig
    }

    /// Where the kubeconfig is saved, if the server has a data directory.
    pub fn kubeconfig_path(&self) -> Option<&Path> {
        self.kubeconfig_path.as_deref()
    }

    /// Takes time in proportion to the number of workspaces.
    pub fn statistics(&self) -> Statistics {
        let state = self.api.store.snapshot();
        let mut store = state.census();
        // It is no workspace.
        store.clusters -=
            usize::from(state.cluster(insula_apis::ClusterId::SYSTEM_SCHEMAS).is_some());
        Statistics {
            store,
            controllers: self.controllers.activity(),
            subscriptions: self.api.store.subscriptions(),
            routes: self.api.dispatcher.routes(),
        }
    }

    /// Finishes the writes under way, gives each watch a last bookmark to resume from, and releases
    /// the port and the data directory.
    pub async fn stop(self) {
        self.listener.iter().for_each(Listener::stop_accepting);
        self.controllers.stop().await;
        if timeout(DRAIN_TIME, self.api.handle.drain()).await.is_err() {
            self.api.handle.abort();
            self.api.handle.drain().await;
        }
        let store = self.api.store.clone();
        spawn_blocking(move || store.close()).await.expect("closing does not panic");
        self.api.dispatcher.end_all();
        if let Some(listener) = self.listener {
            listener.drain().await;
        }
    }
}
