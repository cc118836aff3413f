//! An HTTPS client for calling hosts that are not trusted.
//!
//! It follows no redirect, uses no proxy, and bounds the time and size of each reply. [`Trust`] says
//! whom it believes, [`Reach`] where it may connect, and [`Allowance`] how much it may hold open.

mod dial;
mod reach;
mod trust;

use std::error::Error;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
pub use hyper::http;
use hyper::{Request, Response};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use self::dial::Dialer;
pub use self::dial::{Allowance, Route};
pub use self::reach::{Cidr, Reach};
pub use self::trust::{Trust, TrustError};

const IDLE_CONNECTIONS_PER_HOST: usize = 32;
const IDLE_TIME: Duration = Duration::from_secs(30);

/// Keeps connections for reuse. Clones share them.
#[derive(Clone)]
pub struct Client(legacy::Client<HttpsConnector<Dialer>, Full<Bytes>>);

/// What bounds one call.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// From the wait for a connection to the reply's last byte.
    pub time: Duration,
    pub reply_bytes: usize,
}

/// None of these quotes what was sent or received.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// Kubernetes' tools know a timeout by these words.
    #[error("context deadline exceeded")]
    TimedOut,
    #[error("the reply is longer than {0} bytes")]
    TooLong(usize),
    #[error("{0}")]
    Transport(String),
}

impl CallError {
    /// The outer errors of hyper name only the phase that failed.
    fn caused_by(error: &(dyn Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(error), |error| (*error).source());
        Self::Transport(causes.last().unwrap_or(error).to_string())
    }
}

impl Client {
    pub fn new(trust: &Trust, route: Route, allowance: Allowance) -> Self {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(trust.tls())
            .https_only()
            .enable_http1()
            .wrap_connector(Dialer { route, allowance });
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIME);
        Self(builder.pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST).build(connector))
    }

    /// A reply with any status code is a success.
    pub async fn send(
        &self,
        request: Request<Bytes>,
        limits: Limits,
    ) -> Result<Response<Bytes>, CallError> {
        let exchange = async {
            let response = self.0.request(request.map(Full::new)).await;
            let (head, body) = response.map_err(|why| CallError::caused_by(&why))?.into_parts();
            let is_framed =
                [CONTENT_LENGTH, TRANSFER_ENCODING].iter().any(|it| head.headers.contains_key(it));
            Ok(Response::from_parts(head, read(body, is_framed, limits.reply_bytes).await?))
        };
        tokio::time::timeout(limits.time, exchange).await.unwrap_or(Err(CallError::TimedOut))
    }
}

/// A body that is not framed ends with its connection. As in Go, that need not close TLS first.
async fn read(mut body: Incoming, is_framed: bool, most: usize) -> Result<Bytes, CallError> {
    let is_hang_up = |cause: &(dyn Error + 'static)| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|it| it.kind() == io::ErrorKind::UnexpectedEof)
    };
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        match frame {
            Ok(frame) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Err(why) if !is_framed && why.source().is_some_and(is_hang_up) => break,
            Err(why) => return Err(CallError::caused_by(&why)),
        }
        if bytes.len() > most {
            return Err(CallError::TooLong(most));
        }
    }
    Ok(bytes.into())
}
