//! Connections for clients that a library would not be.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use crate::{Object, TestServer, config_map, in_time};

pub struct Socket(TlsStream<tokio::net::TcpStream>);

impl TestServer {
    /// Expects the server's certificate to be for `host`. `identity` is a PEM certificate and key.
    pub async fn socket(&self, host: &str, identity: Option<&str>) -> Result<Socket> {
        let bundle = self.root().get(config_map("kube-root-ca.crt")).await?;
        Socket::open(self.server().address(), bundle.text("/data/ca.crt"), host, identity).await
    }
}

impl Socket {
    pub async fn open(
        address: SocketAddr,
        trusted: &str,
        host: &str,
        identity: Option<&str>,
    ) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(trusted.as_bytes()).flatten(),
        );
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let config = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let config = match identity.map(str::as_bytes) {
            Some(pem) => {
                let key =
                    provider.key_provider.load_private_key(PrivateKeyDer::from_pem_slice(pem)?)?;
                let identity = CertifiedKey::new(vec![CertificateDer::from_pem_slice(pem)?], key);
                config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => config.with_no_client_auth(),
        };
        // A small buffer lets a client that does not read stall soon.
        let socket = TcpSocket::new_v4()?;
        socket.set_recv_buffer_size(16 << 10)?;
        let stream = socket.connect(address).await?;
        Ok(Self(
            TlsConnector::from(Arc::new(config))
                .connect(host.to_owned().try_into()?, stream)
                .await?,
        ))
    }

    pub fn certificate(&self) -> Vec<u8> {
        self.0.get_ref().1.peer_certificates().map(|chain| chain[0].to_vec()).unwrap_or_default()
    }

    pub async fn send(&mut self, text: &str) -> Result<()> {
        self.0.write_all(text.as_bytes()).await?;
        Ok(self.0.flush().await?)
    }

    /// What the server sends next; nothing once it has closed the connection.
    pub async fn receive(&mut self) -> Result<String> {
        let mut bytes = Vec::with_capacity(16 << 10);
        let _closed_abruptly = in_time("an answer", self.0.read_buf(&mut bytes)).await?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Sends a GET, and returns the start of the reply.
    pub async fn get(&mut self, path: &str, token: &str) -> Result<String> {
        self.send(&format!(
            "GET {path} HTTP/1.1\r\nHost: insula\r\nAuthorization: Bearer {token}\r\n\r\n"
        ))
        .await?;
        self.receive().await
    }
}
