//! The server's keys, made on first use and kept in `keys/`.

mod authority;
mod kubeconfig;
mod tls;

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use insula_identity::TokenIssuer;
pub use insula_storage::backend::{create_private_folder, write_private_file};
use rcgen::KeyPair;

pub use self::authority::Authority;
pub use self::tls::{Source, Tls, last_certificate};
use crate::StartError;
use crate::text_file::{read_file, unusable};

pub const ADMIN: &str = "kcp-admin";
pub const SHARD_ADMIN: &str = "shard-admin";

const AUTHORITY_CERTIFICATE: &str = "ca.crt";
const SIGNING_KEY: &str = "service-account.key";
const ADMIN_TOKEN: &str = "admin.token";
const SHARD_ADMIN_TOKEN: &str = "shard-admin.token";
/// 32 bytes in base64.
const TOKEN_LENGTH: usize = 43;
const REMEDY: &str = "put back a copy, or delete it to get a new one, with which old kubeconfigs \
                      and tokens may not work";

pub struct Credentials {
    pub authority: Authority,
    /// What clients have to trust, as PEM.
    pub trust_bundle: String,
    pub tokens: Arc<TokenIssuer>,
    pub admin_token: String,
    pub shard_admin_token: String,
}

impl Credentials {
    /// For a server that has neither a folder nor a listener, and should start at once.
    pub fn quick() -> Result<Self, StartError> {
        let key = Authority::new_quick_key()?;
        Ok(Self {
            tokens: Arc::new(TokenIssuer::ephemeral()),
            trust_bundle: Authority::new_certificate(&key)?,
            authority: Authority { key },
            admin_token: new_token(),
            shard_admin_token: new_token(),
        })
    }

    /// What has to be the same on all replicas, for them to accept each other's clients.
    pub fn shared_in(folder: &Path) -> Result<Vec<u8>, StartError> {
        let words = |text: &str| Ok::<String, Infallible>(text.split_whitespace().collect());
        let files = [AUTHORITY_CERTIFICATE, SIGNING_KEY, ADMIN_TOKEN, SHARD_ADMIN_TOKEN];
        let texts = files.into_iter().map(|name| read_file(&folder.join(name), words));
        Ok(texts.collect::<Result<String, _>>()?.into_bytes())
    }

    /// Without a folder, they last as long as the process.
    pub fn load_or_create(folder: Option<&Path>) -> Result<Self, StartError> {
        let key = kept(folder, "ca.key", Authority::new_key, |pem| {
            KeyPair::from_pem(pem).map(|_| pem.to_owned()).or(Err("it holds no key in PKCS #8 PEM"))
        })?;
        let certify = || Authority::new_certificate(&key);
        let trust_bundle = kept(folder, AUTHORITY_CERTIFICATE, certify, |pem| {
            let fits = Authority::is_certified(&key, pem);
            fits.then(|| pem.to_owned()).ok_or("it is not the certificate of ca.key")
        })?;
        let tokens = kept(folder, SIGNING_KEY, Authority::new_key, |pem| {
            let key = KeyPair::from_pem(pem).ok();
            key.and_then(|key| TokenIssuer::new(key.serialized_der(), key.public_key_raw()))
                .ok_or("it holds no P-256 key in PKCS #8 PEM")
        })?;
        let token = |name| kept(folder, name, || Ok(new_token() + "\n"), whole_token);
        Ok(Self {
            tokens: Arc::new(tokens),
            trust_bundle,
            authority: Authority { key },
            admin_token: token(ADMIN_TOKEN)?,
            shard_admin_token: token(SHARD_ADMIN_TOKEN)?,
        })
    }
}

fn new_token() -> String {
    URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

/// One that was cut short could be guessed.
fn whole_token(text: &str) -> Result<String, &'static str> {
    let token = text.trim();
    let is_whole = token.len() >= TOKEN_LENGTH && token.bytes().all(|it| it.is_ascii_graphic());
    is_whole.then(|| token.into()).ok_or("it holds no token of 43 or more characters")
}

/// Reads a file in `folder`, which is made first if it is missing.
fn kept<T>(
    folder: Option<&Path>,
    name: &str,
    make: impl FnOnce() -> Result<String, StartError>,
    parse: impl FnOnce(&str) -> Result<T, &'static str>,
) -> Result<T, StartError> {
    let Some(path) = folder.map(|folder| folder.join(name)) else {
        return parse(&make()?).map_err(|why| unusable(name.as_ref(), why));
    };
    if matches!(path.try_exists(), Ok(false)) {
        let written = write_private_file(&path, &make()?);
        written.map_err(|error| StartError::File { path: path.clone(), error })?;
    }
    read_file(&path, |text| parse(text).map_err(|why| format!("{why}; {REMEDY}")))
}
