//! One Kubernetes-compatible API server for very many isolated workspaces.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), insula::StartError> {
//! let server = insula::Server::builder().start().await?;
//! println!("{}", server.kubeconfig());
//! server.stop().await;
//! # Ok(()) }
//! ```
//!
//! The library installs no logger, allocator or signal handler, and keeps no global state, so many
//! servers can share a process.

mod catalog;
mod controllers;
mod credentials;
mod http;
mod reviews;
mod security;
mod server;
mod verbs;

pub use credentials::write_private_file;
pub use insula_apis::User;
pub use insula_apis::time::{Clock, SignedDuration, Timestamp};
pub use insula_controllers::{Activity, ManualClock, SystemClock};
pub use insula_fairness::TenantLimits;
pub use insula_identity::OidcSettings;
pub use insula_outbound::Cidr;
pub use insula_storage::backend::Fingerprint;
pub use insula_storage::backend::key_file::rotate as rotate_key;
pub use insula_storage::{Census, HistoryLimits, StorageError};
pub use insula_webhook::{Service, ServiceResolver, ServiceRoute};
pub use security::default_key_file;
pub use server::{Builder, Server, StartError, Statistics};
