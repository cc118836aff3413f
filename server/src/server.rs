//! Wires the store, the API, the controllers and the listener together.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::Uri;
use insula_apis::ApiError;
use insula_apis::codec::yaml;
use insula_apis::time::Clock;
use insula_controllers::{Activity, Runtime, SystemClock};
use insula_outbound::Cidr;
use insula_quota::Capacity;
use insula_storage::backend::{self, Memory, Sled};
use insula_storage::{Backend, Census, HistoryLimits, StorageError, Store, StoreOptions};
use insula_webhook::{ServiceResolver, Webhooks};
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

use crate::controllers;
use crate::credentials::{Credentials, create_private_folder};
use crate::http::Listener;
use crate::security::Security;
use crate::verbs::{self, Api};

const KUBECONFIG_FILE: &str = "admin.kubeconfig";

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("cannot listen on {address}: {error}")]
    Listen { address: SocketAddr, error: io::Error },
    #[error("the external URL {0:?} is not of the form https://HOST[:PORT]")]
    ExternalUrl(String),
    #[error("{path}: {error}")]
    File { path: PathBuf, error: io::Error },
    #[error("cannot make a certificate with keys/ca.key: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot set up OpenID Connect: {0}")]
    Oidc(String),
    #[error("cannot create the root workspace: {0}")]
    Root(#[from] ApiError),
}

/// A server's settings. By default it keeps everything in memory and listens on a free port of the
/// loopback address.
#[must_use]
pub struct Builder {
    data_dir: Option<PathBuf>,
    in_memory: bool,
    listen: SocketAddr,
    external_url: Option<String>,
    clock: Arc<dyn Clock>,
    history: HistoryLimits,
    webhooks: Webhooks,
    pub(crate) security: Security,
    capacity: Capacity,
}

/// A running server. Dropping it stops it abruptly; [`Server::stop`] drains it.
pub struct Server {
    listener: Listener,
    controllers: Runtime,
    api: Arc<Api>,
    address: SocketAddr,
    kubeconfig: String,
    kubeconfig_path: Option<PathBuf>,
    _data_dir_lock: Option<File>,
}

/// What a server holds and runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    pub store: Census,
    pub controllers: Activity,
    /// Readers of the store's log. All watches and informers share one.
    pub subscriptions: usize,
    /// Open watches and informers.
    pub routes: usize,
}

