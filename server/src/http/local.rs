//! Requests that come through no socket of ours: from a client in this process, or from the
//! host's own HTTP server.

use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use axum::extract::{ConnectInfo, Request, State};
use axum::response::Response;
use bytes::Bytes;
use hyper::body::Frame;
use insula_identity::Identity;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tokio_util::task::AbortOnDropHandle;

use super::{App, Connection};

impl App {
    /// A client in this process brings its `identity`. Any other has to prove one.
    pub async fn serve_without_socket(
        self: Arc<Self>,
        request: Request,
        identity: Option<Arc<Identity>>,
        stopped: CancellationToken,
    ) -> Response {
        let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
        let peer = peer.map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip());
        let is_remote = identity.is_none();
        let connection = Arc::new(Connection::without_socket(self, peer, identity));
        let response = Self::handle(State(connection.clone()), request).await;
        if response.body().size_hint().exact().is_some() {
            return response;
        }
        // The host's own code may take its time over a reply.
        let supervisor = is_remote.then(|| {
            let supervising = async move { connection.until_idle().await };
            let supervising = stopped.clone().run_until_cancelled_owned(supervising);
            AbortOnDropHandle::new(tokio::spawn(supervising))
        });
        let stopped = Box::pin(stopped.child_token().cancelled_owned());
        response.map(|body| Body::new(Streamed { body, stopped, _supervisor: supervisor }))
    }
}

/// A reply whose reader can outlive the server. It then gets what is ready, and does not wait.
struct Streamed {
    body: Body,
    stopped: Pin<Box<WaitForCancellationFutureOwned>>,
    _supervisor: Option<AbortOnDropHandle<Option<()>>>,
}

impl HttpBody for Streamed {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let piece = Pin::new(&mut self.body).poll_frame(context);
        if piece.is_pending() && self.stopped.as_mut().poll(context).is_ready() {
            return Poll::Ready(None);
        }
        piece
    }
}
