//! Which certificates a client believes.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

#[derive(Clone)]
pub struct Trust(Arc<dyn ServerCertVerifier>);

#[derive(Clone, Debug, thiserror::Error)]
#[error("unable to load root certificates: {0}")]
pub struct TrustError(String);

fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

impl Trust {
    /// The operating system's authorities. This reads files, so keep the result.
    pub fn system() -> Result<Self, TrustError> {
        let verifier = rustls_platform_verifier::Verifier::new(provider());
        Ok(Self(Arc::new(verifier.map_err(|why| TrustError(why.to_string()))?)))
    }

    /// Only the certificates in this PEM bundle, and what they have signed.
    pub fn bundle(pem: &[u8]) -> Result<Self, TrustError> {
        Self::listed(CertificateDer::pem_slice_iter(pem).flatten().collect())
    }

    /// Only these certificates, and what they have signed.
    pub fn listed(listed: Vec<CertificateDer<'static>>) -> Result<Self, TrustError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(listed.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build();
        let chains = chains.map_err(|_| TrustError("unable to parse bytes as PEM block".into()))?;
        Ok(Self(Arc::new(Bundle { listed, chains })))
    }

    /// Has another client believe these, and no others.
    pub fn impose_on(&self, tls: &mut ClientConfig) {
        tls.dangerous().set_certificate_verifier(self.0.clone());
    }

    pub(crate) fn tls(&self) -> ClientConfig {
        ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions")
            .dangerous()
            .with_custom_certificate_verifier(self.0.clone())
            .with_no_client_auth()
    }
}

/// As in Go, a server may present a certificate of the bundle itself. That is how most people use
/// the one that `openssl req -x509` makes, which webpki would refuse for being an authority.
#[derive(Debug)]
struct Bundle {
    listed: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Bundle {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(own, intermediates, name, ocsp, now) {
            // webpki comes to these only once the dates have passed its check.
            Err(Error::InvalidCertificate(
                CertificateError::UnknownIssuer | CertificateError::Other(_),
            )) if self.listed.iter().any(|listed| **listed == **own) => {
                verify_server_name(&own.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
