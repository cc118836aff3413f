//! Opens TCP connections. A name is resolved once, and what it gave is both judged and dialled.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::Reach;

const MOST_CONNECTIONS: usize = 256;
const MOST_LOOKUPS: usize = 2;
/// A dial can outlive the call that began it, so it has a limit of its own.
const DIAL_TIME: Duration = Duration::from_secs(30);
/// How long an address gets while there are others to try.
const TRIAL_TIME: Duration = Duration::from_secs(2);

/// Where a client's connections go.
#[derive(Clone)]
pub enum Route {
    /// To the URL's host, wherever it is. Only for URLs that the operator chose.
    Anywhere,
    /// To those addresses of the URL's host that are within reach.
    Within(Reach),
    /// To the `HOST:PORT` that this gives for each new connection. The certificate must still be
    /// for the URL's host.
    Via(Arc<dyn Fn() -> io::Result<String> + Send + Sync>),
}

/// The connections and name lookups that a group of clients may have at once. Clones share them.
#[derive(Clone)]
pub struct Allowance {
    connections: Arc<Semaphore>,
    lookups: Arc<Semaphore>,
    /// That of a wider group, which these also count against.
    outer: Option<Arc<Self>>,
}

impl Default for Allowance {
    fn default() -> Self {
        Self::times(1)
    }
}

impl Allowance {
    /// Room for this many default allowances to be used in full.
    pub fn times(count: usize) -> Self {
        let [connections, lookups] =
            [MOST_CONNECTIONS, MOST_LOOKUPS].map(|most| Arc::new(Semaphore::new(count * most)));
        Self { connections, lookups, outer: None }
    }

    pub fn within(self, outer: Arc<Self>) -> Self {
        Self { outer: Some(outer), ..self }
    }

    async fn take(&self, what: fn(&Self) -> &Arc<Semaphore>) -> Permits {
        let (mut permits, mut next) = (Vec::new(), Some(self));
        while let Some(allowance) = next {
            permits
                .push(what(allowance).clone().acquire_owned().await.expect("it is never closed"));
            next = allowance.outer.as_deref();
        }
        permits
    }
}

type Permits = Vec<OwnedSemaphorePermit>;

#[derive(Clone)]
pub struct Dialer {
    pub route: Route,
    pub allowance: Allowance,
}

impl Dialer {
    async fn resolve(&self, place: String) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = place.parse() {
            return Ok(vec![address]);
        }
        // A lookup cannot be cancelled, so its thread is what holds the permit.
        let permit = self.allowance.take(|it| &it.lookups).await;
        let lookup = move || {
            let _permit = permit;
            let found = place.to_socket_addrs().map(Iterator::collect);
            found.map_err(|why| io::Error::other(format!("lookup {place}: {why}")))
        };
        tokio::task::spawn_blocking(lookup).await?
    }

    fn reaches(&self, address: IpAddr) -> bool {
        match &self.route {
            Route::Within(reach) => reach.includes(address),
            Route::Anywhere | Route::Via(_) => true,
        }
    }

    async fn dial(self, url: Uri) -> io::Result<Socket> {
        let place = match &self.route {
            Route::Via(place) => place()?,
            _ => format!("{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(443)),
        };
        let permit = self.allowance.take(|it| &it.connections).await;
        let mut addresses = self.resolve(place.clone()).await?;
        addresses.retain(|address| self.reaches(address.ip()));
        // What an internal name resolves to is not for the caller to learn.
        let mut failure =
            "the address is not public, and the server's operator has not allowed it \
            (see --webhook-allow)"
                .to_owned();
        for (index, address) in addresses.iter().enumerate() {
            let patience = if index + 1 == addresses.len() { DIAL_TIME } else { TRIAL_TIME };
            match within(patience, TcpStream::connect(address)).await {
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    return Ok(Socket { stream, _permit: permit });
                }
                Err(why) => failure = format!("connect: {}", why.kind()),
            }
        }
        Err(io::Error::other(format!("dial tcp {place}: {failure}")))
    }
}

async fn within<T>(time: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(time, work).await?
}

impl tower_service::Service<Uri> for Dialer {
    type Response = TokioIo<Socket>;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Self::Response>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let dialling = self.clone().dial(url);
        Box::pin(async { within(DIAL_TIME, dialling).await.map(TokioIo::new) })
    }
}

/// A connection that counts against its allowance until it closes.
pub struct Socket {
    stream: TcpStream,
    _permit: Permits,
}

type Progress<T = ()> = Poll<io::Result<T>>;

impl Connection for Socket {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context, into: &mut ReadBuf) -> Progress {
        Pin::new(&mut self.stream).poll_read(task, into)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context, bytes: &[u8]) -> Progress<usize> {
        Pin::new(&mut self.stream).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Progress {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Progress {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}
