//! A watch as a stream of JSON lines, or of protobuf frames made from them.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use insula_apis::codec::protobuf;
use insula_apis::{ApiError, Reason};
use tokio::time::{Instant, Sleep, sleep_until};

use super::accept::{Syntax, not_acceptable};
use super::render::{Renderer, push_json};
use super::{Exchange, reply};
use crate::verbs::{Filter, Start, Watch, WatchEvent};

const BOOKMARK_INTERVAL: Duration = Duration::from_secs(15);
/// As upstream, a watch without a timeout ends after between one and two of these.
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);
const PIECE_BYTES: usize = 64 << 10;
/// Sending costs the same for one event as for many. So after a write, a watcher in a crowd lets
/// events gather for about as long as it takes to write to the whole crowd twice.
const REST_PER_WATCHER: Duration = Duration::from_micros(50);
const LONGEST_REST: Duration = Duration::from_millis(25);
const SMALLEST_CROWD: usize = 20;

struct Stream {
    watch: Watch,
    renderer: Renderer,
    sends_bookmarks: bool,
    deadline: Instant,
    timer: Pin<Box<Sleep>>,
    rests_until: Option<Instant>,
    has_ended: bool,
}

fn line(kind: &str, out: &mut Vec<u8>, object: impl FnOnce(&mut Vec<u8>)) {
    for piece in [r#"{"type":""#, kind, r#"","object":"#] {
        out.extend_from_slice(piece.as_bytes());
    }
    object(out);
    out.extend_from_slice(b"}\n");
}

fn encode(lines: Vec<u8>, syntax: Syntax) -> Vec<u8> {
    if syntax != Syntax::Protobuf {
        return lines;
    }
    let events = serde_json::Deserializer::from_slice(&lines).into_iter().flatten();
    events.filter_map(|event| protobuf::print_event(&event)).flatten().collect()
}

impl Exchange<'_> {
    pub(super) fn watch(&self, filter: Filter) -> Result<Response, ApiError> {
        let (syntax, renderer) = self.renderer(&filter.endpoint, false)?;
        if syntax == Syntax::Yaml {
            return Err(not_acceptable());
        }
        let content_type = match syntax {
            Syntax::Protobuf => "application/vnd.kubernetes.protobuf;stream=watch",
            _ => reply::JSON,
        };
        let start = self.query.watch_start()?;
        if let (Start::Existing { .. }, Some(revision)) = (start, self.query.revision()?) {
            self.api.snapshot_no_older_than(revision)?;
        }
        let timeout = self
            .query
            .timeout()?
            .unwrap_or_else(|| DEFAULT_TIMEOUT.mul_f64(rand::random_range(1.0..2.0)));
        let watch = match self.api.watch(self.cluster, filter, start) {
            // Clients expect this refusal as an event.
            Err(error) if error.is(Reason::Expired) => {
                let mut out = Vec::new();
                line("ERROR", &mut out, |out| push_json(out, &error.to_status()));
                return Ok(reply::respond(StatusCode::OK, content_type, encode(out, syntax)));
            }
            watch => watch?,
        };
        let mut stream = Stream {
            watch,
            renderer,
            sends_bookmarks: self.query.flag("allowWatchBookmarks"),
            deadline: Instant::now() + timeout,
            timer: Box::pin(sleep_until(Instant::now())),
            rests_until: None,
            has_ended: false,
        };
        stream.set_timer();
        let pieces = futures_util::stream::unfold(stream, move |mut stream| async move {
            Some((Ok::<_, Infallible>(encode(stream.next_piece().await?, syntax)), stream))
        });
        Ok(reply::respond(StatusCode::OK, content_type, Body::from_stream(pieces)))
    }
}

impl Stream {
    fn set_timer(&mut self) {
        let next_bookmark = self.sends_bookmarks.then(|| Instant::now() + BOOKMARK_INTERVAL);
        self.timer
            .as_mut()
            .reset(next_bookmark.map_or(self.deadline, |next| next.min(self.deadline)));
    }

    /// All events that are waiting go out in one write.
    async fn next_piece(&mut self) -> Option<Vec<u8>> {
        if let Some(end) = self.rests_until.take() {
            sleep_until(end).await;
        }
        let mut out = Vec::new();
        while out.is_empty() && !self.has_ended {
            let is_due = tokio::select! {
                biased;
                () = &mut self.timer => true,
                () = self.watch.ready() => false,
            };
            if let Err(error) = self.write_events(&mut out).await {
                line("ERROR", &mut out, |out| push_json(out, &error.to_status()));
                self.has_ended = true;
                break;
            }
            self.watch.record_lag();
            self.has_ended =
                self.watch.is_over() || (is_due && self.timer.deadline() >= self.deadline);
            if self.watch.owes_bookmark() || is_due || self.has_ended {
                self.write_bookmark(&mut out);
                self.set_timer();
            }
        }
        let crowd = self.watch.audience();
        if crowd >= SMALLEST_CROWD && out.len() < PIECE_BYTES {
            self.rests_until =
                Some(Instant::now() + LONGEST_REST.min(REST_PER_WATCHER * crowd as u32));
        }
        (!out.is_empty()).then_some(out)
    }

    async fn write_events(&mut self, out: &mut Vec<u8>) -> Result<(), ApiError> {
        let renderer = &mut self.renderer;
        let write = |event: WatchEvent| {
            let (kind, object) = match event {
                WatchEvent::Added(object) => ("ADDED", object),
                WatchEvent::Modified(object) => ("MODIFIED", object),
                WatchEvent::Deleted(object) => ("DELETED", object),
                WatchEvent::EndOfExisting(revision) => {
                    line("BOOKMARK", out, |out| renderer.bookmark(revision, true, out));
                    return ControlFlow::Continue(());
                }
            };
            out.reserve(object.size() + 64);
            line(kind, out, |out| renderer.object(object, out));
            if out.len() < PIECE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        if self.watch.converts() {
            return Box::pin(self.watch.advance_converting(write)).await;
        }
        self.watch.advance(write);
        Ok(())
    }

    fn write_bookmark(&mut self, out: &mut Vec<u8>) {
        if let Some(revision) = self.sends_bookmarks.then(|| self.watch.bookmark()).flatten() {
            line("BOOKMARK", out, |out| self.renderer.bookmark(revision, false, out));
        }
    }
}
