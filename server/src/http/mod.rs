//! HTTP. Every request takes one path: authenticate, enter the workspace, wait its turn,
//! authorize, then serve.

mod accept;
mod audit;
mod backup;
mod body;
mod connection;
mod console;
mod documents;
mod drain;
mod entrance;
mod escape;
mod health;
mod intent;
mod lease;
mod list;
mod listener;
mod local;
mod metrics;
mod path;
mod pieces;
mod query;
mod render;
mod reply;
mod resources;
mod stream;
mod tenants;
mod transfer;
mod watch;
mod write;

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, Method, StatusCode, header};
use axum::response::Response;
use insula_access::{Action, Rights};
use insula_admission::Notes;
use insula_apis::{ApiError, ClusterId, User};
use insula_fairness::{Scheduler, Seat, TenantLimits};
use insula_identity::Authenticator;
use insula_storage::backend::KeyRing;
use insula_storage::{Cluster, Snapshot};
use tokio_util::task::TaskTracker;

pub use self::audit::AuditLog;
use self::audit::Record;
use self::connection::Connection;
use self::documents::Documents;
use self::entrance::Pass;
use self::intent::Intent;
use self::lease::Lease;
pub use self::listener::{DRAIN_TIME, Listener};
use self::path::{Route, Target};
use self::query::Query;
pub use self::reply::failure;
use self::stream::Stream;
use crate::metrics::Verb;
use crate::verbs::{Api, no_such_resource};
use crate::views::Passage;

pub struct App {
    pub api: Arc<Api>,
    pub scheduler: Scheduler,
    /// The requests whose replies have not begun. It is closed once the server means to stop.
    pub under_way: TaskTracker,
    authenticator: Authenticator,
    audit: Option<Arc<AuditLog>>,
    documents: Documents,
    backup_keys: Option<Arc<KeyRing>>,
}

/// An authorized request, without its body.
struct Exchange<'a> {
    api: &'a Arc<Api>,
    authenticator: &'a Authenticator,
    head: &'a Parts,
    query: Query<'a>,
    user: &'a User,
    /// Absent in a wildcard request.
    cluster: Option<ClusterId>,
    /// Of a request under `/services/`.
    passage: Option<&'a Passage<'a>>,
    /// How long its body may take to arrive.
    patience: Duration,
    /// Sent with the reply, even with a refusal.
    notes: &'a mut Notes,
}

impl Exchange<'_> {
    /// For a GET in `root` that tells of every workspace. Returns the state to tell of.
    fn require_operator(&self, path: &str, why: &str) -> Result<Arc<Snapshot>, ApiError> {
        if self.cluster != Some(ClusterId::ROOT) {
            return Err(no_such_resource());
        }
        if self.head.method != Method::GET {
            return Err(resources::method_not_allowed(""));
        }
        let state = self.api.store.snapshot();
        // Asked outside `root`, where neither its bindings nor an impersonation count.
        if !Rights::of(self.user, &state, ClusterId::SYSTEM_ADMIN).is_operator() {
            return Err(Action::on_url("get", path).refusal(self.user, why));
        }
        Ok(state)
    }
}

fn header_text(head: &Parts, name: HeaderName) -> Option<&str> {
    head.headers.get(name)?.to_str().ok()
}

/// What is gathered about a request on its way, whether or not it succeeds.
#[derive(Default)]
struct Trail {
    /// Absent in a health check, which is not counted.
    verb: Option<Verb>,
    notes: Notes,
    record: Option<Box<Record>>,
    /// For a reply that is made as it is sent.
    stream: Option<(Seat, Option<Lease>)>,
}

impl Trail {
    fn audit(&mut self, note: impl FnOnce(&mut Record)) {
        if let Some(record) = &mut self.record {
            note(record);
        }
    }
}

impl App {
    pub fn new(
        api: Arc<Api>,
        authenticator: Authenticator,
        limits: TenantLimits,
        audit: Option<AuditLog>,
        backup_keys: Option<Arc<KeyRing>>,
    ) -> Self {
        let (scheduler, audit) = (Scheduler::start(limits), audit.map(Arc::new));
        let (under_way, documents) = (TaskTracker::new(), Documents::default());
        Self { api, scheduler, under_way, authenticator, audit, documents, backup_keys }
    }

    fn is_stopping(&self) -> bool {
        self.under_way.is_closed()
    }

