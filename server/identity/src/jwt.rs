//! JSON Web Tokens. The provider is named here, because the library's default is process-wide.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use jsonwebtoken::crypto::aws_lc::DEFAULT_PROVIDER;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey};
use serde_json::{Value, json};

/// How far an issuer's clock may be ahead of ours, in seconds.
const SKEW: i64 = 60;

/// A token whose signature has not been checked.
pub struct Jwt<'a> {
    pub algorithm: Algorithm,
    pub key_id: Option<String>,
    pub claims: Value,
    signed: &'a str,
    signature: Vec<u8>,
}

impl<'a> Jwt<'a> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let json = |part| serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let header = json(header).filter(|header| header["crit"].is_null())?;
        Some(Self {
            algorithm: header["alg"].text().parse().ok()?,
            key_id: header["kid"].as_str().map(String::from),
            claims: json(claims)?,
            signed,
            signature: URL_SAFE_NO_PAD.decode(signature).ok()?,
        })
    }

    /// False also if the token names an algorithm that is not the key's kind.
    pub fn is_signed_by(&self, key: &DecodingKey) -> bool {
        let verifier = (DEFAULT_PROVIDER.verifier_factory)(&self.algorithm, key);
        key.family().algorithms().contains(&self.algorithm)
            && verifier.is_ok_and(|it| it.verify(self.signed.as_bytes(), &self.signature).is_ok())
    }

    fn time(&self, claim: &str) -> Option<Timestamp> {
        Timestamp::from_second(self.claims[claim].as_f64()? as i64).ok()
    }

    pub fn expiry(&self) -> Option<Timestamp> {
        self.time("exp")
    }

    pub fn has_begun(&self, now: Timestamp) -> bool {
        self.time("nbf").is_none_or(|start| start.as_second() <= now.as_second() + SKEW)
    }

    /// A claim that may be one string or a list of them.
    pub fn texts(&self, claim: &str) -> impl Iterator<Item = &str> {
        let claim = &self.claims[claim];
        claim.as_str().into_iter().chain(claim.items().iter().filter_map(Value::as_str))
    }
}

pub fn sign(claims: &Value, algorithm: Algorithm, key: &EncodingKey) -> Option<String> {
    let part = |value: &Value| URL_SAFE_NO_PAD.encode(value.to_string());
    let signed = format!("{}.{}", part(&json!({"alg": algorithm, "typ": "JWT"})), part(claims));
    let signer = (DEFAULT_PROVIDER.signer_factory)(&algorithm, key).ok()?;
    let signature = signer.try_sign(signed.as_bytes()).ok()?;
    Some(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
