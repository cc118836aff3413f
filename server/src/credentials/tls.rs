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
use rustls::{ServerConfig, ServerConnection};

use super::authority::SERVING_DAYS;
use super::{Authority, read_file};
use crate::StartError;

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
        let (chain, key) = match self {
            Self::Issued(authority, hosts) => authority.issue(hosts)?,
            Self::Files { certificate, key } => (
                read_file(certificate, |pem| {
                    let chain = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
                    chain.ok().filter(|it| !it.is_empty()).ok_or("it holds no PEM certificate")
                })?,
                read_file(key, |pem| {
                    PrivateKeyDer::from_pem_slice(pem).or(Err("it holds no PEM private key"))
                })?,
            ),
        };
        Ok(Arc::new(CertifiedKey::from_der(chain, key, provider)?))
    }

    fn renewal_interval(&self) -> SignedDuration {
        match self {
            Self::Issued(..) => SignedDuration::from_hours(24 * i64::from(SERVING_DAYS) / 2),
            Self::Files { .. } => SignedDuration::from_secs(1),
        }
    }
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

impl Tls {
    pub fn new(
        source: Source,
        client_ca_file: Option<&PathBuf>,
        clock: Arc<dyn Clock>,
    ) -> Result<Self, StartError> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let trust = |path: &PathBuf| {
            read_file(path, |pem| ClientCertificates::trusting(pem, provider.clone()))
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
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self { config: Arc::new(config), clients })
    }

    pub fn identify(&self, connection: &ServerConnection) -> Option<Identity> {
        self.clients.as_ref()?.identify(connection.peer_certificates()?)
    }
}
