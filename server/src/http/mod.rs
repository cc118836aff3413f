//! HTTP. Every request takes one path: authenticate, find the workspace, authorize, then serve.

mod accept;
mod body;
mod documents;
mod drain;
mod escape;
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
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use insula_apis::cluster::ClusterRef;
use insula_apis::{ApiError, ClusterId, User};
use insula_storage::Cluster;

use self::documents::Documents;
pub use self::listener::Listener;
use self::path::{Route, Target};
use self::query::Query;
use crate::identity::{Authenticator, require_privilege};
use crate::verbs::{Api, find_cluster};

pub struct App {
    api: Arc<Api>,
    authenticator: Authenticator,
    documents: Documents,
}

/// An authorized request, without its body.
struct Exchange<'a> {
    api: &'a Arc<Api>,
    head: &'a Parts,
    query: Query<'a>,
    user: &'a User,
    /// Absent in a wildcard request.
    cluster: Option<ClusterId>,
    /// Sent with the reply, even with a refusal.
    warnings: &'a mut Vec<String>,
}

fn header_text(head: &Parts, name: HeaderName) -> Option<&str> {
    head.headers.get(name)?.to_str().ok()
}

impl App {
    pub fn new(api: Arc<Api>, authenticator: Authenticator) -> Self {
        Self { api, authenticator, documents: Documents::default() }
    }

    async fn handle(State(app): State<Arc<Self>>, request: Request) -> Response {
        let (request, mut warnings) = (drain::unread_body(request), Vec::new());
        let mut response =
            app.serve(request, &mut warnings).await.unwrap_or_else(|error| reply::failure(&error));
        reply::add_warnings(&mut response, &warnings);
        response
    }

    async fn serve(
        &self,
        request: Request,
        warnings: &mut Vec<String>,
    ) -> Result<Response, ApiError> {
        let (head, body) = request.into_parts();
        let path = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let Target { cluster, route } = Target::parse(&path);
        if let Route::Health { readiness } = route {
            return Ok(self.health(readiness));
        }
        let user = self.authenticator.authenticate(header_text(&head, header::AUTHORIZATION))?;
        refuse_impersonation(&head)?;
        let (cluster, view) = match (cluster, &route) {
            (None, Route::Version) => (None, Arc::default()),
            (cluster, _) => self.enter(cluster.unwrap_or("system:admin"), user).await?,
        };
        let query = Query::parse(head.uri.query().unwrap_or_default());
        let exchange = Exchange { api: &self.api, head: &head, query, user, cluster, warnings };
        match route {
            Route::Resource(path) => exchange.serve_resource(path, view, body).await,
            route => self.documents.serve(&exchange, route, &view).await,
        }
    }

    async fn enter(
        &self,
        reference: &str,
        user: &User,
    ) -> Result<(Option<ClusterId>, Arc<Cluster>), ApiError> {
        let ClusterRef::Path(path) = ClusterRef::parse(reference)? else {
            require_privilege(user, "all workspaces at once")?;
            return Ok((None, Arc::default()));
        };
        if path.starts_with("system:") {
            require_privilege(user, &format!("{path}, nor any URL outside /clusters/<workspace>"))?;
            if path == ClusterId::SYSTEM_ADMIN.as_str() {
                self.api.ensure_cluster(ClusterId::SYSTEM_ADMIN).await?;
            }
        }
        let state = self.api.store.snapshot();
        find_cluster(&state, path).map(|(id, view)| (Some(id), view.clone()))
    }

    fn health(&self, readiness: bool) -> Response {
        match self.api.store.failure().filter(|_| readiness) {
            None => "ok".into_response(),
            Some(_) => (StatusCode::INTERNAL_SERVER_ERROR, "the store is not taking writes")
                .into_response(),
        }
    }
}

/// Ignoring these headers would run a request with more rights than its sender meant it to have.
fn refuse_impersonation(head: &Parts) -> Result<(), ApiError> {
    if head.headers.keys().any(|name| name.as_str().starts_with("impersonate-")) {
        return Err(ApiError::new(
            insula_apis::Reason::Forbidden,
            "this server does not support impersonation",
        ));
    }
    Ok(())
}
