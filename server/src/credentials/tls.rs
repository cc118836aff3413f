//! TLS, with a serving certificate that is replaced while the server runs.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use insula_apis::time::{Clock, SignedDuration, Timestamp};
use insula_identity::{ClientCertificates, Identity};
use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{CipherSuite, ServerConfig, ServerConnection};

use super::Authority;
use super::authority::SERVING_DAYS;
use crate::StartError;
use crate::text_file::read_file;

const NO_CERTIFICATE: &str =
    "it holds no PEM certificate; name a file with a block BEGIN CERTIFICATE";
const NO_KEY: &str = "it holds no PEM private key; name one that has no passphrase";

pub struct Tls {
    pub config: Arc<ServerConfig>,
    clients: Option<Arc<ClientCertificates>>,
}

/// Where serving certificates come from.
pub enum Source {
    Issued(Authority, Vec<String>),
    Files { certificate: PathBuf, key: PathBuf },
}

impl Source {
    fn load(&self, provider: &CryptoProvider) -> Result<Arc<CertifiedKey>, StartError> {
        Ok(Arc::new(match self {
            Self::Issued(authority, hosts) => {
                let (chain, key) = authority.issue(hosts)?;
                CertifiedKey::from_der(chain, key, provider)?
            }
            Self::Files { certificate, key } => {
                let chain = read_file(certificate, |pem| {
                    let chain: Result<Vec<_>, _> =
                        CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
                    chain.ok().filter(|it| !it.is_empty()).ok_or(NO_CERTIFICATE)
                })?;
                read_file(key, |pem| {
                    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).or(Err(NO_KEY))?;
                    CertifiedKey::from_der(chain, key, provider).map_err(|why| {
                        let certificate = certificate.display();
                        format!("it does not go with {certificate} ({why}); name the key of that file's first certificate")
                    })
                })?
            }
        }))
    }

    fn renewal_interval(&self) -> SignedDuration {
        match self {
            Self::Issued(..) => SignedDuration::from_hours(24 * i64::from(SERVING_DAYS) / 2),
            Self::Files { .. } => SignedDuration::from_secs(1),
        }
    }
}

/// The top of a chain, without a private key that may share its file.
pub fn last_certificate(pem: &str) -> Result<String, &'static str> {
    const END: &str = "-----END CERTIFICATE-----";
    let last = pem.rfind("-----BEGIN CERTIFICATE-----").and_then(|at| pem[at..].split_once(END));
    let (block, _) = last.ok_or(NO_CERTIFICATE)?;
    // Clients are stricter about line ends than the server is.
    let lines = block.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
    Ok(lines.chain([END]).flat_map(|line| [line, "\n"]).collect())
}

/// Renews during a handshake, so that an idle server needs no timer.
struct Renewing {
    source: Source,
    provider: Arc<CryptoProvider>,
    clock: Arc<dyn Clock>,
    /// With the time at which it is due to be replaced.
    current: Mutex<(Arc<CertifiedKey>, Timestamp)>,
}

impl ResolvesServerCert for Renewing {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        let (mut current, now) = (self.current.lock(), self.clock.now());
        if now >= current.1 {
            current.1 = now + self.source.renewal_interval();
            match self.source.load(&self.provider) {
                Ok(renewed) => current.0 = renewed,
                Err(error) => tracing::warn!(%error, "the last serving certificate stays in use"),
            }
        }
        Some(current.0.clone())
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Renewing")
    }
}

/// AES-128, as upstream chooses it: large replies then cost both ends less than with AES-256.
fn cheapest_cipher_first() -> CryptoProvider {
    let mut provider = rustls::crypto::aws_lc_rs::default_provider();
    provider.cipher_suites.sort_by_key(|it| it.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    provider
}

impl Tls {
    pub fn new(
        source: Source,
        client_ca_file: Option<&PathBuf>,
        clock: Arc<dyn Clock>,
    ) -> Result<Self, StartError> {
        let provider = Arc::new(cheapest_cipher_first());
        let trust = |path: &PathBuf| {
            read_file(path, |pem| ClientCertificates::trusting(pem.as_bytes(), provider.clone()))
        };
        let clients = client_ca_file.map(trust).transpose()?.map(Arc::new);
        let builder = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?;
        let builder = match &clients {
            Some(clients) => builder.with_client_cert_verifier(clients.clone()),
            None => builder.with_no_client_auth(),
        };
        let current =
            Mutex::new((source.load(&provider)?, clock.now() + source.renewal_interval()));
        let mut config =
            builder.with_cert_resolver(Arc::new(Renewing { source, provider, clock, current }));
        config.ignore_client_order = true;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self { config: Arc::new(config), clients })
    }

    pub fn identify(&self, connection: &ServerConnection) -> Option<Identity> {
        self.clients.as_ref()?.identify(connection.peer_certificates()?)
    }
}
