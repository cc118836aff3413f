//! `GET /clusters/root/backup`: the whole store, from one snapshot.

use axum::http::{HeaderValue, Method, header};
use axum::response::Response;
use insula_access::{Action, Rights};
use insula_apis::{ApiError, ClusterId, Reason};
use insula_storage::backend::backup;

use super::accept::Syntax;
use super::resources::method_not_allowed;
use super::{App, Exchange, reply};
use crate::verbs::no_such_resource;

impl App {
    pub(super) fn serve_backup(&self, exchange: &Exchange) -> Result<Response, ApiError> {
        if exchange.cluster != Some(ClusterId::ROOT) {
            return Err(no_such_resource());
        }
        if exchange.head.method != Method::GET {
            return Err(method_not_allowed(""));
        }
        let state = self.api.store.snapshot();
        // Asked outside `root`, where neither its bindings nor an impersonation count.
        if !Rights::of(exchange.user, &state, ClusterId::SYSTEM_ADMIN).is_operator() {
            let why = "a backup holds every workspace, so only the server's operators may take one";
            return Err(Action::on_url("get", "/backup").refusal(exchange.user, why));
        }
        let pieces = backup::write(&state, self.backup_keys.clone(), self.api.clock.now());
        let pieces = pieces.ok_or_else(|| {
            let why =
                "this server has no key to encrypt its Secrets with; give it a data directory";
            ApiError::new(Reason::Conflict, why)
        })?;
        let mut response = reply::pieces(pieces, Syntax::Json, false);
        let bytes = HeaderValue::from_static("application/octet-stream");
        response.headers_mut().insert(header::CONTENT_TYPE, bytes);
        Ok(response)
    }
}
