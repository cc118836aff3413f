//! One HTTP exchange.

use std::fmt::Debug;

use anyhow::{Context, Result, bail};
use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;

use crate::{Object, Watch, in_time};

/// Made by [`crate::Workspace::request`].
#[must_use]
pub struct Request {
    pub(crate) client: kube::Client,
    pub(crate) head: http::request::Builder,
    pub(crate) body: Vec<u8>,
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// The error for any answer but a success.
#[derive(Debug, thiserror::Error)]
#[error("{code} {reason}: {message}")]
pub struct Refusal {
    pub code: u16,
    pub reason: String,
    pub message: String,
    pub details: Value,
}

pub trait Refused {
    /// Fails unless the server refused.
    fn refusal(self) -> Result<Refusal>;
}

impl<T: Debug> Refused for Result<T> {
    fn refusal(self) -> Result<Refusal> {
        match self {
            Ok(answer) => bail!("expected a refusal, got {answer:?}"),
            Err(error) => error.downcast(),
        }
    }
}

impl Request {
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { head: self.head.header(name, value), ..self }
    }

    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self.header("content-type", content_type) }
    }

    pub fn json(self, body: &Value) -> Self {
        self.body("application/json", body.to_string())
    }

    async fn open(self) -> Result<Response<Body>> {
        let request = self.head.body(Body::from(self.body))?;
        let what = format!("{} {}", request.method(), request.uri());
        in_time(&what, self.client.send(request)).await?.context(what)
    }

    /// Any answer will do.
    pub async fn send(self) -> Result<Reply> {
        Reply::read(self.open().await?).await
    }

    /// The JSON of a success, or else a [`Refusal`].
    pub async fn value(self) -> Result<Value> {
        self.send().await?.success()?.json()
    }

    /// Reads a success as a stream of events.
    pub async fn watch(self) -> Result<Watch> {
        let response = self.open().await?;
        if !response.status().is_success() {
            return Err(Reply::read(response).await?.refusal().into());
        }
        Ok(Watch::new(response.into_body()))
    }
}

impl Reply {
    async fn read(response: Response<Body>) -> Result<Self> {
        let (head, body) = response.into_parts();
        let body = in_time("the end of the body", body.collect()).await??.to_bytes().to_vec();
        Ok(Self { code: head.status.as_u16(), headers: head.headers, body })
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_slice(&self.body).with_context(|| self.text())
    }

    /// Empty if absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn success(self) -> Result<Self> {
        if (200..300).contains(&self.code) { Ok(self) } else { Err(self.refusal().into()) }
    }

    fn refusal(&self) -> Refusal {
        let status = self.json().unwrap_or_else(|_| serde_json::json!({"message": self.text()}));
        Refusal {
            code: self.code,
            reason: status.text("/reason").into(),
            message: status.text("/message").into(),
            details: status["details"].clone(),
        }
    }
}
