//! The API's verbs, shared by HTTP and the controllers.
//!
//! A write is planned by an [`Attempt`] on one snapshot. Whatever the plan relied on becomes a
//! check in its commit; if one fails, the write is planned again on a newer snapshot.

mod admission;
mod aside;
mod attempt;
mod conversion;
mod create;
mod decode;
mod delete;
mod edit;
mod filter;
mod inbox;
mod lens;
mod lifecycle;
mod list;
mod passage;
mod permit;
mod placement;
mod pod;
mod runs;
mod scale;
mod sinks;
mod transfer;
mod update;
mod watch;
mod write;

use std::path::PathBuf;
use std::sync::Arc;

use insula_apis::time::Clock;
use insula_apis::{ApiError, ClusterId, Reason, Resource, Sharing};
use insula_identity::TokenIssuer;
use insula_quota::Capacity;
use insula_storage::{Cluster, Dispatcher, Intent, Key, Scope, Snapshot, Store};
use insula_webhook::Webhooks;
use tokio::sync::Semaphore;

pub use self::attempt::{Attempt, Effect, Plan};
pub use self::create::new_uid;
pub use self::decode::{Body, Encoding, FieldValidation, normalize};
pub use self::edit::{Edit, PatchType};
pub use self::filter::Filter;
pub use self::lifecycle::{Identity, check_definition, guards, path_of, recurs};
pub use self::list::{Listing, Page, Version};
pub use self::scale::scale_kind;
pub use self::transfer::Destination;
pub use self::watch::{Start, Watch, WatchEvent};
pub use self::write::{Call, Verb, WriteOptions, Written};
use crate::Handle;
use crate::catalog::Catalog;
use crate::metrics::Meters;
use crate::plugins::Plugins;
use crate::tenancy::root_content;

pub struct Api {
    pub store: Arc<Store>,
    pub dispatcher: Arc<Dispatcher>,
    pub catalog: Catalog,
    pub clock: Arc<dyn Clock>,
    pub url: String,
    pub root_ca: Arc<str>,
    pub tokens: Arc<TokenIssuer>,
    pub capacity: Capacity,
    pub webhooks: Webhooks,
    pub plugins: Plugins,
    pub handle: Handle,
    pub meters: Arc<Meters>,
    /// The data directory, if the store is in it.
    pub store_folder: Option<PathBuf>,
    /// Line up the writers that have lost a race for one object, so that they do not all lose again.
    turnstiles: Sharing<(ClusterId, Key), tokio::sync::Mutex<()>>,
    audiences: Sharing<Scope, ()>,
    threads_aside: Arc<Semaphore>,
}

impl Api {
    pub fn new(
        store: Store,
        clock: Arc<dyn Clock>,
        url: &str,
        root_ca: &str,
        tokens: Arc<TokenIssuer>,
        capacity: Capacity,
        webhooks: Webhooks,
    ) -> Self {
        let store = Arc::new(store);
        Self {
            dispatcher: Dispatcher::subscribe(&store),
            catalog: Catalog::new(url, store.clone()),
            store,
            clock,
            url: url.into(),
            root_ca: root_ca.into(),
            tokens,
            capacity,
            webhooks,
            plugins: Plugins::default(),
            handle: Handle::new(),
            meters: Arc::default(),
            store_folder: None,
            turnstiles: Sharing::default(),
            audiences: Sharing::default(),
            threads_aside: Arc::new(Semaphore::new(aside::AT_ONCE)),
        }
    }

    /// Creates `root`, and whatever it lacks of the built-in types and the Shard.
    pub async fn ensure_root(&self) -> Result<(), ApiError> {
        self.ensure_cluster(ClusterId::ROOT).await?;
        let state = self.store.snapshot();
        let missing = root_content().filter(|(key, _)| state.get(ClusterId::ROOT, key).is_none());
        let create = async |(_, object)| {
            let plan = |attempt: &mut Attempt| {
                attempt.intend(Intent::Upkeep);
                attempt.create_value(object)
            };
            match self.write_as_server(ClusterId::ROOT, Vec::new(), plan).await {
                Err(lost) if lost.is(Reason::Conflict) || lost.is(Reason::AlreadyExists) => Ok(()),
                outcome => outcome,
            }
        };
        let creates: Vec<_> = missing.map(create).collect();
        futures_util::future::try_join_all(creates).await.map(drop)
    }

    /// Waits for every write that any replica has acknowledged.
    pub async fn catch_up(&self, means_to_write: bool) -> Result<(), ApiError> {
        if self.store.catch_up(means_to_write).await {
            return Ok(());
        }
        let error = ApiError::new(Reason::ServiceUnavailable, "this replica cannot read from etcd");
        Err(error.with_details(|details| details.retry_after_seconds = Some(1)))
    }

    /// Creates a cluster that belongs to no Workspace, unless it exists.
    pub async fn ensure_cluster(&self, id: ClusterId) -> Result<(), ApiError> {
        if self.store.snapshot().cluster(id).is_some() {
            return Ok(());
        }
        match self
            .write_as_server(id, Vec::new(), |attempt| lifecycle::found_parentless(attempt, id))
            .await
        {
            Err(lost_race) if lost_race.is(Reason::Conflict) => Ok(()),
            outcome => outcome,
        }
    }
}

/// Follows a path down from the id that it starts with.
pub fn find_cluster<'a>(
    state: &'a Snapshot,
    path: &str,
) -> Result<(ClusterId, &'a Arc<Cluster>), ApiError> {
    let open = |id: ClusterId| Some((id, state.cluster(id)?));
    let found = if path.starts_with("system:") {
        ClusterId::parse(path).and_then(open)
    } else {
        let mut names = path.split(':');
        let top = names.next().and_then(ClusterId::parse).and_then(open);
        top.and_then(|top| names.try_fold(top, |(_, parent), name| open(parent.child(name)?)))
    };
    found.ok_or_else(|| ApiError::not_found(&Resource::WORKSPACES, path))
}

fn changed_meanwhile(resource: &Resource, name: &str) -> ApiError {
    let why = "the object has been modified; please apply your changes to the latest version and try again";
    ApiError::conflict(resource, name, why)
}

pub fn no_such_resource() -> ApiError {
    ApiError::new(Reason::NotFound, "the server could not find the requested resource")
        .with_details(|_| {})
}

impl Call<'_> {
    pub fn key(&self) -> Key {
        Key::new(&self.endpoint.kind.stored_as, self.namespace, self.name)
    }

    pub fn not_found(&self) -> ApiError {
        ApiError::not_found(&self.endpoint.kind.resource, self.name)
    }
}
