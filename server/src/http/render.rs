//! Writes stored objects in the form that a client asked for, mostly by copying their bytes.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;
use insula_apis::codec::protobuf;
use insula_apis::json::Json;
use insula_apis::time::Clock;
use insula_apis::{ApiError, Kind, Projection};
use insula_storage::{Object, Revision};
use serde::Serialize;
use serde_json::json;

use super::accept::{Form, Syntax};
use super::reply;
use crate::catalog::Endpoint;

/// What a table's rows carry beside their cells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RowObject {
    Nothing,
    Metadata,
    Whole,
}

pub struct Renderer {
    endpoint: Endpoint,
    form: Form,
    row_object: RowObject,
    /// What a table reads of each object.
    cell_fields: OnceLock<Projection>,
    clock: Arc<dyn Clock>,
    /// In a watch, only the first table names its columns.
    has_named_columns: bool,
}

pub fn push_json(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("a Vec takes any JSON");
}

/// Types are made of checked names, which need no escaping.
fn open_typed(out: &mut Vec<u8>, api_version: &str, kind: &str) {
    for piece in [r#"{"apiVersion":""#, api_version, r#"","kind":""#, kind, r#"","#] {
        out.extend_from_slice(piece.as_bytes());
    }
}

impl Renderer {
    pub fn new(
        endpoint: Endpoint,
        form: Form,
        include_object: &str,
        clock: Arc<dyn Clock>,
    ) -> Result<Self, ApiError> {
        let row_object = match (form, include_object) {
            (Form::Table(_), "None") => RowObject::Nothing,
            (Form::Table(_), "Object") => RowObject::Whole,
            (Form::Table(_), "" | "Metadata") | (Form::Whole | Form::Metadata(_), _) => {
                RowObject::Metadata
            }
            (Form::Table(_), other) => {
                return Err(ApiError::bad_request(format_args!(
                    "Unable to convert to Table as requested: includeObject: Invalid value: {other:?}: \
                     must be 'Metadata', 'Object', 'None', or empty"
                )));
            }
        };
        Ok(Self {
            endpoint,
            form,
            row_object,
            cell_fields: OnceLock::new(),
            clock,
            has_named_columns: false,
        })
    }

    fn single(&mut self, object: Arc<Object>) -> Bytes {
        let is_as_stored = self.form == Form::Whole
            && !self.endpoint.may_convert(&object)
            && self.endpoint.has_type_of(&object);
        if is_as_stored {
            return object.bytes();
        }
        let mut out = Vec::with_capacity(object.size() + 128);
        self.object(&object, &mut out);
        out.into()
    }

    /// One object on its own, as a get or a watch event shows it.
    pub fn object(&mut self, object: &Object, out: &mut Vec<u8>) {
        match self.form {
            Form::Whole => self.whole(object, true, out),
            Form::Metadata(api_version) => metadata(object, api_version, out),
            Form::Table(_) => {
                self.open_list(out);
                self.item(object, out);
                Self::close_list(&json!({"resourceVersion": object.revision().to_string()}), out);
            }
        }
    }

    /// An object that says only how far a watch has come.
    pub fn bookmark(&mut self, revision: Revision, ends_initial_events: bool, out: &mut Vec<u8>) {
        let mut metadata = json!({"resourceVersion": revision.to_string()});
        if ends_initial_events {
            metadata["annotations"] = json!({"k8s.io/initial-events-end": "true"});
        }
        let (api_version, kind) = self.object_type();
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        if !matches!(self.form, Form::Table(_)) {
            return push_json(out, &object);
        }
        self.open_list(out);
        if ends_initial_events {
            push_json(out, &json!({"cells": [], "object": object}));
        }
        Self::close_list(&json!({"resourceVersion": revision.to_string()}), out);
    }

    pub fn list_type(&self) -> (&str, &str) {
        match self.form {
            Form::Whole => (&self.endpoint.kind.api_version, &self.endpoint.kind.list_name),
            Form::Metadata(api_version) => (api_version, "PartialObjectMetadataList"),
            Form::Table(api_version) => (api_version, "Table"),
        }
    }

