//! Tokens of an OpenID Connect provider, whose keys are fetched when first needed.

use std::sync::Arc;
use std::time::Duration;

use insula_apis::User;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_outbound::http::{Request, Uri};
use insula_outbound::{Allowance, Client, Limits, Route, Trust};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::Identity;
use crate::jwt::Jwt;

const FETCH: Limits = Limits { time: Duration::from_secs(5), reply_bytes: 1 << 20 };
/// In seconds: tokens with unknown keys cause no more than one fetch in this time.
const LEAST_AGE: i64 = 1;
/// In seconds: older keys are fetched again, so that withdrawn ones stop working.
const GREATEST_AGE: i64 = 300;

/// As kube-apiserver's `--oidc-*` flags.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OidcSettings {
    pub issuer_url: String,
    pub client_id: String,
    /// PEM. Without it, the system's roots are trusted.
    pub authorities: Option<Vec<u8>>,
    pub username_claim: String,
    /// By default `<issuer>#`, or nothing if the claim is `email`. `-` also means nothing.
    pub username_prefix: Option<String>,
    pub groups_claim: Option<String>,
    pub groups_prefix: String,
    pub required_claims: Vec<(String, String)>,
    pub signing_algorithms: Vec<String>,
}

impl OidcSettings {
    pub fn new(issuer_url: impl Into<String>, client_id: impl Into<String>) -> Self {
        Self {
            issuer_url: issuer_url.into(),
            client_id: client_id.into(),
            authorities: None,
            username_claim: "sub".into(),
            username_prefix: None,
            groups_claim: None,
            groups_prefix: String::new(),
            required_claims: Vec::new(),
            signing_algorithms: vec!["RS256".into()],
        }
    }

    fn user(&self, jwt: &Jwt) -> Option<User> {
        let (claims, is_email) = (&jwt.claims, self.username_claim == "email");
        let name = claims[&self.username_claim].as_str().filter(|name| !name.is_empty())?;
        let name = match self.username_prefix.as_deref() {
            None | Some("") if !is_email => format!("{}#{name}", self.issuer_url),
            None | Some("-") => name.to_owned(),
            Some(prefix) => format!("{prefix}{name}"),
        };
        // The provider's users must not be able to choose the names that carry rights of their own.
        let is_reserved = |name: &String| name.starts_with("system:");
        let is_unverified = is_email && claims.get("email_verified").is_some_and(|it| *it != true);
        if is_reserved(&name) || is_unverified {
            return None;
        }
        let groups = self.groups_claim.iter().flat_map(|claim| jwt.texts(claim));
        let groups = groups.map(|group| format!("{}{group}", self.groups_prefix));
        Some(User::authenticated(&name, groups.filter(|group| !is_reserved(group))))
    }
}

pub struct Oidc {
    settings: OidcSettings,
    algorithms: Vec<Algorithm>,
    client: Client,
    keys: Mutex<Arc<Keys>>,
    fetching: tokio::sync::Mutex<()>,
}

#[derive(Clone, Default)]
struct Keys {
    by_id: Vec<(Option<String>, DecodingKey)>,
    /// When the last fetch began, whether or not it succeeded.
    second: i64,
}

impl Keys {
    fn signed(&self, jwt: &Jwt) -> bool {
        let named = self.by_id.iter().filter(|(id, _)| jwt.key_id.is_none() || *id == jwt.key_id);
        named.map(|(_, key)| key).any(|key| jwt.is_signed_by(key))
    }
}

impl Oidc {
    /// Contacts nobody, so the server starts even while the provider is down.
    pub fn new(settings: OidcSettings) -> Result<Self, String> {
        let url = settings.issuer_url.parse::<Uri>().ok();
        if url.is_none_or(|url| url.scheme_str() != Some("https") || url.query().is_some()) {
            return Err(format!("the issuer {:?} is not an https URL", settings.issuer_url));
        }
        if settings.client_id.is_empty() {
            return Err("the client id is empty".into());
        }
        let algorithm = |name: &String| {
            let is_shared = |it: &Algorithm| AlgorithmFamily::Hmac.algorithms().contains(it);
            let algorithm = name.parse().ok().filter(|it| !is_shared(it));
            algorithm.ok_or_else(|| format!("{name:?} is not a public-key signing algorithm"))
        };
        let algorithms =
            settings.signing_algorithms.iter().map(algorithm).collect::<Result<_, _>>()?;
        let trust = settings.authorities.as_deref().map_or_else(Trust::system, Trust::bundle);
        let trust = trust.map_err(|why| why.to_string())?;
        let client = Client::new(&trust, Route::Anywhere, Allowance::default());
        Ok(Self {
            settings,
            algorithms,
            client,
            keys: Mutex::default(),
            fetching: Default::default(),
        })
    }

    pub(crate) async fn verify(&self, jwt: &Jwt<'_>, now: Timestamp) -> Option<Identity> {
        let settings = &self.settings;
        let is_ours = jwt.claims["iss"] == settings.issuer_url
            && jwt.texts("aud").any(|audience| audience == settings.client_id)
            && settings.required_claims.iter().all(|(name, value)| jwt.claims[name] == *value)
            && self.algorithms.contains(&jwt.algorithm);
        let expires = jwt.expiry().filter(|end| is_ours && now < *end)?;
        let user = settings.user(jwt)?;
        let known = self.keys.lock().clone();
        let is_signed = (now.as_second() - known.second < GREATEST_AGE && known.signed(jwt))
            || self.refresh(now).await.signed(jwt);
        is_signed.then(|| Identity { expires: Some(expires), ..user.into() })
    }

    /// While the provider cannot be reached, the keys that it last gave stay in use.
    async fn refresh(&self, now: Timestamp) -> Arc<Keys> {
        let _turn = self.fetching.lock().await;
        let known = self.keys.lock().clone();
        if now.as_second() - known.second < LEAST_AGE {
            return known;
        }
        let by_id = self.fetch_keys().await.unwrap_or_else(|why| {
            tracing::warn!(
                issuer = self.settings.issuer_url,
                why,
                "cannot fetch the provider's keys"
            );
            known.by_id.clone()
        });
        let keys = Arc::new(Keys { by_id, second: now.as_second() });
        *self.keys.lock() = keys.clone();
        keys
    }

    async fn fetch_keys(&self) -> Result<Vec<(Option<String>, DecodingKey)>, String> {
        let issuer = &self.settings.issuer_url;
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let discovery = self.fetch(&url).await?;
        if discovery["issuer"] != *issuer {
            return Err(format!("{url} names the issuer {}", discovery["issuer"]));
        }
        let set = self.fetch(discovery["jwks_uri"].text()).await?;
        let for_signing = set["keys"].items().iter().filter(|key| key["use"] != "enc");
        let keys = for_signing.filter_map(|key| Jwk::deserialize(key).ok());
        Ok(keys
            .filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?)))
            .collect())
    }

    async fn fetch(&self, url: &str) -> Result<Value, String> {
        let fail = |why: &dyn std::fmt::Display| format!("{url}: {why}");
        let request = Request::get(url).body(Default::default()).map_err(|why| fail(&why))?;
        let reply = self.client.send(request, FETCH).await.map_err(|why| fail(&why))?;
        if !reply.status().is_success() {
            return Err(fail(&reply.status()));
        }
        serde_json::from_slice(reply.body()).map_err(|why| fail(&why))
    }
}
