use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use insula_apis::ApiError;
use insula_storage::StorageError;

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it is")]
pub enum StartError {
    /// A [`Reconciler`](crate::runtime::Reconciler) has a bad name or selector.
    #[error("cannot start the reconciler {0}")]
    Reconciler(String),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("a replica on etcd needs a data directory for its keys, and cannot be in memory")]
    EtcdWithoutFolder,
    #[error(
        "this data directory's objects are in etcd; start it with {flags}, or delete {mark} to \
         make an empty store here"
    )]
    ReplicaWithoutEtcd { mark: PathBuf, flags: String },
    #[error("cannot listen on {address}: {error}")]
    Listen { address: SocketAddr, error: io::Error },
    #[error("the external URL {0:?} is not of the form https://HOST[:PORT]")]
    ExternalUrl(String),
    #[error("the external URL {0:?} is not of the form http[s]://HOST[:PORT][/PREFIX]")]
    MountUrl(String),
    #[error("cannot serve the definition {name:?}: {why}")]
    Crd { name: String, why: String },
    #[error("{0:?} names no resource; write it like configmaps or deployments.apps")]
    Resource(String),
    #[error("{path}: {error}")]
    File { path: PathBuf, error: io::Error },
    #[error("cannot make a certificate with keys/ca.key: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot set up OpenID Connect: {0}")]
    Oidc(String),
    #[error("cannot create the root workspace: {0}")]
    Root(#[from] ApiError),
}
