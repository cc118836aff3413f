//! A server's settings, and its start: the store, the API, the controllers and the listener.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use axum::http::Uri;
use insula_apis::codec::yaml;
use insula_apis::time::Clock;
use insula_controllers::SystemClock;
use insula_outbound::Cidr;
use insula_quota::{Capacity, QuotaGuard};
use insula_storage::backend::{self, Etcd, EtcdSettings, Memory, Sled};
use insula_storage::{Backend, HistoryLimits, Store, StoreOptions};
use insula_webhook::{ServiceResolver, Webhooks};
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

use crate::credentials::{Credentials, create_private_folder};
use crate::http::Listener;
use crate::leadership::Leadership;
use crate::metrics::Meters;
use crate::plugins::Plugins;
use crate::replica_mark::{mark_as_replica, refuse_replica};
use crate::security::{Security, default_key_file};
use crate::server::Serving;
use crate::verbs::{self, Api};
use crate::{Server, StartError, controllers};

const KUBECONFIG_FILE: &str = "admin.kubeconfig";

/// A server's settings. By default it keeps everything in memory and listens on a free port of the
/// loopback address.
#[must_use]
pub struct Builder {
    data_dir: Option<PathBuf>,
    in_memory: bool,
    etcd: Option<EtcdSettings>,
    listen: Option<SocketAddr>,
    external_url: Option<String>,
    clock: Arc<dyn Clock>,
    history: HistoryLimits,
    webhooks: Webhooks,
    pub(crate) security: Security,
    pub(crate) plugins: Plugins,
    capacity: Capacity,
    meters: Arc<Meters>,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            data_dir: None,
            in_memory: false,
            etcd: None,
            listen: Some((Ipv4Addr::LOCALHOST, 0).into()),
            external_url: None,
            clock: Arc::new(SystemClock),
            history: HistoryLimits::default(),
            webhooks: Webhooks::default(),
            security: Security::default(),
            plugins: Plugins::default(),
            capacity: Capacity::of_this_machine(),
            meters: Arc::default(),
        }
    }

    /// Keeps objects, keys and `admin.kubeconfig` in this folder.
    pub fn data_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { data_dir: Some(path.into()), ..self }
    }

    /// Keeps no objects on disk, even with a data directory.
    pub fn in_memory(self, in_memory: bool) -> Self {
        Self { in_memory, ..self }
    }

    /// Keeps objects in etcd, as one of any number of replicas. Each needs its own
    /// [`data_dir`](Self::data_dir), with a copy of the same `keys/`.
    pub fn etcd(self, settings: EtcdSettings) -> Self {
        Self { etcd: Some(settings), ..self }
    }

    /// Serves HTTPS on this address. Port 0 picks a free one.
    pub fn listen(self, address: SocketAddr) -> Self {
        Self { listen: Some(address), ..self }
    }

    /// Opens no port. The server is then reached through [`Handle::client`](crate::Handle::client) and
    /// [`Handle::service`](crate::Handle::service).
    pub fn without_listener(self) -> Self {
        Self { listen: None, ..self }
    }

    /// What URLs in objects and in the kubeconfig point at, if not the listening address.
    /// Without a listener it is where the service is mounted, and may be `http` and have a path.
    pub fn external_url(self, url: impl Into<String>) -> Self {
        Self { external_url: Some(url.into()), ..self }
    }

    /// Takes the time from this clock: for timestamps, expiry and retention.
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
    pub async fn start(mut self) -> Result<Server, StartError> {
        let (external_host, store_folder) = (self.external_host()?, self.store_folder().cloned());
        let opening = spawn_blocking(move || self.open().map(|opened| (self, opened)));
        let (settings, (store, lock, mut credentials)) =
            opening.await.expect("opening does not panic")?;

        let (address, port) = match settings.listen {
            Some(address) => {
                let refused = |error| StartError::Listen { address, error };
                let socket = Listener::bind(address).map_err(refused)?;
                let address = reachable(&socket).map_err(refused)?;
                let own =
                    ["localhost", "127.0.0.1", "::1", &address.ip().to_string()].map(From::from);
                let hosts = own.into_iter().chain(external_host).collect();
                let tls = settings.security.tls(&mut credentials, hosts, settings.clock.clone())?;
                (address, Some((socket, tls)))
            }
            None => ((Ipv4Addr::UNSPECIFIED, 0).into(), None),
        };
        let url = settings.external_url.unwrap_or_else(|| format!("https://{address}"));
        let url = url.trim_end_matches('/');

        let mut api = Api::new(
            store,
            settings.clock,
            url,
            &credentials.trust_bundle,
            credentials.tokens.clone(),
            settings.capacity,
            settings.webhooks,
        );
        (api.meters, api.store_folder) = (settings.meters, store_folder);
        api.meters.follow(&api.store);
        settings.plugins.install_in(&mut api)?;
        let api = Arc::new(api);
        let app = Arc::new(settings.security.guard(api.clone(), &credentials)?);
        api.handle.attach(&app);
        api.ensure_root().await?;
        if port.is_none() {
            // Clients meet the host's certificate, not one of ours.
            credentials.trust_bundle.clear();
        }
        let kubeconfig = yaml::print(&credentials.kubeconfig(url));
        let kubeconfig_path = settings.data_dir.map(|folder| folder.join(KUBECONFIG_FILE));
        if let Some(path) = &kubeconfig_path {
            credentials.save_kubeconfig(url, path)?;
        }
        let controlled = api.clone();
        Ok(Server {
            controllers: Leadership::follow(&api.store, move || controllers::start(&controlled)),
            listener: port.map(|(socket, tls)| Listener::serve(socket, tls, app.clone())),
            serving: Serving(app),
            api,
            address,
            kubeconfig,
            kubeconfig_path,
            _data_dir_lock: lock,
        })
    }

    fn store_folder(&self) -> Option<&PathBuf> {
        self.data_dir.as_ref().filter(|_| !self.in_memory && self.etcd.is_none())
    }

    /// The store comes first: it keeps other processes out, and refuses a newer format.
    fn open(&mut self) -> Result<(Store, Option<File>, Credentials), StartError> {
        if let Some(path) = &self.data_dir {
            create_private_folder(path)
                .map_err(|error| StartError::File { path: path.clone(), error })?;
        }
        let refusals = self.meters.quota_refusals.clone();
        let options = StoreOptions {
            clock: self.clock.clone(),
            guards: verbs::guards(QuotaGuard { capacity: self.capacity, refusals }),
            recurs: verbs::recurs,
            history: self.history,
        };
        if let Some(settings) = self.etcd.take() {
            return self.join_replicas(&settings, options);
        }
        let (backend, lock): (Box<dyn Backend>, _) = match &self.data_dir {
            Some(folder) if !self.in_memory => {
                refuse_replica(folder)?;

                (Box::new(Sled::open(folder, &self.security.key_file(folder))?), None)
            }
            folder => (Box::new(Memory), folder.as_deref().map(backend::lock).transpose()?),
        };
        let store = Store::open(backend, options)?;
        self.store_folder().into_iter().for_each(|folder| store.take_handover(folder));
        self.data_dir.iter().for_each(|folder| self.security.load_backup_keys(folder));
        let keys = self.data_dir.as_ref().map(|folder| folder.join("keys"));
        let credentials = match (&keys, self.listen) {
            (None, None) => Credentials::quick()?,
            _ => Credentials::load_or_create(keys.as_deref())?,
        };
        Ok((store, lock, credentials))
    }

    fn join_replicas(
        &mut self,
        settings: &EtcdSettings,
        options: StoreOptions,
    ) -> Result<(Store, Option<File>, Credentials), StartError> {
        let folder = self.data_dir.clone().filter(|_| !self.in_memory);
        let folder = &folder.ok_or(StartError::EtcdWithoutFolder)?;
        let (lock, keys) = (backend::lock(folder)?, folder.join("keys"));
        let had_keys = keys.symlink_metadata().is_ok();
        let credentials = Credentials::load_or_create(Some(&keys))?;
        let etcd =
            Etcd::join(settings, &self.security.key_file(folder), &Credentials::shared_in(&keys)?);
        if etcd.is_err() && !had_keys && !default_key_file(folder).exists() {
            // Nothing has used them, and they would be in the way of a copy of the right ones.
            let _ = std::fs::remove_dir_all(&keys);
        }
        let etcd = etcd?;
        mark_as_replica(folder, settings)?;
        if backend::holds_store(folder) {
            tracing::warn!(
                "the store in {} is not served; `insula backup` and `insula restore` move one to etcd",
                folder.display()
            );
        }
        self.security.load_backup_keys(folder);
        Ok((Store::replicate(etcd, options)?, Some(lock), credentials))
    }

    fn external_host(&self) -> Result<Option<String>, StartError> {
        let Some(url) = &self.external_url else { return Ok(None) };
        let is_mounted = self.listen.is_none();
        let fits = |uri: &Uri| match uri.scheme_str() {
            _ if uri.query().is_some() || url.contains('#') => false,
            Some("https") => is_mounted || uri.path() == "/",
            scheme => is_mounted && scheme == Some("http"),
        };
        match url.parse().ok().filter(fits).as_ref().and_then(Uri::host) {
            Some(host) => Ok(Some(host.trim_matches(['[', ']']).into())),
            None if is_mounted => Err(StartError::MountUrl(url.clone())),
            None => Err(StartError::ExternalUrl(url.clone())),
        }
    }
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
