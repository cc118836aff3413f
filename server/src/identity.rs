//! Who is asking, and whether they may.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use insula_apis::user::PRIVILEGED_GROUP;
use insula_apis::{ApiError, Reason, User};

pub const ADMIN: &str = "kcp-admin";
pub const SHARD_ADMIN: &str = "shard-admin";

/// Guards what lies outside any one workspace: wildcard requests and system clusters.
pub fn require_privilege(user: &User, place: &str) -> Result<(), ApiError> {
    if user.is_privileged() {
        return Ok(());
    }
    let message = format_args!(
        "forbidden: User {:?} cannot access {place}: that needs the group {PRIVILEGED_GROUP}",
        user.name
    );
    Err(ApiError::new(Reason::Forbidden, message))
}

pub struct Authenticator {
    pub tokens: Vec<(String, User)>,
}

impl Authenticator {
    /// Takes the value of the `Authorization` header.
    pub fn authenticate(&self, authorization: Option<&str>) -> Result<&User, ApiError> {
        let (scheme, token) = authorization.and_then(|it| it.split_once(' ')).unwrap_or_default();
        let matches = |known: &str| {
            verify_slices_are_equal(known.as_bytes(), token.trim().as_bytes()).is_ok()
        };
        let found = self.tokens.iter().find(|(known, _)| matches(known));
        match found {
            Some((_, user)) if scheme.eq_ignore_ascii_case("bearer") => Ok(user),
            _ => Err(ApiError::new(Reason::Unauthorized, "Unauthorized")),
        }
    }
}
