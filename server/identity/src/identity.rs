use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use insula_apis::User;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_storage::{Key, Object, Snapshot};
use smol_str::SmolStr;

/// Tokens are looked up by this, so that the time a lookup takes says nothing about them.
pub type Digest = [u8; 32];

pub fn digest_of(token: &[u8]) -> Digest {
    digest(&SHA256, token).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

/// A user, and for how long the proof of that holds.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub user: User,
    pub expires: Option<Timestamp>,
    /// Whom the token is meant for. None stands for this server.
    pub audiences: Vec<String>,
    /// Objects in the user's home cluster.
    pub anchors: Vec<Anchor>,
}

/// An object that an identity lasts no longer than.
#[derive(Clone, Debug)]
pub struct Anchor {
    pub key: Key,
    pub(crate) proof: Proof,
}

#[derive(Clone, Debug)]
pub(crate) enum Proof {
    Uid(SmolStr),
    /// The Secret must still hold this token.
    Token(Digest),
}

struct StoredToken(Digest);

impl Anchor {
    fn is(&self, object: &Object) -> bool {
        let stored_token = |secret: &Object| {
            let token = STANDARD.decode(secret.value().at("data.token").text());
            StoredToken(digest_of(&token.unwrap_or_default()))
        };
        match &self.proof {
            Proof::Uid(uid) => object.meta().uid == *uid,
            Proof::Token(token) => object.memo(stored_token).0 == *token,
        }
    }
}

impl From<User> for Identity {
    fn from(user: User) -> Self {
        Self { user, ..Self::default() }
    }
}

impl Identity {
    /// Whether only a restart can end it.
    pub fn is_permanent(&self) -> bool {
        self.expires.is_none() && self.anchors.is_empty()
    }

    pub fn holds(&self, state: &Snapshot, now: Timestamp) -> bool {
        // A pod's deletion time is the end of its grace period, and it keeps its token until then.
        let is_there = |anchor: &Anchor| {
            let object = self.user.home().and_then(|home| state.get(home, &anchor.key));
            object.is_some_and(|it| {
                anchor.is(it) && it.meta().deletion_timestamp.is_none_or(|due| now < due)
            })
        };
        self.expires.is_none_or(|end| now < end) && self.anchors.iter().all(is_there)
    }

    pub fn is_meant_for(&self, audience: &str) -> bool {
        match &self.audiences[..] {
            [] => audience == crate::AUDIENCE,
            audiences => audiences.iter().any(|own| own == audience),
        }
    }
}
