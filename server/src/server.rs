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
use crate::{Builder, Handle, Metrics};

/// A running server. Dropping it stops it abruptly; [`Server::stop`] drains it.
///
/// It has the methods of a [`Handle`], which make clients and workspaces.
pub struct Server {
    pub(crate) listener: Option<Listener>,
    pub(crate) controllers: Leadership,
    pub(crate) api: Arc<Api>,
    pub(crate) serving: Serving,
    pub(crate) address: SocketAddr,
    pub(crate) kubeconfig: String,
    pub(crate) kubeconfig_path: Option<PathBuf>,
    pub(crate) _data_dir_lock: Option<File>,
}

/// Dropping it ends the requests and the store, even if clients still hold replies.
pub(crate) struct Serving(pub Arc<App>);

impl Drop for Serving {
    fn drop(&mut self) {
        let api = &self.0.api;
        api.store.close();
        api.dispatcher.end_all();
        api.handle.abort();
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

    /// What `/metrics` serves.
    pub fn metrics(&self) -> Metrics {
        Metrics(Arc::downgrade(&self.serving.0))
    }

    /// Makes `/readyz` fail from now on, while all else is served. A load balancer that is given
    /// time between this and [`Server::stop`] sends no request to a closed port.
    pub fn announce_stop(&self) {
        self.serving.0.under_way.close();
    }

    /// Finishes the requests under way, gives each watch a last bookmark to resume from, and
    /// releases the port and the data directory. Each of the first two gets 3 s at most.
    pub async fn stop(self) {
        self.announce_stop();
        self.listener.iter().for_each(Listener::stop_accepting);
        self.controllers.stop().await;
        let answered =
            async { tokio::join!(self.api.handle.drain(), self.serving.0.under_way.wait()) };
        if timeout(DRAIN_TIME, answered).await.is_err() {
            self.api.handle.abort();
            self.api.handle.drain().await;
        }
        // Only with no commit to follow is the last bookmark one that the next start accepts.
        let api = self.api.clone();
        spawn_blocking(move || close_store(&api)).await.expect("closing does not panic");
        self.api.dispatcher.end_all();
        if let Some(listener) = self.listener {
            listener.drain().await;
        }
    }
}

fn close_store(api: &Api) {
    api.store.close();
    if let Some(folder) = &api.store_folder
        && let Err(error) = api.store.leave_handover(&api.dispatcher, folder)
    {
        tracing::warn!(%error, "watchers that take no bookmarks will have to list again");
    }
}
