//! Writes stored objects in the form that a client asked for, mostly by copying their bytes.

use std::sync::Arc;

use bytes::Bytes;
use insula_apis::json::Json;
use insula_apis::time::Clock;
use insula_apis::{ApiError, Kind};
use insula_storage::{Object, Revision};
use serde::Serialize;
use serde_json::json;

use super::accept::Form;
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
        Ok(Self { endpoint, form, row_object, clock, has_named_columns: false })
    }

    pub fn single(&mut self, object: Arc<Object>) -> Bytes {
        let is_as_stored = self.form == Form::Whole
            && !self.endpoint.may_convert(&object)
            && self.endpoint.has_type_of(&object);
        if is_as_stored {
            return object.bytes();
        }
        let mut out = Vec::with_capacity(object.json().len() + 128);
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
                close_list(&json!({"resourceVersion": object.revision().to_string()}), out);
            }
        }
    }

    /// An object that says only how far a watch has come.
    pub fn bookmark(&mut self, revision: Revision, ends_initial_events: bool, out: &mut Vec<u8>) {
        let mut metadata = json!({"resourceVersion": revision.to_string()});
        if ends_initial_events {
            metadata["annotations"] = json!({"k8s.io/initial-events-end": "true"});
        }
        let kind = &self.endpoint.kind;
        let (api_version, name) = match self.form {
            Form::Whole => (kind.api_version.as_str(), kind.name.as_str()),
            Form::Metadata(api_version) => (api_version, "PartialObjectMetadata"),
            Form::Table(api_version) => {
                self.open_list(out);
                if ends_initial_events {
                    let object = json!({"apiVersion": api_version, "kind": "PartialObjectMetadata", "metadata": metadata});
                    push_json(out, &json!({"cells": [], "object": object}));
                }
                return close_list(&json!({"resourceVersion": revision.to_string()}), out);
            }
        };
        push_json(out, &json!({"apiVersion": api_version, "kind": name, "metadata": metadata}));
    }

    /// Everything before a list's first item.
    pub fn open_list(&mut self, out: &mut Vec<u8>) {
        let kind = &self.endpoint.kind;
        match self.form {
            Form::Whole => open_typed(out, &kind.api_version, &kind.list_name),
            Form::Metadata(api_version) => {
                open_typed(out, api_version, "PartialObjectMetadataList")
            }
            Form::Table(api_version) => {
                open_typed(out, api_version, "Table");
                out.extend_from_slice(br#""columnDefinitions":"#);
                let is_first = !std::mem::replace(&mut self.has_named_columns, true);
                push_json(out, &is_first.then(|| kind.rules.columns()));
                return out.extend_from_slice(br#","rows":["#);
            }
        }
        out.extend_from_slice(br#""items":["#);
    }

    /// Everything after a list's last item.
    pub fn close_page(&self, mut metadata: serde_json::Value, out: &mut Vec<u8>) {
        if self.form == Form::Whole && self.endpoint.kind.conduct.custom {
            metadata.set_default("continue", "");
        }
        close_list(&metadata, out);
    }

    /// The same presentation, of another kind.
    pub fn of(self, kind: Kind) -> Self {
        Self {
            endpoint: Endpoint {
                kind: Arc::new(kind),
                definition: None,
                conversion: None,
                fingerprint: 0,
            },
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
                    &self.endpoint.kind.rules.cells(&self.endpoint.value(object), self.clock.now()),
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

    fn whole(&self, object: &Object, with_type: bool, out: &mut Vec<u8>) {
        let (kind, shown) = (&self.endpoint.kind, self.endpoint.show(object));
        if with_type {
            open_typed(out, &kind.api_version, &kind.name);
        } else {
            out.push(b'{');
        }
        out.extend_from_slice(shown.body());
    }
}

fn metadata(object: &Object, api_version: &str, out: &mut Vec<u8>) {
    open_typed(out, api_version, "PartialObjectMetadata");
    out.extend_from_slice(object.metadata_member());
    out.push(b'}');
}

/// The metadata comes last, because only then is it known whether there is another page.
fn close_list(metadata: &serde_json::Value, out: &mut Vec<u8>) {
    out.extend_from_slice(br#"],"metadata":"#);
    push_json(out, metadata);
    out.push(b'}');
}
