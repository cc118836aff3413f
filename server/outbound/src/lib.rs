//! An HTTPS client for calling hosts that are not trusted.
//!
//! It follows no redirect, uses no proxy, and bounds the time and size of each reply. [`Trust`] says
//! whom it believes, [`Reach`] where it may connect, and [`Allowance`] how much it may hold open.

mod dial;
mod reach;
mod trust;

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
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
            match Limited::new(body, limits.reply_bytes).collect().await {
                Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
                Err(why) if why.is::<LengthLimitError>() => {
                    Err(CallError::TooLong(limits.reply_bytes))
                }
                Err(why) => Err(CallError::caused_by(&*why)),
            }
        };
        tokio::time::timeout(limits.time, exchange).await.unwrap_or(Err(CallError::TimedOut))
    }
}