    /// Everything before a list's first item.
    pub fn open_list(&mut self, out: &mut Vec<u8>) {
        let (api_version, kind) = self.list_type();
        open_typed(out, api_version, kind);
        if !matches!(self.form, Form::Table(_)) {
            return out.extend_from_slice(br#""items":["#);
        }
        out.extend_from_slice(br#""columnDefinitions":"#);
        let is_first = !std::mem::replace(&mut self.has_named_columns, true);
        push_json(out, &is_first.then(|| self.endpoint.kind.rules.columns()));
        out.extend_from_slice(br#","rows":["#);
    }

    pub fn page_metadata(&self, mut metadata: serde_json::Value) -> serde_json::Value {
        if self.form == Form::Whole && self.endpoint.kind.conduct.custom {
            metadata.set_default("continue", "");
        }
        metadata
    }

    /// The metadata comes last, because only then is it known whether there is another page.
    pub fn close_list(metadata: &serde_json::Value, out: &mut Vec<u8>) {
        out.extend_from_slice(br#"],"metadata":"#);
        push_json(out, metadata);
        out.push(b'}');
    }

    /// An object as protobuf, without an envelope. It is encoded once, for the few clients that ask.
    pub fn message<'a>(&self, object: &'a Object) -> Cow<'a, [u8]> {
        struct Encoded(u128, Box<[u8]>);
        let (api_version, kind) = self.object_type();
        let encode = || {
            protobuf::message(api_version, kind, &self.endpoint.value(object)).unwrap_or_default()
        };
        let fingerprint = self.endpoint.fingerprint;
        match (self.form == Form::Whole)
            .then(|| object.memo(|_| Encoded(fingerprint, encode().into())))
        {
            Some(Encoded(known, message)) if *known == fingerprint => Cow::Borrowed(message),
            _ => Cow::Owned(encode()),
        }
    }

    fn object_type(&self) -> (&str, &str) {
        match self.form {
            Form::Whole => (&self.endpoint.kind.api_version, &self.endpoint.kind.name),
            Form::Metadata(api_version) | Form::Table(api_version) => {
                (api_version, "PartialObjectMetadata")
            }
        }
    }

    /// One object on its own, as a get shows it.
    pub fn reply(&mut self, code: StatusCode, object: Arc<Object>, syntax: Syntax) -> Response {
        if syntax != Syntax::Protobuf {
            return reply::json(code, self.single(object), syntax);
        }
        let ((api_version, kind), message) = (self.object_type(), self.message(&object));
        let body = [&protobuf::envelope(api_version, kind, message.len()), &*message].concat();
        reply::respond(code, syntax.media_type(), body)
    }

    /// The same presentation, of another kind.
    pub fn of(self, kind: Kind) -> Self {
        Self {
            endpoint: Endpoint {
                kind: Arc::new(kind),
                definition: None,
                schema: None,
                conversion: None,
                fingerprint: 0,
            },
            cell_fields: OnceLock::new(),
            ..self
        }
    }

    pub fn item(&self, object: &Object, out: &mut Vec<u8>) {
        match self.form {
            Form::Whole => self.whole(object, self.endpoint.kind.conduct.custom, out),
            Form::Metadata(api_version) => metadata(object, api_version, out),
            Form::Table(api_version) => {
                out.extend_from_slice(br#"{"cells":"#);
                push_json(
                    out,
                    &self.endpoint.kind.rules.cells(&self.for_cells(object), self.clock.now()),
                );
                out.extend_from_slice(br#","object":"#);
                match self.row_object {
                    RowObject::Nothing => out.extend_from_slice(b"null"),
                    RowObject::Metadata => metadata(object, api_version, out),
                    RowObject::Whole => self.whole(object, true, out),
                }
                out.push(b'}');
            }
        }
    }

    /// `managedFields` is much of an object, and no built-in kind has a column for it.
    fn for_cells(&self, object: &Object) -> serde_json::Value {
        if self.endpoint.kind.conduct.custom || self.endpoint.may_convert(object) {
            return self.endpoint.value(object);
        }
        let fields = self
            .cell_fields
            .get_or_init(|| Projection::new(self.endpoint.kind.rules.cell_fields()));
        let part = if fields.is_whole() { None } else { fields.read(&object.json()) };
        part.unwrap_or_else(|| object.value_without_managed_fields())
    }

    fn whole(&self, object: &Object, with_type: bool, out: &mut Vec<u8>) {
        let (kind, shown) = (&self.endpoint.kind, self.endpoint.show(object));
        if with_type {
            open_typed(out, &kind.api_version, &kind.name);
        } else {
            out.push(b'{');
        }
        out.extend_from_slice(&shown.body());
    }
}

fn metadata(object: &Object, api_version: &str, out: &mut Vec<u8>) {
    open_typed(out, api_version, "PartialObjectMetadata");
    out.extend_from_slice(&object.metadata_member());
    out.push(b'}');
}
