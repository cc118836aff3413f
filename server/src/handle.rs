//! Reaches a server from its own process, with no socket.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll};

use axum::BoxError;
use axum::body::{Body, HttpBody};
use axum::http::{Request, Uri};
use axum::response::Response;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use insula_apis::cluster::ClusterRef;
use insula_apis::user::{ADMIN_GROUP, AUTHENTICATED_GROUP};
use insula_apis::{ApiError, Reason, User};
use insula_identity::Identity;
use kube::api::PostParams;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::credentials::ADMIN;
use crate::http::{App, failure};

pub(crate) const WORKSPACES_URL: &str = "/apis/tenancy.kcp.io/v1alpha1/workspaces";

/// Makes clients for a [`Server`](crate::Server), which dereferences to one.
///
/// It is cheap to clone and does not keep the server running. Once that has stopped, watches end
/// and requests are answered with 503.
#[derive(Clone)]
pub struct Handle(Arc<Shared>);

struct Shared {
    app: OnceLock<Weak<App>>,
    runtime: tokio::runtime::Handle,
    requests: TaskTracker,
    stopped: CancellationToken,
}

/// The whole API as a tower service, to mount in an axum router.
///
/// Its requests are authenticated like those of the server's own listener, except that there are
/// no client certificates. Under a prefix, give [`external_url`](crate::Builder::external_url) the
/// same one.
#[derive(Clone)]
pub struct HttpService(Handle);

impl Handle {
    /// A client for a workspace, such as `root:shop`, as the administrator.
    ///
    /// Its requests are authorized, admitted, limited and audited like any other. A bad path shows
    /// in their errors. A client has a small task until its last clone is dropped.
    pub fn client(&self, workspace: &str) -> kube::Client {
        self.client_as(workspace, User::authenticated(ADMIN, [ADMIN_GROUP]))
    }

    /// A client that has this user's rights and no others. The user needs no credentials.
    pub fn client_as(&self, workspace: &str, mut user: User) -> kube::Client {
        user.join(AUTHENTICATED_GROUP);
        let (handle, workspace) = (self.clone(), workspace.to_owned());
        let identity = Arc::new(Identity::from(user));
        let service = tower::service_fn(move |mut request: Request<kube::client::Body>| {
            match within(&workspace, request.uri()) {
                Ok(uri) => *request.uri_mut() = uri,
                Err(error) => return refuse(&error),
            }
            handle.serve(request.map(Body::new), Some(identity.clone()))
        });
        let _inside = self.0.runtime.enter();
        kube::Client::new(service, "default")
    }

    /// Creates a workspace, such as `root:shop`, and returns the administrator's client for it.
    /// It is ready at once.
    pub async fn create_workspace(&self, path: &str) -> kube::Result<kube::Client> {
        let Some((parent, name)) = path.rsplit_once(':') else {
            let why = format!("{path:?} names no parent; did you mean \"root:{path}\"?");
            return Err(kube::Error::Service(why.into()));
        };
        let workspace = json!({
            "apiVersion": "tenancy.kcp.io/v1alpha1",
            "kind": "Workspace",
            "metadata": {"name": name},
        });
        let request = kube::core::Request::new(WORKSPACES_URL)
            .create(&PostParams::default(), workspace.to_string().into_bytes())
            .map_err(kube::Error::BuildRequest)?;
        self.client(parent).request_text(request).await?;
        Ok(self.client(path))
    }

    /// The API, for the host's own HTTP server.
    pub fn service(&self) -> HttpService {
        HttpService(self.clone())
    }

    /// For a server that is starting on the current runtime.
    pub(crate) fn new() -> Self {
        Self(Arc::new(Shared {
            app: OnceLock::new(),
            runtime: tokio::runtime::Handle::current(),
            requests: TaskTracker::new(),
            stopped: CancellationToken::new(),
        }))
    }

    pub(crate) fn attach(&self, app: &Arc<App>) {
        self.0.app.get_or_init(|| Arc::downgrade(app));
    }

    /// Refuses new requests, and waits for those under way.
    pub(crate) async fn drain(&self) {
        self.0.requests.close();
        self.0.requests.wait().await;
    }

    pub(crate) fn abort(&self) {
        self.0.stopped.cancel();
    }

    /// Runs work that ends with the server.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<Option<T>> {
        let work = self.0.stopped.clone().run_until_cancelled_owned(work);
        self.0.requests.spawn_on(work, &self.0.runtime)
    }

    /// A request is a task, so that a caller who stops polling it holds up nobody else.
    fn serve(&self, request: Request<Body>, identity: Option<Arc<Identity>>) -> Answer {
        let app = self.0.app.get().and_then(Weak::upgrade);
        let Some(app) = app.filter(|_| !self.0.requests.is_closed()) else {
            return refuse(&has_stopped());
        };
        let serving = app.serve_without_socket(request, identity, self.0.stopped.clone());
        let task = AbortOnDropHandle::new(self.spawn(serving));
        Box::pin(async move {
            Ok(match task.await {
                Ok(Some(response)) => response,
                Err(error) if error.is_panic() => failure(&ApiError::internal(error)),
                _ => failure(&has_stopped()),
            })
        })
    }
}

type Answer = BoxFuture<'static, Result<Response, Infallible>>;

fn has_stopped() -> ApiError {
    ApiError::new(Reason::ServiceUnavailable, "the server has been stopped or dropped")
}

fn refuse(error: &ApiError) -> Answer {
    Box::pin(std::future::ready(Ok(failure(error))))
}

fn within(workspace: &str, uri: &Uri) -> Result<Uri, ApiError> {
    // A path may come from the host's users, and must not bring slashes into the URL.
    ClusterRef::parse(workspace)?;
    let rest = uri.path_and_query().map_or("/", |it| it.as_str());
    format!("/clusters/{workspace}{rest}").try_into().map_err(ApiError::bad_request)
}

impl<B> tower::Service<Request<B>> for HttpService
where
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Answer {
        self.0.serve(request.map(Body::new), None)
    }
}
