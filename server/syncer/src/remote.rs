//! Requests to either side, in plain JSON.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::{Method, Request};
use insula_apis::json::Json;
use kube::core::Status;
use serde_json::{Value, json};

/// A connection that has died in silence must not hold a pass for ever.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Remote {
    pub client: kube::Client,
    /// What every path starts with.
    prefix: String,
}

/// The server's answer, if the error is one.
pub fn answer(error: &anyhow::Error) -> Option<&Status> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status),
        _ => None,
    }
}

pub fn has_code(error: &anyhow::Error, codes: &[u16]) -> bool {
    answer(error).is_some_and(|status| codes.contains(&status.code))
}

/// Takes an answer with one of these codes for `None`.
pub fn except<T>(codes: &[u16], outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if has_code(&error, codes) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub fn name(object: &Value) -> &str {
    object.at("metadata.name").text()
}

impl Remote {
    pub fn new(config: kube::Config) -> Result<Self> {
        Ok(Self { client: crate::tls::client(config)?, prefix: String::new() })
    }

    pub fn below(&self, path: &str) -> Self {
        Self { client: self.client.clone(), prefix: format!("{}/{path}", self.prefix) }
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let uri = format!("{}/{path}", self.prefix);
        let content_type = match method {
            Method::PATCH if path.starts_with("apis/") => "application/merge-patch+json",
            Method::PATCH => "application/strategic-merge-patch+json",
            _ => "application/json",
        };
        let what = format!("{method} {uri}");
        let request = Request::builder().method(method).uri(uri);
        let request = request.header("content-type", content_type);
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request = request.header("user-agent", "insula-syncer").body(body)?;
        let reply = async {
            let text = tokio::time::timeout(PATIENCE, self.client.request_text(request)).await??;
            anyhow::Ok(serde_json::from_str(&text)?)
        };
        reply.await.context(what)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, None).await
    }

    pub async fn find(&self, path: &str) -> Result<Option<Value>> {
        except(&[404], self.get(path).await)
    }

    /// All items as of now, with the list's revision. Anything less is an error.
    pub async fn list_with_revision(&self, path: &str) -> Result<(Vec<Value>, String)> {
        let mut list = self.get(path).await?;
        let revision = list.at("metadata.resourceVersion").text().to_owned();
        let is_whole = !revision.is_empty() && list.at("metadata.continue").text().is_empty();
        match list.remove_at("items") {
            Some(Value::Array(items)) if is_whole => Ok((items, revision)),
            _ => bail!("the answer to GET {}/{path} is not a whole list", self.prefix),
        }
    }

    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(self.list_with_revision(path).await?.0)
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<Value> {
        self.send(Method::POST, collection, Some(object)).await
    }

    pub async fn replace(&self, path: &str, object: &Value) -> Result<Value> {
        self.send(Method::PUT, path, Some(object)).await
    }

    /// Changes this very object, and no namesake.
    pub async fn patch(&self, path: &str, object: &Value, mut patch: Value) -> Result<Value> {
        patch.set("metadata.uid", object.at("metadata.uid").clone());
        self.send(Method::PATCH, path, Some(&patch)).await
    }

    /// Deletes this very object, and no namesake.
    pub async fn delete(&self, collection: &str, object: &Value, grace: Option<i64>) -> Result<()> {
        let preconditions = json!({"uid": object.at("metadata.uid")});
        let options = json!({"preconditions": preconditions, "gracePeriodSeconds": grace});
        let path = format!("{collection}/{}", name(object));
        except(&[404], self.send(Method::DELETE, &path, Some(&options)).await).map(drop)
    }
}
