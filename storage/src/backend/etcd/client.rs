//! Calls to etcd that pass over members which are down or paused.

use std::error::Error;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use prost::Message;
use tokio::runtime::{self, Handle};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};
use tonic::client::Grpc;
use tonic::metadata::MetadataValue;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::EtcdSettings;
use super::wire::{self, KeyValue, Txn, TxnReply, WatchReply};
use crate::StorageError;

/// How long a call goes on trying. It outlasts an election in etcd.
const PATIENCE: Duration = Duration::from_secs(7);
/// How long a member may take at first. It doubles once all have been tried.
const FIRST_TRY: Duration = Duration::from_millis(1250);
const PAUSE: Duration = Duration::from_millis(50);

pub struct Client {
    pub settings: EtcdSettings,
    members: Vec<Channel>,
    /// The position of the member that is asked first.
    preferred: watch::Sender<usize>,
}

/// How a call ended.
pub struct Outcome<T> {
    pub reply: Result<T, StorageError>,
    /// A copy of the request went unanswered, so etcd may have carried it out, or may yet.
    pub is_in_doubt: bool,
}

/// The thread that talks to etcd, so that leases are renewed however busy the server is.
pub struct Connection {
    pub client: Arc<Client>,
    runtime: Handle,
    _stop: oneshot::Sender<()>,
}

impl Connection {
    pub fn open(settings: &EtcdSettings) -> Result<Self, StorageError> {
        let endpoints = settings.endpoints()?;
        let (stop, stopped) = oneshot::channel();
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(StorageError::Thread)?;
        let handle = runtime.handle().clone();
        let thread = std::thread::Builder::new().name("insula-etcd".into());
        thread.spawn(move || runtime.block_on(stopped)).map_err(StorageError::Thread)?;
        let _context = handle.enter();
        let members = endpoints.into_iter().map(channel).collect();
        let client = Client { settings: settings.clone(), members, preferred: Default::default() };
        Ok(Self { client: Arc::new(client), runtime: handle.clone(), _stop: stop })
    }

    /// The task ends with the connection.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    /// Blocks until the task is done.
    pub fn run<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> T {
        let (done, result) = mpsc::sync_channel(1);
        self.spawn(async move { drop(done.send(task.await)) });
        result.recv().expect("calls to etcd do not panic")
    }

    pub fn txn(&self, txn: Txn) -> Outcome<TxnReply> {
        let client = self.client.clone();
        self.run(async move { client.call(wire::TXN, txn).await })
    }
}

fn channel(endpoint: Endpoint) -> Channel {
    // Pings find the connections whose other end has vanished.
    let pinging = endpoint.http2_keep_alive_interval(PATIENCE).keep_alive_timeout(PATIENCE);
    pinging.connect_timeout(PATIENCE / 2).connect_lazy()
}

/// With this, a member that is cut off from the others says so instead of waiting.
fn needing_a_leader<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("hasleader", MetadataValue::from_static("true"));
    request
}

/// The innermost error says most.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

impl Client {
    pub fn key(&self, name: impl std::fmt::Display) -> String {
        format!("{}/{name}", self.settings.prefix.trim_end_matches('/'))
    }

    /// Every key that starts with `name/`.
    pub fn folder(&self, name: &str) -> std::ops::Range<String> {
        self.key(format_args!("{name}/"))..self.key(format_args!("{name}0"))
    }

    pub async fn txn(&self, txn: Txn) -> Result<TxnReply, StorageError> {
        self.call(wire::TXN, txn).await.reply
    }

    /// Repeats a request until etcd answers it, so repeating it has to be harmless.
    pub async fn call<Q, R>(&self, method: &'static str, request: Q) -> Outcome<R>
    where
        Q: Message + Clone + 'static,
        R: Message + Default + 'static,
    {
        let (mut left, mut allowance, mut tries) = (PATIENCE, FIRST_TRY, 0);
        loop {
            let member = *self.preferred.borrow();
            let asking = async {
                let (request, path) = (needing_a_leader(request.clone()), path(method));
                self.ready(member).await?.unary(request, path, ProstCodec::default()).await
            };
            let (began, limit) = (Instant::now(), allowance.min(left));
            let answer = timeout(limit, asking).await;
            let problem = match answer {
                Ok(Ok(reply)) => {
                    return Outcome { reply: Ok(reply.into_inner()), is_in_doubt: tries > 0 };
                }
                Ok(Err(status)) if is_refusal(&status) => {
                    let reply = Err(self.settings.problem(status.message()));
                    return Outcome { reply, is_in_doubt: tries > 0 };
                }
                Ok(Err(status)) => status.source().map_or_else(|| status.message().into(), cause),
                Err(_) => "it does not answer".into(),
            };
            self.pass_over(member);
            tries += 1;
            if tries % self.members.len() == 0 {
                allowance = PATIENCE.min(2 * allowance);
                sleep(PAUSE).await;
            }
            // Time for which this process was paused is not held against etcd.
            left = left.saturating_sub(began.elapsed().min(limit + PAUSE));
            if left <= PAUSE {
                return Outcome { reply: Err(self.settings.problem(problem)), is_in_doubt: true };
            }
        }
    }

    async fn ready(&self, member: usize) -> Result<Grpc<Channel>, Status> {
        let mut grpc = Grpc::new(self.members[member].clone()).max_decoding_message_size(64 << 20);
        grpc.ready().await.map_err(|error| Status::unavailable(cause(&error)))?;
        Ok(grpc)
    }

    fn pass_over(&self, member: usize) {
        let next = (member + 1) % self.members.len();
        self.preferred.send_if_modified(|preferred| {
            *preferred == member && std::mem::replace(preferred, next) != next
        });
    }

    /// Shows `heard` what is put into these keys. It misses what happens between two connections.
    pub async fn watch(&self, keys: std::ops::Range<String>, heard: impl Fn(Vec<KeyValue>)) {
        let mut preferred = self.preferred.subscribe();
        loop {
            let member = *preferred.borrow_and_update();
            let listening = std::pin::pin!(async {
                let opening = self.open_watch(member, wire::Watch::of_puts(keys.clone()));
                let mut replies = timeout(PATIENCE, opening).await.ok()?.ok()?;
                while let Some(reply) = replies.message().await.ok()?.filter(|it| !it.canceled) {
                    heard(reply.events.into_iter().filter_map(|event| event.pair).collect());
                }
                Some(())
            });
            futures_util::future::select(listening, std::pin::pin!(preferred.changed())).await;
            sleep(PAUSE).await;
        }
    }

    async fn open_watch(
        &self,
        member: usize,
        watch: wire::Watch,
    ) -> Result<Streaming<WatchReply>, Status> {
        let requests = needing_a_leader(stream::iter([watch]).chain(stream::pending()));
        let mut grpc = self.ready(member).await?;
        Ok(grpc.streaming(requests, path(wire::WATCH), ProstCodec::default()).await?.into_inner())
    }
}

fn path(method: &'static str) -> http::uri::PathAndQuery {
    http::uri::PathAndQuery::from_static(method)
}

/// Whether etcd itself has dealt with the request, and would say the same again.
fn is_refusal(status: &Status) -> bool {
    use Code::{Aborted, Cancelled, DeadlineExceeded, Internal, Unavailable, Unknown};
    let is_transient = matches!(
        status.code(),
        Aborted | Cancelled | DeadlineExceeded | Internal | Unavailable | Unknown
    );
    !is_transient && status.source().is_none()
}
