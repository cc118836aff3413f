//! Clients' certificates and the server's own.

use std::fs;
use std::sync::Arc;

use insula::{ManualClock, SignedDuration, Timestamp};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::*;

fn authority() -> Result<CertifiedIssuer<'static, KeyPair>> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Ok(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?)
}

/// The certificate and key, in one text.
fn issue(
    by: &CertifiedIssuer<KeyPair>,
    edit: impl FnOnce(&mut CertificateParams),
) -> Result<String> {
    let (mut params, key) =
        (CertificateParams::new(["127.0.0.1".to_owned()])?, KeyPair::generate()?);
    params.distinguished_name.push(DnType::CommonName, "ann");
    params.distinguished_name.push(DnType::OrganizationName, "staff");
    edit(&mut params);
    Ok(params.signed_by(&key, by)?.pem() + &key.serialize_pem())
}

#[tokio::test]
async fn a_trusted_certificate_names_a_user_and_its_groups() -> Result<()> {
    let (trusted, other, file) = (authority()?, authority()?, tempfile::NamedTempFile::new()?);
    fs::write(&file, format!("# ours\r\n{}", trusted.pem().replace('\n', "\r\n")))?;
    let server = TestServer::with(move |it| it.client_ca_file(file.path())).await?;
    let staff = json!({"subjects": [{"kind": "Group", "name": "staff"}]});
    server
        .workspace("shop")
        .await?
        .create(cluster_binding("cluster-admin", "staff").with(staff))
        .await?;

    let valid = issue(&trusted, |_| {})?;
    let expired = issue(&trusted, |it| it.not_after = rcgen::date_time_ymd(2001, 1, 1))?;
    let key_at = |pem: &str| pem.find("-----BEGIN PRIVATE").unwrap_or_default();
    let stolen = format!("{}{}", &valid[..key_at(&valid)], &expired[key_at(&expired)..]);
    for (identity, status) in
        [(valid, "200"), (expired, "401"), (issue(&other, |_| {})?, "401"), (stolen, "")]
    {
        let mut socket = server.socket("localhost", Some(&identity)).await?;
        let reply =
            socket.get("/clusters/root:shop/api/v1/namespaces", "none").await.unwrap_or_default();
        assert_eq!(reply.split(' ').nth(1).unwrap_or_default(), status);
    }
    Ok(())
}

#[tokio::test]
async fn the_serving_certificate_has_extra_names_and_is_renewed() -> Result<()> {
    let clock = Arc::new(ManualClock::starting_at(Timestamp::now()));
    let given = clock.clone();
    let server =
        TestServer::with(move |it| it.clock(given.clone()).tls_name("api.example.com")).await?;
    let served = async || server.socket("api.example.com", None).await.map(|it| it.certificate());
    assert!(server.socket("other.example.com", None).await.is_err());
    let first = served().await?;
    assert_eq!(served().await?, first);
    clock.advance(SignedDuration::from_hours(200 * 24));
    assert_ne!(served().await?, first);
    Ok(())
}

#[tokio::test]
async fn an_operators_certificate_is_followed_as_its_file_changes() -> Result<()> {
    let (issuer, folder) = (authority()?, tempfile::tempdir()?);
    let path = folder.path().join("tls.pem");
    let renew =
        || Ok::<_, anyhow::Error>(fs::write(&path, issue(&issuer, |_| {})? + &issuer.pem())?);
    renew()?;
    let given = path.clone();
    let server = TestServer::with(move |it| it.tls_files(&given, &given)).await?;
    assert!(
        !server.root().get(config_map("kube-root-ca.crt")).await?.to_string().contains("PRIVATE")
    );
    let served =
        async || Socket::open(server.server().address(), &issuer.pem(), "127.0.0.1", None).await;
    let first = served().await?.certificate();
    renew()?;
    eventually("the new certificate is served", async || {
        ensure!(served().await?.certificate() != first);
        Ok(())
    })
    .await
}
