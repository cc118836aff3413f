//! How a command talks to the server.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use axum::http::{Request, request};
use futures_util::AsyncBufRead;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::failure::{after_refusal, after_silence, with_advice};
use crate::kubeconfig::{Position, Settings};

pub const REQUESTS_AT_ONCE: usize = 16;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The kubeconfig to use [default: $KUBECONFIG, or else ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

pub struct Client {
    pub settings: Settings,
    pub here: Position,
    connection: kube::Client,
    requests: Semaphore,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Refusal {
    reason: String,
    message: String,
}

pub fn is_refusal(error: &anyhow::Error) -> bool {
    error.is::<Refusal>()
}

pub fn has_reason(error: &anyhow::Error, reason: &str) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.reason == reason)
}

impl Client {
    pub async fn connect(options: &Options) -> anyhow::Result<Self> {
        let settings = Settings::load(options.kubeconfig.as_deref())?;
        let (here, connection) = (settings.current()?, settings.client().await?);
        Ok(Self { settings, here, connection, requests: Semaphore::new(REQUESTS_AT_ONCE) })
    }

    /// Gets a path in a workspace, or posts `body` there.
    pub async fn call(
        &self,
        workspace: &str,
        path: &str,
        body: Option<Value>,
    ) -> anyhow::Result<Value> {
        let request = Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(format!("/clusters/{workspace}/{path}"));
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        serde_json::from_str(&self.send(request, body).await?).map_err(|_| {
            let server = self.here.server();
            anyhow!("{server} does not answer in JSON; check that the kubeconfig points at insula")
        })
    }

    pub async fn send(&self, request: request::Builder, body: Vec<u8>) -> anyhow::Result<String> {
        let _turn = self.requests.acquire().await?;
        let request = request.header("user-agent", "insula").body(body)?;
        let mut pause = FIRST_PAUSE;
        loop {
            match self.connection.request_text(request.clone()).await {
                Err(kube::Error::Api(status)) if status.code == 429 && pause < LONGEST_PAUSE => {
                    tokio::time::sleep(pause).await;
                    pause *= 2;
                }
                outcome => return outcome.map_err(|error| self.explain(error)),
            }
        }
    }

    /// Gets a reply that is too large to hold.
    pub async fn download(&self, uri: &str) -> anyhow::Result<impl AsyncBufRead + use<>> {
        let request = Request::get(uri).header("user-agent", "insula").body(Vec::new())?;
        self.connection.request_stream(request).await.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: kube::Error) -> anyhow::Error {
        let kube::Error::Api(status) = error else {
            let (error, server) = (anyhow::Error::from(error), self.here.server());
            let (cause, advice) = (error.root_cause(), after_silence(&error));
            return anyhow!("cannot reach the server at {server}: {cause}; {advice}");
        };
        let message = with_advice(&status.message, after_refusal(&status));
        Refusal { message, reason: status.reason }.into()
    }
}