impl Builder {
    /// Keeps objects, keys and `admin.kubeconfig` in this folder.
    pub fn data_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { data_dir: Some(path.into()), ..self }
    }

    /// Keeps no objects on disk, even with a data directory.
    pub fn in_memory(self, in_memory: bool) -> Self {
        Self { in_memory, ..self }
    }

    pub fn listen(self, address: SocketAddr) -> Self {
        Self { listen: address, ..self }
    }

    /// What URLs in objects and in the kubeconfig point at, if not the listening address.
    pub fn external_url(self, url: impl Into<String>) -> Self {
        Self { external_url: Some(url.into()), ..self }
    }

    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// How far back watches can resume and lists can continue.
    pub fn history(self, limits: HistoryLimits) -> Self {
        Self { history: limits, ..self }
    }

    /// The most memory that stored objects may hold; each top-level workspace gets a third of it.
    /// By default, half of the memory of the machine or of the process's control group.
    pub fn max_store_bytes(self, bytes: u64) -> Self {
        Self { capacity: Capacity::new(bytes), ..self }
    }

    /// The loopback, private and link-local ranges that tenants' webhooks may reach.
    pub fn webhook_allow(mut self, ranges: impl IntoIterator<Item = Cidr>) -> Self {
        self.webhooks.reach = ranges.into_iter().collect();
        self
    }

    /// Adds a way to find webhooks that are given as a `clientConfig.service`.
    pub fn webhook_services(mut self, resolver: impl ServiceResolver + 'static) -> Self {
        self.webhooks.resolvers.push(Arc::new(resolver));
        self
    }

    /// Starts on the current tokio runtime, and returns once the server can serve.
    pub async fn start(self) -> Result<Server, StartError> {
        let external_host = self.external_url.as_deref().map(host_of).transpose()?;
        let opening = spawn_blocking(move || self.open().map(|opened| (self, opened)));
        let (settings, (store, lock, mut credentials)) =
            opening.await.expect("opening does not panic")?;

        let refused = |error| StartError::Listen { address: settings.listen, error };
        let socket = Listener::bind(settings.listen).map_err(refused)?;
        let address = reachable(&socket).map_err(refused)?;
        let url = settings.external_url.unwrap_or_else(|| format!("https://{address}"));
        let url = url.trim_end_matches('/');
        let hosts =
            ["localhost".into(), "127.0.0.1".into(), "::1".into(), address.ip().to_string()];
        let hosts = hosts.into_iter().chain(external_host).collect();
        let tls = settings.security.tls(&mut credentials, hosts, settings.clock.clone())?;

        let api = Arc::new(Api::new(
            store,
            settings.clock,
            url,
            &credentials.trust_bundle,
            credentials.tokens.clone(),
            settings.capacity,
            settings.webhooks,
        ));
        let app = settings.security.guard(api.clone(), &credentials)?;
        api.ensure_cluster(insula_apis::ClusterId::ROOT).await?;
        let kubeconfig = yaml::print(&credentials.kubeconfig(url));
        let kubeconfig_path = settings.data_dir.map(|folder| folder.join(KUBECONFIG_FILE));
        if let Some(path) = &kubeconfig_path {
            credentials.save_kubeconfig(url, path)?;
        }
        Ok(Server {
            controllers: controllers::start(&api),
            listener: Listener::serve(socket, tls, app),
            api,
            address,
            kubeconfig,
            kubeconfig_path,
            _data_dir_lock: lock,
        })
    }

    /// The store comes first: it keeps other processes out, and refuses a newer format.
    fn open(&self) -> Result<(Store, Option<File>, Credentials), StartError> {
        if let Some(path) = &self.data_dir {
            create_private_folder(path)
                .map_err(|error| StartError::File { path: path.clone(), error })?;
        }
        let (backend, lock): (Box<dyn Backend>, _) = match &self.data_dir {
            Some(folder) if !self.in_memory => {
                (Box::new(Sled::open(folder, &self.security.key_file(folder))?), None)
            }
            folder => (Box::new(Memory), folder.as_deref().map(backend::lock).transpose()?),
        };
        let options = StoreOptions {
            clock: self.clock.clone(),
            guards: verbs::guards(self.capacity),
            history: self.history,
        };
        let store = Store::open(backend, options)?;
        let keys = self.data_dir.as_ref().map(|folder| folder.join("keys"));
        Ok((store, lock, Credentials::load_or_create(keys.as_deref())?))
    }
}

fn host_of(url: &str) -> Result<String, StartError> {
    let uri = url
        .parse::<Uri>()
        .ok()
        .filter(|it| it.scheme_str() == Some("https") && it.query().is_none());
    let host = uri.as_ref().filter(|uri| uri.path() == "/").and_then(Uri::host);
    host.map(|host| host.trim_matches(['[', ']']).into())
        .ok_or_else(|| StartError::ExternalUrl(url.into()))
}

/// Where a client on this machine finds the socket.
fn reachable(socket: &TcpListener) -> io::Result<SocketAddr> {
    let mut address = socket.local_addr()?;
    match address.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(ip) if ip.is_unspecified() => {
            address.set_ip(std::net::Ipv6Addr::LOCALHOST.into())
        }
        _ => {}
    }
    Ok(address)
}

impl Server {
    pub fn builder() -> Builder {
        Builder {
            data_dir: None,
            in_memory: false,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            external_url: None,
            clock: Arc::new(SystemClock),
            history: HistoryLimits::default(),
            webhooks: Webhooks::default(),
            security: Security::default(),
            capacity: Capacity::of_this_machine(),
        }
    }

    /// The external URL. A workspace is at `/clusters/<path>` below it.
    pub fn url(&self) -> &str {
        &self.api.url
    }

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
        Statistics {
            store: self.api.store.snapshot().census(),
            controllers: self.controllers.activity(),
            subscriptions: self.api.store.subscriptions(),
            routes: self.api.dispatcher.routes(),
        }
    }

    /// Finishes the writes under way, gives each watch a last bookmark to resume from, and releases
    /// the port and the data directory.
    pub async fn stop(self) {
        self.listener.stop_accepting();
        self.controllers.stop().await;
        let store = self.api.store.clone();
        spawn_blocking(move || store.close()).await.expect("closing does not panic");
        self.api.dispatcher.end_all();
        self.listener.drain().await;
    }
}
