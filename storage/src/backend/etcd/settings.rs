use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use super::client::cause;
use crate::StorageError;
use crate::backend::files::at;

/// Where etcd is, and how to reach it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EtcdSettings {
    /// The client URLs of its members.
    pub servers: Vec<String>,
    /// What every key starts with. Servers with the same prefix are replicas of each other.
    pub prefix: String,
    /// The authorities that sign etcd's certificates, as PEM. Needed for `https` servers.
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key, as PEM.
    pub client_files: Option<(PathBuf, PathBuf)>,
    /// How often etcd's whole history is compacted, up to the previous time. Zero for never.
    pub compaction_interval: Duration,
}

impl EtcdSettings {
    pub const DEFAULT_PREFIX: &str = "/insula";

    pub fn new(servers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            servers: servers.into_iter().map(Into::into).collect(),
            prefix: Self::DEFAULT_PREFIX.into(),
            ca_file: None,
            client_files: None,
            compaction_interval: Duration::from_secs(30),
        }
    }

    pub(super) fn place(&self) -> String {
        format!("{} under {}", self.servers.join(","), self.prefix)
    }

    pub(super) fn problem(&self, problem: impl ToString) -> StorageError {
        StorageError::Etcd { place: self.place(), problem: problem.to_string() }
    }

    pub(super) fn endpoints(&self) -> Result<Vec<Endpoint>, StorageError> {
        if self.servers.is_empty() {
            return Err(self.problem("no server is named"));
        }
        let tls = self.tls()?;
        self.servers.iter().map(|url| self.endpoint(url.trim(), tls.as_ref())).collect()
    }

    fn tls(&self) -> Result<Option<ClientTlsConfig>, StorageError> {
        let Some(authorities) = &self.ca_file else {
            let unused = self.client_files.as_ref();
            let problem = "a client certificate also needs --etcd-cafile";
            return unused.map_or(Ok(None), |_| Err(self.problem(problem)));
        };
        let mut tls = ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(read_pem(authorities, "CERTIFICATE")?));
        if let Some((certificate, key)) = &self.client_files {
            let certificate = read_pem(certificate, "CERTIFICATE")?;
            tls = tls.identity(Identity::from_pem(certificate, read_pem(key, "PRIVATE KEY")?));
        }
        Ok(Some(tls))
    }

    fn endpoint(&self, url: &str, tls: Option<&ClientTlsConfig>) -> Result<Endpoint, StorageError> {
        let malformed = || self.problem(format!("{url:?} is not of the form http[s]://HOST:PORT"));
        let endpoint = Endpoint::from_shared(url.to_owned()).map_err(|_| malformed())?;
        let host = endpoint.uri().host().ok_or_else(malformed)?.trim_matches(['[', ']']).to_owned();
        match (endpoint.uri().scheme_str(), tls) {
            (Some("http"), None) => Ok(endpoint),
            (Some("https"), Some(tls)) => endpoint
                .tls_config(tls.clone().domain_name(host))
                .map_err(|error| self.problem(format!("cannot set up TLS: {}", cause(&error)))),
            (Some("http"), Some(_)) => {
                Err(self.problem(format!("{url} is not https, so --etcd-cafile would be ignored")))
            }
            (Some("https"), None) => Err(self.problem(format!("{url} needs --etcd-cafile"))),
            _ => Err(malformed()),
        }
    }
}

fn read_pem(path: &Path, label: &str) -> Result<String, StorageError> {
    let text = fs::read_to_string(path).map_err(at(path))?;
    match text.contains(&format!("{label}-----")) {
        true => Ok(text.trim_start_matches('\u{feff}').into()),
        false => Err(at(path)(std::io::Error::other(format!("it holds no {label} in PEM")))),
    }
}
