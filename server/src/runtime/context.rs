//! A workspace as a client sees it.

use std::sync::{Arc, OnceLock};

use insula_apis::json::Json;
use insula_apis::time::{Clock, Timestamp};
use insula_apis::user::ADMIN_GROUP;
use insula_apis::{ClusterId, User};
use insula_controllers::Workspace;
use insula_storage::Cluster;
use kube::Resource;
use kube::api::{ApiResource, DynamicObject, PostParams};
use kube::core::Request;
use serde_json::Value;

use super::guest::api_of;
use crate::Handle;
use crate::verbs::{Api, path_of};

const USER: &str = "system:insula:controller";

/// What a controller can keep of a workspace beyond one turn. It is cheap to clone.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    server: Handle,
    clock: Arc<dyn Clock>,
    id: ClusterId,
    path: String,
    field_manager: String,
    /// A client has a task, so it is made only for those who write.
    client: OnceLock<kube::Client>,
}

impl Context {
    /// The context of a [`Controller`](super::Controller)'s workspace.
    pub fn of(workspace: &Workspace) -> Self {
        Self::new(api_of(workspace), workspace.id(), workspace.view(), "controller")
    }

    pub(super) fn new(api: &Api, id: ClusterId, view: &Cluster, field_manager: &str) -> Self {
        Self(Arc::new(Shared {
            server: api.handle.clone(),
            clock: api.clock.clone(),
            id,
            path: path_of(view).unwrap_or(id.as_str()).into(),
            field_manager: field_manager.into(),
            client: OnceLock::new(),
        }))
    }

    /// A client for this workspace, as the administrator `system:insula:controller`. It has no
    /// socket and no cache, so a read sees every write before it.
    pub fn client(&self) -> kube::Client {
        let Shared { server, id, client, .. } = &*self.0;
        let user = || User::authenticated(USER, [ADMIN_GROUP]);
        client.get_or_init(|| server.client_as(id.as_str(), user())).clone()
    }

    /// The workspace's path, such as `root:shop`.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// The id of its logical cluster. A later workspace with the same path has another.
    pub fn id(&self) -> ClusterId {
        self.0.id
    }

    /// The time on the server's clock.
    pub fn now(&self) -> Timestamp {
        self.0.clock.now()
    }

    /// Makes clients for other workspaces, or with fewer rights.
    pub fn server(&self) -> &Handle {
        &self.0.server
    }

    pub(super) fn requests(resource: &ApiResource, object: &Value) -> Request {
        let namespace = object.at("metadata.namespace").as_str();
        Request::new(DynamicObject::url_path(resource, namespace))
    }

    /// Creates an object, or with `Some` replaces it or one of its subresources.
    pub(super) async fn send(
        &self,
        resource: &ApiResource,
        object: &Value,
        replaced: Option<&str>,
    ) -> kube::Result<Value> {
        let options =
            PostParams { field_manager: Some(self.0.field_manager.clone()), dry_run: false };
        let (requests, body) = (Self::requests(resource, object), object.to_string().into_bytes());
        let name = object.at("metadata.name").text();
        let request = match replaced {
            None => requests.create(&options, body),
            Some("") => requests.replace(name, &options, body),
            Some(part) => requests.replace_subresource(part, name, &options, body),
        };
        self.client().request(request.map_err(kube::Error::BuildRequest)?).await
    }
}
