//! List and delete-collection.

use std::ops::ControlFlow;

use axum::http::{StatusCode, header};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use insula_admission::{Notes, Operation};
use insula_apis::deletion::Deletion;
use insula_apis::{ApiError, Reason};

use super::accept::Syntax;
use super::render::Renderer;
use super::{Exchange, header_text, reply};
use crate::verbs::{Attempt, Call, Filter, Listing, Verb, WriteOptions};

/// A reply holds about this much memory, however long its list. Shorter lists are not compressed.
const PIECE_BYTES: usize = 128 << 10;
const DELETES_AT_ONCE: usize = 256;

/// A list's JSON, a piece at a time.
struct Pieces {
    listing: Listing,
    renderer: Renderer,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unopened,
    Opened,
    HasItems,
    Closed,
}

impl Iterator for Pieces {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut out = match self.progress {
            Progress::Closed => return None,
            Progress::Unopened => {
                let mut out = Vec::with_capacity(4096);
                self.renderer.open_list(&mut out);
                self.progress = Progress::Opened;
                out
            }
            Progress::Opened | Progress::HasItems => {
                Vec::with_capacity(PIECE_BYTES + PIECE_BYTES / 8)
            }
        };
        let is_complete = self.listing.advance(|object| {
            if std::mem::replace(&mut self.progress, Progress::HasItems) == Progress::HasItems {
                out.push(b',');
            }
            self.renderer.item(object, &mut out);
            if out.len() < PIECE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        if is_complete {
            self.renderer.close_page(self.listing.metadata(), &mut out);
            out.push(b'\n');
            self.progress = Progress::Closed;
        }
        Some(out)
    }
}

impl Exchange<'_> {
    async fn listing(&self, filter: Filter) -> Result<Listing, ApiError> {
        let (version, page) = self.query.list_options()?;
        let mut listing = self.api.list(self.cluster, filter, version, page)?;
        listing.convert(self.api).await?;
        Ok(listing)
    }

    pub(super) async fn list(&self, filter: Filter) -> Result<Response, ApiError> {
        let (syntax, renderer) = self.renderer(&filter.endpoint, true)?;
        Ok(self.send(self.listing(filter).await?, renderer, syntax))
    }

    fn send(&self, listing: Listing, renderer: Renderer, syntax: Syntax) -> Response {
        let mut pieces = Pieces { listing, renderer, progress: Progress::Unopened };
        let mut first = pieces.next().unwrap_or_default();
        if pieces.progress == Progress::Closed || syntax != Syntax::Json {
            pieces.for_each(|piece| first.extend(piece));
            return reply::json(StatusCode::OK, first.into(), syntax);
        }
        let encodings = header_text(self.head, header::ACCEPT_ENCODING).unwrap_or_default();
        let gzip = encodings.split(',').any(|encoding| encoding.trim() == "gzip");
        reply::pieces(std::iter::once(first).chain(pieces), gzip)
    }

    /// Replies with the objects as they were.
    pub(super) async fn delete_collection(
        &mut self,
        call: &Call<'_>,
        filter: Filter,
        options: WriteOptions<'_>,
        deletion: &Deletion,
    ) -> Result<Response, ApiError> {
        let (syntax, renderer) = self.renderer(&filter.endpoint, true)?;
        let listing = self.listing(filter).await?;
        let (mut remaining, mut keys) = (listing.clone(), Vec::new());
        while !remaining.advance(|object| {
            keys.push(object.key().clone());
            ControlFlow::Continue(())
        }) {}
        let (api, verb) = (&**self.api, Verb::Delete { deletion, of_collection: true });
        let delete = |key: insula_storage::Key| async move {
            let call = Call { namespace: &key.namespace, name: &key.name, ..call.clone() };
            let mut notes = Notes::default();
            (api.write(&call, options, &mut notes, verb).await, notes)
        };
        // Under admission, as upstream, nothing goes after the first object that is refused.
        let is_admitted = Attempt::begin(api, call.cluster, options)
            .admission(call, Operation::Delete, None)
            .is_some();
        let at_once = if is_admitted { 1 } else { DELETES_AT_ONCE };
        let mut deletes = stream::iter(keys).map(delete).buffer_unordered(at_once);
        while let Some((outcome, notes)) = deletes.next().await {
            self.notes.absorb(notes);
            outcome.err().filter(|error| !error.is(Reason::NotFound)).map_or(Ok(()), Err)?;
        }
        Ok(self.send(listing, renderer, syntax))
    }
}
