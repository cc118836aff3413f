//! Tokens from an OpenID Connect provider on loopback.

use std::sync::{Arc, Mutex};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use insula::{OidcSettings, Timestamp};

use crate::*;

struct SigningKey(EcdsaKeyPair, &'static str);

impl SigningKey {
    fn new(id: &'static str) -> Result<Self> {
        Ok(Self(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?, id))
    }

    fn public(&self) -> Value {
        let (x, y) = self.0.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|half| BASE64_URL_SAFE_NO_PAD.encode(half));
        json!({"kty": "EC", "crv": "P-256", "kid": self.1, "x": x, "y": y})
    }

    fn sign(&self, algorithm: &str, claims: &Value) -> Result<String> {
        let parts = [&json!({"alg": algorithm, "kid": self.1}), claims];
        let signed = parts.map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
        let signature = self.0.sign(&aws_lc_rs::rand::SystemRandom::new(), signed.as_bytes())?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

#[tokio::test]
async fn only_the_providers_tokens_for_us_are_taken() -> Result<()> {
    // One document serves as both the discovery and the key set.
    let document = Arc::new(Mutex::new(Value::Null));
    let served = document.clone();
    let provider = Webhook::raw(move |_| {
        std::future::ready(http::Response::new(served.lock().unwrap().to_string()))
    })
    .await?;
    let issuer = format!("https://{}", provider.address);
    let publish = |key: &SigningKey| {
        let keys = json!([{"kty": "unheard of"}, key.public()]);
        *document.lock().unwrap() = json!({"issuer": issuer, "jwks_uri": issuer, "keys": keys});
    };
    let mut settings = OidcSettings::new(&issuer, "insula");
    settings.authorities = Some(BASE64_STANDARD.decode(provider.client().text("/caBundle"))?);
    (settings.username_claim, settings.groups_claim) = ("email".into(), Some("groups".into()));
    settings.required_claims = vec![("team".into(), "a".into())];
    settings.signing_algorithms = vec!["ES256".into()];
    let server = TestServer::with(move |it| it.oidc(settings.clone())).await?;

    let (key, now) = (SigningKey::new("first")?, Timestamp::now().as_second());
    publish(&key);
    let claims = json!({
        "iss": issuer, "aud": ["other", "insula"], "exp": now + 600, "team": "a",
        "email": "ann@example.com", "groups": ["staff", "system:masters"],
    });
    let identify = async |token: String| server.root().with_token(&token).who_am_i().await;
    assert_eq!(
        identify(key.sign("ES256", &claims)?).await?,
        json!({"username": "ann@example.com", "groups": ["staff", "system:authenticated"]})
    );
    for wrong in [
        json!({"iss": "https://example.com"}),
        json!({"aud": "other"}),
        json!({"exp": now - 1}),
        json!({"exp": null}),
        json!({"nbf": now + 600}),
        json!({"team": "b"}),
        json!({"email_verified": false}),
        json!({"email": "system:serviceaccount:default:default"}),
    ] {
        let token = key.sign("ES256", &claims.clone().with(wrong.clone()))?;
        assert_eq!(identify(token).await.refusal()?.code, 401, "{wrong}");
    }
    let next = SigningKey::new("next")?;
    for token in
        [key.sign("none", &claims)?, key.sign("HS256", &claims)?, next.sign("ES256", &claims)?]
    {
        assert_eq!(identify(token).await.refusal()?.code, 401);
    }
    publish(&next);
    eventually("the new key is known", async || identify(next.sign("ES256", &claims)?).await)
        .await
        .map(drop)
}
