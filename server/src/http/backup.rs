//! `GET /clusters/root/backup`: the whole store, from one snapshot.

use axum::http::{HeaderValue, header};
use axum::response::Response;
use insula_apis::{ApiError, Reason};
use insula_storage::backend::backup;

use super::accept::Syntax;
use super::{App, Exchange, reply};

impl App {
    pub(super) fn serve_backup(&self, exchange: &Exchange) -> Result<Response, ApiError> {
        let why = "a backup holds every workspace, so only the server's operators may take one";
        let state = exchange.require_operator("/backup", why)?;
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
