//! The requests behind `insula ws export` and `insula ws import`.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderValue, Method, header};
use axum::response::Response;
use http_body_util::BodyExt;
use insula_apis::{ApiError, Reason, Resource};
use insula_transfer::{Export, MEDIA_TYPE, MOST_BYTES, Unreadable};
use tokio::time::{Instant, timeout_at};

use super::accept::Syntax;
use super::resources::present;
use super::{Exchange, header_text, reply};
use crate::verbs::{Call, Destination};

/// Others wait for their turn while an upload lasts.
const LONGEST_UPLOAD: Duration = Duration::from_secs(600);

fn unreadable(why: Unreadable) -> ApiError {
    let is_large = why == Unreadable::TooLarge;
    let reason = if is_large { Reason::RequestEntityTooLarge } else { Reason::BadRequest };
    ApiError::new(reason, format_args!("cannot import the file: {why}"))
}

async fn receive(mut body: Body, most: usize, patience: Duration) -> Result<String, ApiError> {
    let (mut bytes, deadline) = (Vec::new(), Instant::now() + LONGEST_UPLOAD);
    loop {
        if bytes.len() as u64 + body.size_hint().lower() > most as u64 {
            let why = format_args!("cannot import the file: the limit here is {most} bytes");
            return Err(ApiError::new(Reason::RequestEntityTooLarge, why));
        }
        let next = timeout_at(deadline.min(Instant::now() + patience), body.frame()).await;
        let next = next.map_err(|_| ApiError::new(Reason::Timeout, "the upload is too slow"))?;
        match next.transpose().map_err(|_| unreadable(Unreadable::Truncated))? {
            Some(frame) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            None => return String::from_utf8(bytes).map_err(|_| unreadable(Unreadable::Foreign)),
        }
    }
}

impl Exchange<'_> {
    /// A subresource of its own, so that roles and the audit log tell it from a plain read.
    pub(super) fn is_export(&self, resource: &Resource, subresource: &str) -> bool {
        subresource == "export"
            && *resource == Resource::LOGICAL_CLUSTERS
            && self.head.method == Method::GET
            && self.passage.is_none()
    }

    /// An import is a way to create a Workspace, and takes the same right.
    pub(super) fn is_import(&self, call: &Call, verb: &str) -> bool {
        call.endpoint.kind.resource == Resource::WORKSPACES
            && verb == "create"
            && self.passage.is_none()
            && header_text(self.head, header::CONTENT_TYPE) == Some(MEDIA_TYPE)
    }

    pub(super) async fn export(&self) -> Result<Response, ApiError> {
        let cluster = self.cluster.filter(|it| !it.is_system());
        let cluster = cluster.ok_or_else(|| ApiError::bad_request("name a workspace to export"))?;
        let (api, user) = (self.api.clone(), self.user.clone());
        let pieces = self.api.run_aside(cluster, move || api.export(cluster, &user)).await??;
        let mut response = reply::pieces(pieces, Syntax::Json, false);
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        Ok(response)
    }

    pub(super) async fn import(
        &mut self,
        call: &Call<'_>,
        body: Body,
    ) -> Result<Response, ApiError> {
        let presentation = self.renderer(&call.endpoint, false)?;
        let asked = self.query.write_options(None, "insula")?;
        let _turn = self.api.import_turn(call.cluster, &self.user.name).await;
        let most = MOST_BYTES.min(self.api.capacity.bytes());
        let text = receive(body, most, self.patience).await?;
        let export = Export::read(&text).map_err(unreadable)?;
        self.notes
            .annotate("insula.dev/imported-objects".into(), &export.entries.len().to_string());
        let stated = || self.query.stated_write_options();
        let options = self.write_options(asked, &stated);
        let (name, type_name) = (self.query.text("name"), self.query.text("type"));
        let destination = Destination { call, name, type_name };
        let written = self.api.import(destination, export, options, self.notes).await?;
        present(self.api, call, written, presentation).await
    }
}
