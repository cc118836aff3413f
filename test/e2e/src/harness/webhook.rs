//! A webhook on loopback.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Response;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::{TlsAcceptor, rustls};

use crate::Object;

/// Stops, and closes its connections, when dropped.
pub struct Webhook {
    pub address: SocketAddr,
    certificate: String,
    connections: Arc<AtomicUsize>,
    calls: Arc<AtomicUsize>,
    _listener: JoinSet<()>,
}

impl Webhook {
    /// The Service that its certificate is also for, in the namespace `default`.
    pub const SERVICE: &str = "webhook";

    /// `answer` turns a review's `request` into its `response`, apart from the UID.
    pub async fn start<F: Future<Output = Value> + Send + 'static>(
        answer: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::raw(move |mut review| {
            let request = review["request"].take();
            let (uid, response) = (json!({"uid": request["uid"]}), answer(request));
            async move {
                review["response"] = response.await.with(uid);
                Response::new(review.to_string())
            }
        })
        .await
    }

    /// `answer` turns a whole review into a whole reply.
    pub async fn raw<F: Future<Output = Response<String>> + Send + 'static>(
        answer: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Result<Self> {
        let (tls, certificate) = self_signed()?;
        let socket = TcpListener::bind("127.0.0.1:0").await?;
        let [connections, calls] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
        let (address, accepted, served) =
            (socket.local_addr()?, connections.clone(), calls.clone());
        let answer = Arc::new(answer);
        let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
            served.fetch_add(1, Ordering::SeqCst);
            let answer = answer.clone();
            async move {
                let body = request.collect().await.map(|it| it.to_bytes()).unwrap_or_default();
                Ok::<_, Infallible>(answer(serde_json::from_slice(&body).unwrap_or_default()).await)
            }
        });
        let mut listener = JoinSet::new();
        listener.spawn(async move {
            let mut open = JoinSet::new();
            while let Ok((stream, _)) = socket.accept().await {
                accepted.fetch_add(1, Ordering::SeqCst);
                let (handshake, service) = (tls.accept(stream), service.clone());
                open.spawn(async move {
                    let stream = TokioIo::new(handshake.await.ok()?);
                    http1::Builder::new().serve_connection(stream, service).await.ok()
                });
            }
        });
        Ok(Self { address, certificate, connections, calls, _listener: listener })
    }

    /// Its `clientConfig`.
    pub fn client(&self) -> Value {
        let bundle = BASE64_STANDARD.encode(&self.certificate);
        json!({"url": format!("https://{}/", self.address), "caBundle": bundle})
    }

    /// How many it has ever accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::SeqCst)
    }

    /// A response that allows a request with this JSON patch.
    pub fn patch(operations: Value) -> Value {
        let patch = BASE64_STANDARD.encode(operations.to_string());
        json!({"allowed": true, "patchType": "JSONPatch", "patch": patch})
    }
}

fn self_signed() -> Result<(TlsAcceptor, String)> {
    let names = ["127.0.0.1".into(), format!("{}.default.svc", Webhook::SERVICE)];
    let made = rcgen::generate_simple_self_signed(names)?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], made.signing_key.into())?;
    Ok((Arc::new(config).into(), made.cert.pem()))
}
