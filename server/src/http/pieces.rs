//! A list, a piece at a time, so that a reply holds little memory however long it is.

use std::ops::ControlFlow;

use insula_apis::codec::{protobuf, yaml};
use insula_apis::json::Json;
use insula_storage::Object;
use serde_json::{Value, json};

use super::accept::Syntax;
use super::render::Renderer;
use crate::verbs::Listing;

const PIECE_BYTES: usize = 128 << 10;

pub struct Pieces {
    listing: Listing,
    renderer: Renderer,
    syntax: Syntax,
    /// What comes before the first item, until it is sent.
    opening: Option<Vec<u8>>,
    has_items: bool,
    is_closed: bool,
}

fn as_value(write: impl FnOnce(&mut Vec<u8>)) -> Value {
    let mut json = Vec::new();
    write(&mut json);
    serde_json::from_slice(&json).expect("we wrote it")
}

impl Pieces {
    pub async fn new(listing: Listing, mut renderer: Renderer, syntax: Syntax) -> Self {
        let mut opening = Vec::with_capacity(4096);
        match syntax {
            Syntax::Json | Syntax::IndentedJson => renderer.open_list(&mut opening),
            Syntax::Yaml => {
                let mut head = as_value(|out| {
                    renderer.open_list(out);
                    out.extend_from_slice(b"]}");
                });
                let key = if head["kind"] == "Table" { "rows" } else { "items" };
                head.remove_at(key);
                opening.extend(format!("{}{key}:", yaml::print(&head)).bytes());
            }
            Syntax::Protobuf => opening = protobuf_opening(listing.clone(), &renderer).await,
        }
        Self {
            listing,
            renderer,
            syntax,
            opening: Some(opening),
            has_items: false,
            is_closed: false,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    fn close(&self, out: &mut Vec<u8>) {
        let metadata = self.renderer.page_metadata(self.listing.metadata());
        match self.syntax {
            Syntax::Json | Syntax::IndentedJson => {
                Renderer::close_list(&metadata, out);
                out.push(b'\n');
            }
            Syntax::Yaml => {
                out.extend_from_slice(if self.has_items { b"" } else { b" []\n" });
                out.extend(yaml::print(&json!({"metadata": metadata})).bytes());
            }
            Syntax::Protobuf => {}
        }
    }
}

fn write_item(
    renderer: &Renderer,
    syntax: Syntax,
    object: &Object,
    is_first: bool,
    out: &mut Vec<u8>,
) {
    match syntax {
        Syntax::Json | Syntax::IndentedJson => {
            out.extend((!is_first).then_some(b','));
            renderer.item(object, out);
        }
        Syntax::Yaml => {
            out.extend(is_first.then_some(b'\n'));
            let item = as_value(|out| renderer.item(object, out));
            out.extend_from_slice(yaml::print(&Value::Array(vec![item])).as_bytes());
        }
        Syntax::Protobuf => protobuf::list_item(&renderer.message(object), out),
    }
}

/// An envelope states its length first, which takes a pass over the list.
async fn protobuf_opening(mut listing: Listing, renderer: &Renderer) -> Vec<u8> {
    let (mut length, mut piece) = (0, Vec::new());
    while !listing.advance(|object| {
        write_item(renderer, Syntax::Protobuf, object, false, &mut piece);
        room_in(&piece)
    }) {
        length += piece.len();
        piece.clear();
        tokio::task::yield_now().await;
    }
    let mut metadata = Vec::new();
    protobuf::list_metadata(&listing.metadata(), &mut metadata);
    let (api_version, kind) = renderer.list_type();
    [protobuf::envelope(api_version, kind, length + piece.len() + metadata.len()), metadata]
        .concat()
}

fn room_in(piece: &[u8]) -> ControlFlow<()> {
    if piece.len() < PIECE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

impl Iterator for Pieces {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        if self.is_closed {
            return None;
        }
        let mut out = self
            .opening
            .take()
            .unwrap_or_else(|| Vec::with_capacity(PIECE_BYTES + PIECE_BYTES / 8));
        self.is_closed = self.listing.advance(|object| {
            let is_first = !std::mem::replace(&mut self.has_items, true);
            write_item(&self.renderer, self.syntax, object, is_first, &mut out);
            room_in(&out)
        });
        if self.is_closed {
            self.close(&mut out);
        }
        Some(out)
    }
}
