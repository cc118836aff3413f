//! Service accounts' tokens, with upstream's claims and kcp's for the workspace.

use std::sync::LazyLock;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::user::SERVICE_ACCOUNT_PREFIX;
use insula_apis::{ClusterId, Resource, User};
use insula_storage::{Key, Object};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey};
use serde_json::{Value, json};

use crate::identity::{Proof, digest_of};
use crate::jwt::{self, Jwt};
use crate::{Anchor, Identity};

/// The issuer of requested tokens, and the audience that this server answers to.
pub const AUDIENCE: &str = "https://kubernetes.default.svc";
/// The issuer of tokens that are kept in Secrets, and the start of their claims' names.
const SECRET_ISSUER: &str = "kubernetes/serviceaccount";
const SECRET_CLAIMS: &str = "kubernetes.io/serviceaccount";
/// What a token can be bound to: its claim, where it is stored, and whether in a namespace.
static BINDABLE: [(&str, Resource, bool); 3] = [
    ("pod", Resource::PODS, true),
    ("secret", Resource::SECRETS, true),
    ("node", Resource::of("nodes"), false),
];

pub struct TokenIssuer(LazyLock<Keys, Box<dyn FnOnce() -> Keys + Send>>);

struct Keys {
    private: EncodingKey,
    public: DecodingKey,
}

fn subject(account: &Object) -> String {
    format!("{SERVICE_ACCOUNT_PREFIX}{}:{}", account.key().namespace, account.key().name)
}

fn reference(object: &Object) -> Value {
    json!({"name": object.key().name, "uid": object.meta().uid})
}

impl TokenIssuer {
    /// Takes a P-256 key as PKCS #8, and its public point. `None` if it cannot sign.
    pub fn new(private: &[u8], public: &[u8]) -> Option<Self> {
        let private = EncodingKey::from_ec_der(private);
        jwt::sign(&Value::Null, Algorithm::ES256, &private)?;
        let keys = Keys { private, public: DecodingKey::from_ec_der(public) };
        Some(Self(LazyLock::new(Box::new(|| keys))))
    }

    /// Makes a key when it first needs one, and keeps that only in memory.
    pub fn ephemeral() -> Self {
        Self(LazyLock::new(Box::new(|| {
            let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING);
            let pair = pair.expect("the system has randomness");
            let private = pair.to_pkcs8v1().expect("a new key can be written");
            Keys {
                private: EncodingKey::from_ec_der(private.as_ref()),
                public: DecodingKey::from_ec_der(pair.public_key().as_ref()),
            }
        })))
    }

    fn sign(&self, claims: &Value) -> String {
        jwt::sign(claims, Algorithm::ES256, &self.0.private).expect("the key has signed before")
    }

    /// Where an object of this kind is stored, if a token can be bound to one.
    pub fn bindable(kind: &str, namespace: &str, name: &str) -> Option<Key> {
        let (_, resource, namespaced) =
            BINDABLE.iter().find(|(claim, ..)| claim.eq_ignore_ascii_case(kind))?;
        Some(Key::new(resource, if *namespaced { namespace } else { "" }, name))
    }

    /// The answer to a TokenRequest.
    pub fn requested(
        &self,
        account: &Object,
        bound: Option<&Object>,
        audiences: &Value,
        (now, expires): (Timestamp, Timestamp),
        id: &str,
    ) -> String {
        let mut private = json!({
            "clusterName": account.cluster().as_str(),
            "namespace": account.key().namespace,
            "serviceaccount": reference(account),
        });
        if let Some(bound) = bound {
            private[bound.kind().to_lowercase()] = reference(bound);
        }
        self.sign(&json!({
            "iss": AUDIENCE,
            "sub": subject(account),
            "aud": audiences,
            "iat": now.as_second(),
            "nbf": now.as_second(),
            "exp": expires.as_second(),
            "jti": id,
            "kubernetes.io": private,
        }))
    }

    /// A token that holds for as long as the Secret with this name holds it.
    pub fn for_secret(&self, account: &Object, secret: &str) -> String {
        let mut claims = json!({"iss": SECRET_ISSUER, "sub": subject(account)});
        for (name, value) in [
            ("clusterName", account.cluster().as_str()),
            ("namespace", &account.key().namespace),
            ("secret.name", secret),
            ("service-account.name", &account.key().name),
            ("service-account.uid", &account.meta().uid),
        ] {
            claims[format!("{SECRET_CLAIMS}/{name}")] = value.into();
        }
        self.sign(&claims)
    }

    pub(crate) fn verify(&self, jwt: &Jwt, token: &str) -> Option<Identity> {
        match jwt.claims["iss"].text() {
            AUDIENCE if jwt.is_signed_by(&self.0.public) => read_requested(jwt),
            SECRET_ISSUER if jwt.is_signed_by(&self.0.public) => read_stored(&jwt.claims, token),
            _ => None,
        }
    }
}

fn account(cluster: &str, namespace: &str, name: &str, uid: &str) -> Option<Identity> {
    let full_name = format!("{SERVICE_ACCOUNT_PREFIX}{namespace}:{name}");
    let groups = User::service_account_groups(namespace);
    let mut user = User { uid: uid.into(), ..User::authenticated(&full_name, groups) };
    user.settle_in(ClusterId::parse(cluster)?);
    let key = Key::new(&Resource::SERVICE_ACCOUNTS, namespace, name);
    Some(Identity { anchors: vec![Anchor { key, proof: Proof::Uid(uid.into()) }], ..user.into() })
}

fn read_requested(jwt: &Jwt) -> Option<Identity> {
    let claims = &jwt.claims["kubernetes.io"];
    let [cluster, namespace, name, uid] =
        ["clusterName", "namespace", "serviceaccount.name", "serviceaccount.uid"]
            .map(|path| claims.at(path).text());
    let mut identity = account(cluster, namespace, name, uid)?;
    let mut add_extra = |name: &str, value: &str| {
        let key = format!("authentication.kubernetes.io/{name}");
        identity.user.extra.insert(key.into(), vec![value.into()]);
    };
    add_extra("credential-id", &format!("JTI={}", jwt.claims["jti"].text()));
    for (kind, ..) in BINDABLE.iter().filter(|(kind, ..)| !claims[kind].is_null()) {
        let [name, uid] = ["name", "uid"].map(|field| claims[kind][field].text());
        let key = TokenIssuer::bindable(kind, namespace, name)?;
        if key.resource != Resource::SECRETS {
            add_extra(&format!("{kind}-name"), name);
            add_extra(&format!("{kind}-uid"), uid);
        }
        identity.anchors.push(Anchor { key, proof: Proof::Uid(uid.into()) });
    }
    let audiences = jwt.texts("aud").map(String::from).collect();
    Some(Identity { expires: Some(jwt.expiry()?), audiences, ..identity })
}

fn read_stored(claims: &Value, token: &str) -> Option<Identity> {
    let [cluster, namespace, secret, name, uid] =
        ["clusterName", "namespace", "secret.name", "service-account.name", "service-account.uid"]
            .map(|name| claims[format!("{SECRET_CLAIMS}/{name}")].text());
    let mut identity = account(cluster, namespace, name, uid)?;
    let proof = Proof::Token(digest_of(token.as_bytes()));
    identity.anchors.push(Anchor { key: Key::new(&Resource::SECRETS, namespace, secret), proof });
    Some(identity)
}
