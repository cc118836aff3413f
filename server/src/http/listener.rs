//! Accepts TLS connections and serves HTTP/1.1 and HTTP/2 on them.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::handler::Handler;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::escape::Escaping;
use super::{App, Connection};
use crate::credentials::Tls;

const BACKLOG: u32 = 4096;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// For the requests under way at a stop, and then again for the replies that are being sent.
pub const DRAIN_TIME: Duration = Duration::from_secs(3);
/// Watches stay open, so one connection carries many streams.
const STREAMS_PER_CONNECTION: u32 = 1000;

/// Of a URL and its headers over HTTP/2. hyper's default is too small for a long selector or token.
const MOST_HEAD_BYTES: u32 = 64 << 10;

/// Dropping it closes the port and every connection.
pub struct Listener {
    shared: Arc<Shared>,
    _abort_on_drop: DropGuard,
}

struct Shared {
    app: Arc<App>,
    tls: Tls,
    tasks: TaskTracker,
    draining: CancellationToken,
    aborted: CancellationToken,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    }

    pub fn serve(socket: TcpListener, tls: Tls, app: Arc<App>) -> Self {
        let aborted = CancellationToken::new();
        let shared = Arc::new(Shared {
            app,
            tls,
            tasks: TaskTracker::new(),
            draining: aborted.child_token(),
            aborted: aborted.clone(),
        });
        shared.tasks.spawn(shared.clone().accept(socket));
        Self { shared, _abort_on_drop: aborted.drop_guard() }
    }

    /// Closes the port, and each connection once its requests are answered.
    pub fn stop_accepting(&self) {
        self.shared.draining.cancel();
    }

    /// Waits for the connections to close, and soon closes the ones that do not.
    pub async fn drain(self) {
        let tasks = &self.shared.tasks;
        tasks.close();
        if timeout(DRAIN_TIME, tasks.wait()).await.is_err() {
            self.shared.aborted.cancel();
            tasks.wait().await;
        }
    }
}

impl Shared {
    async fn accept(self: Arc<Self>, socket: TcpListener) {
        while let Some(accepted) = self.draining.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, peer)) => drop(self.tasks.spawn(self.clone().converse(stream, peer))),
                // Usually there are no file descriptors left, which trying at once would not cure.
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    /// A connection that fails concerns only its client, so its error is dropped.
    async fn converse(self: Arc<Self>, stream: TcpStream, peer: SocketAddr) {
        // Tokens of its own keep connections from contending for one lock each time they wake.
        let (draining, aborted) = (self.draining.child_token(), self.aborted.child_token());
        let _ = stream.set_nodelay(true);
        let accepting = TlsAcceptor::from(self.tls.config.clone()).accept(stream);
        let handshake = draining.run_until_cancelled(timeout(HANDSHAKE_TIME, accepting));
        let Some(Ok(Ok(stream))) = handshake.await else { return };

        let (_, session) = stream.get_ref();
        let client =
            Arc::new(Connection::new(self.app.clone(), peer.ip(), self.tls.identify(session)));
        let service = TowerToHyperService::new(App::handle.with_state(client.clone()));
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http2()
            .max_concurrent_streams(STREAMS_PER_CONNECTION)
            .max_header_list_size(MOST_HEAD_BYTES);
        let mut connection =
            std::pin::pin!(http.serve_connection(TokioIo::new(Escaping::new(stream)), service));
        // As a task of its own, this costs nothing each time the connection wakes.
        let mut ending = AbortOnDropHandle::new(tokio::spawn(async move {
            draining.run_until_cancelled(client.until_idle()).await
        }));
        let is_idle = tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            ended = &mut ending => matches!(ended, Ok(Some(()))),
        };
        connection.as_mut().graceful_shutdown();
        // In a drain, watches stay open until the last write is done, and `drain` sets the limit.
        let patience = if is_idle { DRAIN_TIME } else { Duration::MAX };
        aborted.run_until_cancelled(timeout(patience, connection)).await;
    }
}
