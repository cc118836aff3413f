//! The certificate authority, and the serving certificate that it signs at each start.

use std::sync::Arc;
use std::time::Duration;

use insula_apis::time::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

use crate::StartError;

const DAY: Duration = Duration::from_secs(86_400);
const LIFETIME_DAYS: u32 = 3650;

/// Both are PEM.
pub struct Authority {
    pub key: String,
    pub certificate: String,
}

/// Clients check validity by the real time, whatever clock the server was given.
fn valid_from_now(name: &str, hosts: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let now = rcgen::date_time_ymd(1970, 1, 1) + Timestamp::now().as_duration().unsigned_abs();
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (now - DAY, now + LIFETIME_DAYS * DAY);
    Ok(params)
}

fn authority_params() -> Result<CertificateParams, rcgen::Error> {
    let mut params = valid_from_now("insula-ca", Vec::new())?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    Ok(params)
}

impl Authority {
    pub fn new_key() -> Result<String, StartError> {
        Ok(KeyPair::generate()?.serialize_pem())
    }

    pub fn new_certificate(key: &str) -> Result<String, StartError> {
        Ok(authority_params()?.self_signed(&KeyPair::from_pem(key)?)?.pem())
    }

    /// TLS for these host names and addresses, with a key that never leaves memory.
    pub fn tls_for(&self, hosts: Vec<String>) -> Result<Arc<ServerConfig>, StartError> {
        let issuer = Issuer::new(authority_params()?, KeyPair::from_pem(&self.key)?);
        let mut params = valid_from_now("insula", hosts)?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &issuer)?.der().clone()];

        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }
}
