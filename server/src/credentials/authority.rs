//! The certificate authority, and the serving certificates that it signs.

use std::time::Duration;

use aws_lc_rs::signature::Ed25519KeyPair;
use insula_apis::time::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

use crate::StartError;

const DAY: Duration = Duration::from_secs(86_400);
const AUTHORITY_DAYS: u32 = 3650;
pub const SERVING_DAYS: u32 = 365;

#[derive(Clone)]
pub struct Authority {
    /// As PEM.
    pub key: String,
}

/// Clients check validity by the real time, whatever clock the server was given.
fn valid_from_now(
    name: &str,
    hosts: Vec<String>,
    days: u32,
) -> Result<CertificateParams, rcgen::Error> {
    let now = rcgen::date_time_ymd(1970, 1, 1) + Timestamp::now().as_duration().unsigned_abs();
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (now - DAY, now + days * DAY);
    Ok(params)
}

fn authority_params() -> Result<CertificateParams, rcgen::Error> {
    let mut params = valid_from_now("insula-ca", Vec::new(), AUTHORITY_DAYS)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    Ok(params)
}

impl Authority {
    pub fn new_key() -> Result<String, StartError> {
        Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?.serialize_pem())
    }

    /// Unlike a P-256 key, it is made and signs without aws-lc's random generator, whose first use
    /// in a process takes tens of milliseconds. Fewer TLS clients accept it.
    pub fn new_quick_key() -> Result<String, StartError> {
        let pair = Ed25519KeyPair::from_seed_unchecked(&rand::random::<[u8; 32]>());
        let der = pair.ok().and_then(|pair| pair.to_pkcs8v1().ok());
        let der = der.ok_or(rcgen::Error::KeyGenerationUnavailable)?;
        Ok(KeyPair::try_from(der.as_ref())?.serialize_pem())
    }

    pub fn new_certificate(key: &str) -> Result<String, StartError> {
        Ok(authority_params()?.self_signed(&KeyPair::from_pem(key)?)?.pem())
    }

    /// Whether clients that trust `bundle` will accept what `key` signs. Both are PEM.
    pub fn is_certified(key: &str, bundle: &str) -> bool {
        let Ok(key) = KeyPair::from_pem(key) else { return false };
        let mut certificates = CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten();
        certificates.any(|it| memchr::memmem::find(&it, key.public_key_raw()).is_some())
    }

    /// A serving certificate for these host names and addresses. Its key never leaves memory.
    pub fn issue(
        &self,
        hosts: &[String],
    ) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), StartError> {
        let issuer = Issuer::new(authority_params()?, KeyPair::from_pem(&self.key)?);
        let mut params = valid_from_now("insula", hosts.to_vec(), SERVING_DAYS)?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let chain = vec![params.signed_by(&key, &issuer)?.der().clone()];
        Ok((chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into()))
    }
}
