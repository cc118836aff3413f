//! `GET /metrics`. It belongs to no workspace, and `root`'s bindings say who may read it.

use std::sync::Arc;

use axum::http::{Method, StatusCode};
use axum::response::Response;
use insula_apis::ApiError;
use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;

use super::resources::method_not_allowed;
use super::{App, reply};
use crate::Metrics;

impl App {
    pub(super) async fn serve_metrics(
        self: &Arc<Self>,
        method: &Method,
        names_workspace: bool,
    ) -> Result<Response, ApiError> {
        if names_workspace {
            let why =
                "a workspace has no metrics; the server's are at /metrics, without /clusters/\n";
            return Ok(reply::respond(StatusCode::NOT_IMPLEMENTED, "text/plain", why));
        }
        if !matches!(*method, Method::GET | Method::HEAD) {
            return Err(method_not_allowed(""));
        }
        let metrics = Metrics(Arc::downgrade(self));
        let text = tokio::task::spawn_blocking(move || metrics.text()).await;
        Ok(reply::respond(StatusCode::OK, CONTENT_TYPE, text.map_err(ApiError::internal)?))
    }
}
