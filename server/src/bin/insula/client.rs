//! How a command talks to the server and to its user.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use axum::http::{Request, request};
use futures_util::AsyncBufRead;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::kubeconfig::Settings;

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
        let connection = settings.client().await?;
        Ok(Self { settings, connection, requests: Semaphore::new(REQUESTS_AT_ONCE) })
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
        Ok(serde_json::from_str(&self.send(request, body).await?)?)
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
                outcome => return outcome.map_err(explain),
            }
        }
    }

    /// Gets a reply that is too large to hold.
    pub async fn download(&self, uri: &str) -> anyhow::Result<impl AsyncBufRead + use<>> {
        let request = Request::get(uri).header("user-agent", "insula").body(Vec::new())?;
        self.connection.request_stream(request).await.map_err(explain)
    }
}

fn explain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => {
            Refusal { reason: status.reason, message: status.message }.into()
        }
        other => anyhow!(
            "cannot reach the server: {}; is `insula start` running at the kubeconfig's address, \
             and is the kubeconfig its own?",
            anyhow::Error::from(other).root_cause()
        ),
    }
}

/// Writes to standard output. It is no error if the reader has seen enough.
pub fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
