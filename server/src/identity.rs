//! Who is asking, and whether they may.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use insula_apis::{ApiError, Reason};

const PRIVILEGED_GROUP: &str = "system:masters";

#[derive(Debug)]
pub struct User {
    pub name: &'static str,
    pub groups: &'static [&'static str],
}

impl User {
    /// The administrator of every workspace.
    pub const ADMIN: Self =
        Self { name: "kcp-admin", groups: &["system:kcp:admin", "system:authenticated"] };
    pub const SHARD_ADMIN: Self =
        Self { name: "shard-admin", groups: &[PRIVILEGED_GROUP, "system:authenticated"] };
    /// The server itself, and its controllers.
    pub const SERVER: Self = Self { name: "system:apiserver", groups: &[PRIVILEGED_GROUP] };

    pub fn is_privileged(&self) -> bool {
        self.groups.contains(&PRIVILEGED_GROUP)
    }

    /// Guards what lies outside any one workspace: wildcard requests and system clusters.
    pub fn require_privilege(&self, place: &str) -> Result<(), ApiError> {
        if self.is_privileged() {
            return Ok(());
        }
        let message = format_args!(
            "forbidden: User {:?} cannot access {place}: that needs the group {PRIVILEGED_GROUP}",
            self.name
        );
        Err(ApiError::new(Reason::Forbidden, message))
    }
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
