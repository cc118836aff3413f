//! List and delete-collection.

use std::ops::ControlFlow;

use axum::http::{StatusCode, header};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use insula_admission::{Notes, Operation};
use insula_apis::deletion::Deletion;
use insula_apis::{ApiError, Reason};

use super::accept::Syntax;
use super::pieces::Pieces;
use super::render::Renderer;
use super::{Exchange, header_text, reply};
use crate::verbs::{Attempt, Call, Filter, Listing, Verb, WriteOptions};

const DELETES_AT_ONCE: usize = 256;

impl Exchange<'_> {
    async fn listing(&self, filter: Filter) -> Result<Listing, ApiError> {
        let (version, page) = self.query.list_options()?;
        let mut listing = self.api.list(self.cluster, filter, version, page)?;
        listing.convert(self.api).await?;
        Ok(listing)
    }

    pub(super) async fn list(&self, filter: Filter) -> Result<Response, ApiError> {
        let (syntax, renderer) = self.renderer(&filter.endpoint, true)?;
        Ok(self.send(self.listing(filter).await?, renderer, syntax).await)
    }

    /// Only a list of one piece is indented, and only a longer one compressed.
    async fn send(&self, listing: Listing, renderer: Renderer, syntax: Syntax) -> Response {
        let mut pieces = Pieces::new(listing, renderer, syntax).await;
        let first = pieces.next().unwrap_or_default();
        match (pieces.is_closed(), syntax) {
            (true, Syntax::IndentedJson) => reply::json(StatusCode::OK, first.into(), syntax),
            (true, _) => reply::respond(StatusCode::OK, syntax.media_type(), first),
            (false, _) => {
                let encodings = header_text(self.head, header::ACCEPT_ENCODING).unwrap_or_default();
                let gzip = encodings.split(',').any(|encoding| encoding.trim() == "gzip");
                reply::pieces(std::iter::once(first).chain(pieces), syntax, gzip)
            }
        }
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
        Ok(self.send(listing, renderer, syntax).await)
    }
}
