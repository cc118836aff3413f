//! Keeps an HTTP/1 connection usable after a request is refused before its body has been read.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::Version;
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Frame, SizeHint};

/// Past either of these, the connection is closed after all.
const MOST_BYTES: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

/// Makes the request's body read itself to the end if it is dropped early. hyper would otherwise
/// close the connection unannounced, and fail the client's next request.
pub fn unread_body(request: Request) -> Request {
    if request.version() >= Version::HTTP_2 || request.body().is_end_stream() {
        return request;
    }
    request.map(|body| Body::new(Drained(body)))
}

struct Drained(Body);

impl HttpBody for Drained {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for Drained {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            let mut rest = Limited::new(std::mem::take(&mut self.0), MOST_BYTES);
            let discard = async move { while let Some(Ok(_)) = rest.frame().await {} };
            tokio::spawn(tokio::time::timeout(PATIENCE, discard));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{StreamExt, stream};

    use super::*;

    #[tokio::test]
    async fn a_dropped_body_is_read_to_its_end() {
        let (sender, mut read) = tokio::sync::mpsc::unbounded_channel();
        let pieces = stream::iter(["first", "last"]).map(move |it| sender.send(it).map(|()| it));
        drop(unread_body(Request::new(Body::from_stream(pieces))));
        assert_eq!([read.recv().await, read.recv().await], [Some("first"), Some("last")]);
    }
}
