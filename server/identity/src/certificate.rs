//! Client certificates: the common name is the user, and the organizations are its groups.

use std::sync::Arc;

use insula_apis::User;
use insula_apis::time::Timestamp;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore,
    SignatureScheme,
};
use x509_parser::prelude::{FromDer, X509Certificate, X509Version};

use crate::Identity;

/// As upstream, the handshake proves only that the client holds its certificate's key. One that is
/// not trusted then counts as none, so its sender gets a 401 or goes on with a token.
#[derive(Debug)]
pub struct ClientCertificates {
    authorities: Vec<CertificateDer<'static>>,
    chains: Arc<dyn ClientCertVerifier>,
    algorithms: WebPkiSupportedAlgorithms,
}

fn parse<'a>(der: &'a CertificateDer) -> Result<X509Certificate<'a>, Error> {
    Ok(X509Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?.1)
}

impl ClientCertificates {
    pub fn trusting(pem: &[u8], provider: Arc<CryptoProvider>) -> Result<Self, String> {
        let authorities: Vec<_> = CertificateDer::pem_slice_iter(pem)
            .collect::<Result<_, _>>()
            .map_err(|why| why.to_string())?;
        let mut roots = RootCertStore::empty();
        authorities
            .iter()
            .try_for_each(|it| roots.add(it.clone()))
            .map_err(|why| why.to_string())?;
        let algorithms = provider.signature_verification_algorithms;
        let chains = WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build();
        Ok(Self {
            authorities,
            chains: chains.map_err(
                |_| "it holds no PEM certificate; name a file with a block BEGIN CERTIFICATE",
            )?,
            algorithms,
        })
    }

    /// Takes the chain that a client presented in its handshake.
    pub fn identify(&self, chain: &[CertificateDer]) -> Option<Identity> {
        let (leaf, intermediates) = chain.split_first()?;
        let certificate = parse(leaf).ok()?;
        let is_trusted = match certificate.version() {
            // `openssl x509 -req` makes these, and rustls does not read them.
            X509Version::V1 => certificate.validity().is_valid() && self.issued(&certificate),
            _ => self.chains.verify_client_cert(leaf, intermediates, UnixTime::now()).is_ok(),
        };
        let subject = Some(certificate.subject()).filter(|_| is_trusted)?;
        let name = subject.iter_common_name().last()?.as_str().ok().filter(|it| !it.is_empty())?;
        let groups = subject.iter_organization().filter_map(|group| group.as_str().ok());
        let expires = Timestamp::from_second(certificate.validity().not_after.timestamp());
        Some(Identity { expires: expires.ok(), ..User::authenticated(name, groups).into() })
    }

    fn issued(&self, certificate: &X509Certificate) -> bool {
        self.authorities.iter().filter_map(|der| parse(der).ok()).any(|authority| {
            authority.subject() == certificate.issuer()
                && certificate.verify_signature(Some(authority.public_key())).is_ok()
        })
    }
}

impl ClientCertVerifier for ClientCertificates {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.chains.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        let key = &certificate.public_key().subject_public_key.data;
        let named = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = named.flat_map(|(_, algorithms)| *algorithms);
        match algorithms.any(|it| it.verify_signature(key, message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(certificate)?.public_key().raw.to_vec().into();
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
