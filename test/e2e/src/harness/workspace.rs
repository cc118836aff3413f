//! One user's client for one workspace.

use std::sync::{Arc, RwLock};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use crate::{Object, Place, Refusal, Request, Watch, eventually, workspace};

/// Its methods fail with a [`Refusal`] when the server says no. It outlives a restart.
#[derive(Clone)]
pub struct Workspace {
    client: Arc<RwLock<kube::Client>>,
    /// The path of a view, or empty.
    service: String,
    path: String,
    token: Option<String>,
    headers: Vec<(String, String)>,
}

impl Workspace {
    /// The workspace `root`, as the user of one of a kubeconfig's contexts.
    pub async fn connect(kubeconfig: &str, context: &str) -> Result<Self> {
        let file = Kubeconfig::from_yaml(kubeconfig)?;
        let options = KubeConfigOptions { context: Some(context.into()), ..Default::default() };

        let mut config = kube::Config::from_custom_kubeconfig(file, &options).await?;
        let token = json!(config.auth_info)["token"].as_str().map(String::from);
        let address = config.cluster_url.authority().context("no server")?;
        config.cluster_url = format!("https://{address}").parse()?;
        (config.auth_info.token, config.proxy_url, config.default_retry) = (None, None, false);
        let client = Arc::new(RwLock::new(config.try_into()?));
        Ok(Self { client, service: String::new(), path: "root".into(), token, headers: Vec::new() })
    }

    /// Speaks through a client that already has its workspace and its user.
    pub fn over(client: kube::Client) -> Self {
        let client = Arc::new(RwLock::new(client));
        Self {
            client,
            service: String::new(),
            path: String::new(),
            token: None,
            headers: Vec::new(),
        }
    }

    /// Points this client, and all that were made from it, at the server that `other` talks to.
    pub fn reconnect(&self, other: &Self) {
        *self.client.write().expect("nothing panics under this lock") = other.connection();
    }

    fn connection(&self) -> kube::Client {
        self.client.read().expect("nothing panics under this lock").clone()
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// The same user in another workspace: a path, an id or `*`. The empty path is the server's
    /// own URL, outside any workspace.
    pub fn at(&self, path: &str) -> Self {
        Self { path: path.into(), ..self.clone() }
    }

    /// The same user in all workspaces of the view at `/services/<address>`.
    pub fn through(&self, address: &str) -> Self {
        Self { service: format!("/services/{address}"), ..self.at("*") }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self.clone() }
    }

    pub fn anonymous(&self) -> Self {
        Self { token: None, ..self.clone() }
    }

    /// Adds a header to every request, such as `Impersonate-User`.
    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.into(), value.into()));
        client
    }

    /// Creates a workspace below this one.
    pub async fn child(&self, name: &str) -> Result<Self> {
        self.create(workspace(name)).await?;
        Ok(self.at(&format!("{}:{name}", self.path)))
    }

    pub fn request(&self, method: &str, place: impl Place) -> Request {
        let uri = match self.path.as_str() {
            "" => format!("{}/{}", self.service, place.path()),
            path => format!("{}/clusters/{path}/{}", self.service, place.path()),
        };
        let mut head = http::Request::builder().method(method).uri(uri);
        if let Some(token) = &self.token {
            head = head.header("authorization", format!("Bearer {token}"));
        }
        let head = self.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        Request { client: self.connection(), head, body: Vec::new() }
    }

    pub async fn post(&self, place: impl Place, body: Value) -> Result<Value> {
        self.request("POST", place).json(&body).value().await
    }

    pub async fn create(&self, object: Value) -> Result<Value> {
        self.post(object.collection(), object).await
    }

    /// Creates several at a time, and answers in order.
    pub async fn create_all(&self, objects: impl IntoIterator<Item = Value>) -> Result<Vec<Value>> {
        stream::iter(objects).map(|object| self.create(object)).buffered(16).try_collect().await
    }

    pub async fn get(&self, place: impl Place) -> Result<Value> {
        self.request("GET", place).value().await
    }

    /// `None` for a 404.
    pub async fn find(&self, place: impl Place) -> Result<Option<Value>> {
        match self.get(place).await {
            Err(error) if error.downcast_ref().is_some_and(|it: &Refusal| it.code == 404) => {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    pub async fn exists(&self, place: impl Place) -> Result<bool> {
        Ok(self.find(place).await?.is_some())
    }

    /// The items, each with its kind and version.
    pub async fn list(&self, place: impl Place) -> Result<Vec<Value>> {
        let list = self.get(place).await?;
        let kind = list.text("/kind").trim_end_matches("List");
        let typed = json!({"apiVersion": list["apiVersion"], "kind": kind});
        Ok(list.items("/items").iter().map(|item| typed.clone().with(item.clone())).collect())
    }

    pub async fn update(&self, object: Value) -> Result<Value> {
        self.request("PUT", &object).json(&object).value().await
    }

    /// Sends a merge patch.
    pub async fn patch(&self, place: impl Place, patch: Value) -> Result<Value> {
        let request = self.request("PATCH", place);
        request.body("application/merge-patch+json", patch.to_string()).value().await
    }

    pub async fn remove_finalizer(&self, place: impl Place, finalizer: &str) -> Result<Value> {
        eventually("the finalizer is removed", async || {
            let object = self.get(&place).await?;
            let mut left = object.items("/metadata/finalizers").to_vec();
            left.retain(|it| it != finalizer);
            let metadata = json!({"finalizers": left, "resourceVersion": object.version()});
            self.patch(&place, json!({"metadata": metadata})).await
        })
        .await
    }

    pub async fn delete(&self, place: impl Place) -> Result<Value> {
        self.request("DELETE", place).value().await
    }

    /// `policy` is `Background`, `Foreground` or `Orphan`.
    pub async fn delete_with(&self, place: impl Place, policy: &str) -> Result<Value> {
        self.request("DELETE", place).json(&json!({"propagationPolicy": policy})).value().await
    }

    /// Watches a collection. The path may have a query.
    pub async fn watch(&self, place: impl Place) -> Result<Watch> {
        let path = place.path();
        let separator = if path.contains('?') { '&' } else { '?' };
        self.request("GET", format!("{path}{separator}watch=true")).watch().await
    }

    /// Waits until the object passes a test, and returns it.
    pub async fn until(&self, place: impl Place, test: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually(&format!("{} is as expected", place.path()), async || {
            let object = self.get(&place).await?;
            ensure!(test(&object), "it is {object}");
            Ok(object)
        })
        .await
    }

    pub async fn until_gone(&self, place: impl Place) -> Result<()> {
        eventually(&format!("{} is gone", place.path()), async || match self.find(&place).await? {
            Some(object) => anyhow::bail!("it is {object}"),
            None => Ok(()),
        })
        .await
    }
}
