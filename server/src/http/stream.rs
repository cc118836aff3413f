//! A reply that is made as it is sent. It stays in its seat, and under its client's rights.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use hyper::body::Frame;
use insula_fairness::Seat;
use parking_lot::Mutex;

use super::audit::Record;
use super::connection::CHECKS;
use super::lease::Lease;

/// Empty once the client has been given up on.
pub struct Stream(Mutex<Option<Sending>>);

struct Sending {
    body: Body,
    seat: Seat,
    lease: Option<Lease>,
    /// If the client has yet to take the last piece: how often that has been noticed.
    unread_checks: Option<u32>,
    _record: Option<Box<Record>>,
}

struct Shared(Arc<Stream>);

impl Stream {
    pub fn new(
        body: Body,
        seat: Seat,
        lease: Option<Lease>,
        record: Option<Box<Record>>,
    ) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Some(Sending {
            body,
            seat,
            lease,
            unread_checks: Some(0),
            _record: record,
        }))))
    }

    pub fn into_body(self: Arc<Self>) -> Body {
        Body::new(Shared(self))
    }

    /// Returns whether it is still being sent. If its client has stalled, lets go of all it holds.
    pub fn check(&self) -> bool {
        let Some(mut sending) = self.0.try_lock() else { return true };
        sending.take_if(|sending| {
            sending.unread_checks.as_mut().is_some_and(|checks| {
                *checks += 1;
                *checks > CHECKS
            })
        });
        sending.is_some()
    }
}

impl HttpBody for Shared {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Some(Sending { body, seat, lease, unread_checks, .. }) = &mut *self.0.0.lock() else {
            return Poll::Ready(Some(Err(axum::Error::new("the client has stalled"))));
        };
        let piece = seat.step(context, |context| {
            let piece = Pin::new(body).poll_frame(context);
            // Asked afterwards, so that nothing which came after a revocation gets out.
            match lease.as_mut().is_none_or(|lease| lease.holds(context)) {
                true => piece,
                false => Poll::Ready(None),
            }
        });
        *unread_checks = piece.is_ready().then_some(0);
        piece
    }
}