    async fn handle(State(connection): State<Arc<Connection>>, request: Request) -> Response {
        let (app, began, mut trail) = (&connection.app, Instant::now(), Trail::default());
        let _busy = (connection.begin_request(), app.under_way.token());
        let served = app.serve(&connection, drain::unread_body(request), &mut trail).await;
        let mut response = served.unwrap_or_else(|error| {
            trail.audit(|record| record.refused(&error));
            reply::failure(&error)
        });
        if response.status() == StatusCode::SERVICE_UNAVAILABLE && app.is_stopping() {
            // With this, client-go tries again by itself, and reaches whoever serves next.
            response.headers_mut().insert(header::RETRY_AFTER, 1.into());
        }
        if let Some(verb) = trail.verb {
            app.api.meters.requests.record(verb, response.status().as_str(), began.elapsed());
        }
        reply::add_warnings(&mut response, &trail.notes.warnings);
        if let Some(record) = &mut trail.record {
            record.admitted(trail.notes.annotations);
            record.answered(&mut response);
        }
        let Some((seat, lease)) = trail.stream else { return response };
        response.map(|body| {
            let stream = Stream::new(body, seat, lease, trail.record);
            connection.supervise(&stream);
            stream.into_body()
        })
    }

    async fn serve(
        self: &Arc<Self>,
        connection: &Connection,
        request: Request,
        trail: &mut Trail,
    ) -> Result<Response, ApiError> {
        let (head, body) = request.into_parts();
        let path = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let mut target = Target::parse(&path);
        if let Some(file) = console::serve(&head.method, &path) {
            return file;
        }
        let query = Query::parse(head.uri.query().unwrap_or_default());
        let names_workspace = target.cluster.is_some();
        match target.route {
            Route::Health { probe, check } => return Ok(self.health(probe, check, &query)),
            Route::Metrics => _ = target.cluster.get_or_insert("root"),
            _ => {}
        }
        let intent = Intent::of(&head.method, &target, &query);
        trail.verb = Some(Verb::named(&intent.verb));
        trail.record = self
            .audit
            .as_ref()
            .map(|log| log.begin(&head, connection.peer, target.cluster, &intent));

        // Metrics are needed most when etcd is away.
        if !matches!(target.route, Route::Metrics) {
            self.api.catch_up(!head.method.is_safe()).await?;
        }
        let (state, action, is_watch) =
            (self.api.store.snapshot(), intent.action(), intent.verb == "watch");
        let identity = self.authenticate(connection, &head, &state).await?;
        trail.audit(|record| record.authenticated(&identity.user));
        if self.api.plugins.root_by_default && identity.user.home().is_none() {
            target.cluster.get_or_insert("root");
        }
        let pass = Pass::obtain(identity, &head, &target, &action, &state)?;
        trail.audit(|record| record.entered(&pass, &state));
        let (user, tenant) = (&pass.identity.user.name, || pass.tenant(&state));
        let mut seat = self.scheduler.seat(pass.authority, user, tenant, is_watch)?;
        connection.count_toward(&seat)?;
        // A request that waits must not keep an old state of the store alive.
        drop(state);

        let patience = self.scheduler.limits().patience;
        let _room = match body::room_needed(&body) {
            Some(bytes) => Some(seat.room_for_body(bytes, patience).await?),
            None => None,
        };
        let mut rests_on = Vec::new();
        let response = {
            let serving = pin!(async {
                let state = self.api.store.snapshot();
                let passage = pass.authorize(&action, &self.api.catalog, &state, |grant| {
                    trail.audit(|it| it.authorized(grant.to_string()))
                })?;
                let passage = passage.as_deref();
                rests_on = lease::supports(passage);
                let view = self.view(pass.cluster, state).await?;
                let exchange = Exchange {
                    api: &self.api,
                    authenticator: &self.authenticator,
                    head: &head,
                    query,
                    user: passage.and_then(|it| it.permit.acts_as.as_ref()).unwrap_or(pass.user()),
                    cluster: pass.cluster,
                    passage,
                    patience,
                    notes: &mut trail.notes,
                };
                match target.route {
                    Route::Resource(path) => exchange.serve_resource(path, view, body).await,
                    Route::Backup => self.serve_backup(&exchange),
                    Route::Metrics => self.serve_metrics(&head.method, names_workspace).await,
                    Route::Tenants => self.serve_tenants(&exchange).await,
                    route => self.documents.serve(&exchange, route, &view).await,
                }
            });
            seat.run(serving).await
        };
        if response.as_ref().map_or_else(ApiError::code, |it| it.status().as_u16()) == 403 {
            seat.note_forbidden();
        }
        let response = response?;
        if response.body().size_hint().exact().is_none() {
            let lease = is_watch.then(|| Lease::new(&self.api, &pass, &intent, rests_on));
            trail.stream = Some((seat, lease));
        }
        Ok(response)
    }

    /// `system:admin` is made when it is first entered.
    async fn view(
        &self,
        cluster: Option<ClusterId>,
        mut state: Arc<Snapshot>,
    ) -> Result<Arc<Cluster>, ApiError> {
        if cluster == Some(ClusterId::SYSTEM_ADMIN) {
            self.api.ensure_cluster(ClusterId::SYSTEM_ADMIN).await?;
            state = self.api.store.snapshot();
        }
        Ok(cluster.and_then(|id| state.cluster(id).cloned()).unwrap_or_default())
    }
}
