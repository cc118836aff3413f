//! HTTP. Every request takes one path: authenticate, find the workspace, authorize, then serve.

mod accept;
mod body;
mod documents;
mod drain;
mod entrance;
mod escape;
mod intent;
mod list;
mod listener;
mod path;
mod query;
mod render;
mod reply;
mod resources;
mod watch;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use insula_admission::Notes;
use insula_apis::{ApiError, ClusterId, User};
use insula_identity::{Authenticator, Identity};
use insula_storage::{Cluster, Snapshot};

use self::documents::Documents;
use self::entrance::Pass;
use self::intent::Intent;
pub use self::listener::Listener;
use self::path::{Route, Target};
use self::query::Query;
use crate::verbs::Api;

pub struct App {
    api: Arc<Api>,
    authenticator: Authenticator,
    documents: Documents,
}

/// What the requests on one connection share.
struct Connection {
    app: Arc<App>,
    /// From the client's certificate.
    identity: Option<Arc<Identity>>,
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
    /// Sent with the reply, even with a refusal.
    notes: &'a mut Notes,
}

fn header_text(head: &Parts, name: HeaderName) -> Option<&str> {
    head.headers.get(name)?.to_str().ok()
}

impl App {
    pub fn new(api: Arc<Api>, authenticator: Authenticator) -> Self {
        Self { api, authenticator, documents: Documents::default() }
    }

    async fn handle(State(connection): State<Arc<Connection>>, request: Request) -> Response {
        let mut notes = Notes::default();
        let served =
            connection.app.serve(&connection, drain::unread_body(request), &mut notes).await;
        let mut response = served.unwrap_or_else(|error| reply::failure(&error));
        reply::add_warnings(&mut response, &notes.warnings);
        response
    }

    async fn serve(
        &self,
        connection: &Connection,
        request: Request,
        notes: &mut Notes,
    ) -> Result<Response, ApiError> {
        let (head, body) = request.into_parts();
        let path = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let target = Target::parse(&path);
        if let Route::Health { readiness } = target.route {
            return Ok(self.health(readiness));
        }
        let query = Query::parse(head.uri.query().unwrap_or_default());
        let intent = Intent::of(&head.method, &target, &query);
        let (state, action) = (self.api.store.snapshot(), intent.action());
        let identity = self.authenticate(connection, &head, &state).await?;
        let pass = Pass::obtain(identity, &head, &target, &action, &state)?;
        pass.authorize(&action, &state, |_| {})?;
        let view = self.view(pass.cluster, state).await?;
        let exchange = Exchange {
            api: &self.api,
            authenticator: &self.authenticator,
            head: &head,
            query,
            user: pass.user(),
            cluster: pass.cluster,
            notes,
        };
        match target.route {
            Route::Resource(path) => exchange.serve_resource(path, view, body).await,
            route => self.documents.serve(&exchange, route, &view).await,
        }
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

    fn health(&self, readiness: bool) -> Response {
        match self.api.store.failure().filter(|_| readiness) {
            None => "ok".into_response(),
            Some(_) => (StatusCode::INTERNAL_SERVER_ERROR, "the store is not taking writes")
                .into_response(),
        }
    }
}
