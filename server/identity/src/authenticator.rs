use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::User;
use insula_apis::time::Timestamp;
use insula_storage::Snapshot;
use parking_lot::RwLock;

use crate::identity::{Digest, digest_of};
use crate::jwt::Jwt;
use crate::{Identity, Oidc, TokenIssuer};

const MOST_REMEMBERED: usize = 16_384;
/// Longer tokens are verified each time, which bounds the memory of the remembered ones.
const LONGEST_REMEMBERED: usize = 8 << 10;
/// A key that its issuer withdraws stops working within this many seconds of our noticing.
const REMEMBERED_SECONDS: i64 = 60;

pub struct Authenticator {
    fixed: HashMap<Digest, Arc<Identity>>,
    issuer: Arc<TokenIssuer>,
    oidc: Option<Oidc>,
    /// With the second in which each was verified.
    verified: RwLock<HashMap<Digest, (Arc<Identity>, i64)>>,
}

impl Authenticator {
    pub fn new(tokens: Vec<(String, User)>, issuer: Arc<TokenIssuer>, oidc: Option<Oidc>) -> Self {
        let entry =
            |(token, user): (String, User)| (digest_of(token.as_bytes()), Arc::new(user.into()));
        Self {
            fixed: tokens.into_iter().map(entry).collect(),
            issuer,
            oidc,
            verified: RwLock::default(),
        }
    }

    /// Whom a token stands for now. The caller checks whom it is meant for.
    pub async fn identify(
        &self,
        token: &str,
        state: &Snapshot,
        now: Timestamp,
    ) -> Option<Arc<Identity>> {
        let digest = digest_of(token.as_bytes());
        if let Some(identity) = self.fixed.get(&digest) {
            return Some(identity.clone());
        }
        let remembered = self.verified.read().get(&digest).cloned();
        let identity = match remembered {
            Some((identity, second)) if now.as_second() - second < REMEMBERED_SECONDS => identity,
            _ => {
                let identity = Arc::new(Box::pin(self.verify(token, now)).await?);
                if token.len() <= LONGEST_REMEMBERED {
                    self.remember(digest, identity.clone(), now);
                }
                identity
            }
        };
        identity.holds(state, now).then_some(identity)
    }

    async fn verify(&self, token: &str, now: Timestamp) -> Option<Identity> {
        let jwt = Jwt::parse(token).filter(|jwt| jwt.has_begun(now))?;
        match self.issuer.verify(&jwt, token) {
            Some(identity) => Some(identity),
            None => self.oidc.as_ref()?.verify(&jwt, now).await,
        }
    }

    fn remember(&self, digest: Digest, identity: Arc<Identity>, now: Timestamp) {
        let mut verified = self.verified.write();
        if verified.len() >= MOST_REMEMBERED {
            verified.clear();
        }
        verified.insert(digest, (identity, now.as_second()));
    }
}
