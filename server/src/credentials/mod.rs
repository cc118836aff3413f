//! The server's keys, made on first use and kept in `keys/`.

mod authority;
mod kubeconfig;
mod tls;

use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use insula_identity::TokenIssuer;
pub use insula_storage::backend::{create_private_folder, write_private_file};
use rcgen::KeyPair;

pub use self::authority::Authority;
pub use self::tls::{Source, Tls};
use crate::StartError;

pub const ADMIN: &str = "kcp-admin";
pub const SHARD_ADMIN: &str = "shard-admin";

const SIGNING_KEY: &str = "service-account.key";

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
        let words = |name| {
            let word = |byte: &u8| !byte.is_ascii_whitespace();
            let read =
                |text: &[u8]| Ok::<Vec<_>, &str>(text.iter().copied().filter(word).collect());
            read_file(&folder.join(name), read)
        };
        let files = ["ca.crt", SIGNING_KEY, "admin.token", "shard-admin.token"].map(words);
        Ok(files.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Without a folder, they last as long as the process.
    pub fn load_or_create(folder: Option<&Path>) -> Result<Self, StartError> {
        let token = || Ok(new_token() + "\n");
        let key = kept(folder, "ca.key", Authority::new_key)?;
        let certificate = kept(folder, "ca.crt", || Authority::new_certificate(&key))?;
        if let Some(folder) = folder
            && !Authority::is_certified(&key, &certificate)?
        {
            let why = "it is not the certificate of ca.key; put the pair back, or delete this \
                       file to get a new one, which old kubeconfigs may not trust";
            return Err(StartError::File {
                path: folder.join("ca.crt"),
                error: io::Error::other(why),
            });
        }
        let signing_key = kept(folder, SIGNING_KEY, Authority::new_key)?;
        let tokens = KeyPair::from_pem(&signing_key)
            .ok()
            .and_then(|key| TokenIssuer::new(key.serialized_der(), key.public_key_raw()));
        let tokens = tokens.ok_or_else(|| StartError::File {
            path: folder.unwrap_or(Path::new("")).join(SIGNING_KEY),
            error: io::Error::other("it holds no P-256 key in PKCS #8 PEM"),
        })?;
        Ok(Self {
            tokens: Arc::new(tokens),
            trust_bundle: certificate,
            authority: Authority { key },
            admin_token: kept(folder, "admin.token", token)?.trim().into(),
            shard_admin_token: kept(folder, "shard-admin.token", token)?.trim().into(),
        })
    }
}

fn new_token() -> String {
    URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

/// The text of a file in `folder`, which is made first if it is missing.
fn kept(
    folder: Option<&Path>,
    name: &str,
    make: impl FnOnce() -> Result<String, StartError>,
) -> Result<String, StartError> {
    let Some(path) = folder.map(|folder| folder.join(name)) else { return make() };
    match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let text = make()?;
            write_private_file(&path, &text).map(|()| text)
        }
        Ok(text) if text.trim().is_empty() => {
            Err(io::Error::other("it is empty; delete it to get a new one"))
        }
        read => read,
    }
    .map_err(|error| StartError::File { path, error })
}

/// Reads and parses a file that the operator named. A byte order mark is not part of it.
pub fn read_file<T, E: ToString>(
    path: &Path,
    parse: impl FnOnce(&[u8]) -> Result<T, E>,
) -> Result<T, StartError> {
    let parsed = fs::read(path).and_then(|bytes| {
        let content = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        parse(content).map_err(|why| io::Error::other(why.to_string()))
    });
    parsed.map_err(|error| StartError::File { path: path.into(), error })
}
