//! One Kubernetes-compatible API server for very many isolated workspaces.
//!
//! ```
//! use insula::k8s_openapi::api::core::v1::Namespace;
//! use insula::kube::Api;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = insula::Server::builder()
//!     .without_listener()
//!     .validate("secrets", async |request| match request.workspace.as_str() {
//!         "root" => Err("keep secrets in a workspace of your own".into()),
//!         _ => Ok(()),
//!     })
//!     .start()
//!     .await?;
//! let shop = server.create_workspace("root:shop").await?;
//! Api::<Namespace>::all(shop).get("default").await?;
//! server.stop().await;
//! # Ok(()) }
//! ```
//!
//! [`Builder`] has the settings and the places to plug in, [`Handle`] makes clients and a tower
//! service, [`runtime`] has what your own controllers need, and [`testing`] is a harness for tests.
//!
//! The library installs no logger, allocator, signal handler or TLS provider, and keeps no global
//! state, so many servers can share a process.

#![deny(missing_docs)]

mod builder;
mod catalog;
mod client;
mod controllers;
mod credentials;
mod error;
mod handle;
mod http;
mod leadership;
mod manifests;
mod metrics;
mod plugins;
mod replica_mark;
mod reviews;
pub mod runtime;
mod security;
mod server;
mod tenancy;
pub mod testing;
mod text_file;
mod verbs;
mod views;

pub use axum::http::request::Parts as RequestHead;
pub use builder::Builder;
pub use credentials::write_private_file;
pub use error::StartError;
pub use handle::{Handle, HttpService};
pub use insula_admission::Operation;
pub use insula_apis::User;
pub use insula_apis::time::{Clock, SignedDuration, Timestamp};
pub use insula_controllers::{Activity, ManualClock, SystemClock};
pub use insula_fairness::TenantLimits;
pub use insula_identity::OidcSettings;
pub use insula_outbound::Cidr;
pub use insula_storage::backend::key_file::rotate as rotate_key;
pub use insula_storage::backend::{EtcdSettings, Fingerprint};
pub use insula_storage::{Census, HistoryLimits, StorageError};
pub use insula_webhook::{Service, ServiceResolver, ServiceRoute};
pub use metrics::Metrics;
pub use plugins::{AdmissionRequest, Denial};
pub use replica_mark::mark_as_replica;
pub use security::default_key_file;
pub use server::{Server, Statistics};
pub use text_file::read_text_file;
pub use {k8s_openapi, kube, prometheus_client, serde_json};

/// Runs the README's example. Cargo knows where that file is, in the workspace and in a package.
#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;
