//! User stories against a real server, over HTTPS, and the words they are told in.
//!
//! A story starts its own [`TestServer`] and acts through [`Workspace`]s. Objects are JSON values,
//! and a value also names its [`Place`], so what was created can be read or deleted again.

mod harness {
    pub mod etcd;
    pub mod objects;
    pub mod people;
    pub mod request;
    pub mod server;
    pub mod socket;
    pub mod tenancy;
    pub mod wait;
    pub mod watch;
    pub mod webhook;
    pub mod workspace;
}

pub use anyhow::{Context, Result, ensure};
pub use harness::etcd::{Cable, EtcdCluster, Held, copy_keys, signal};
pub use harness::objects::*;
pub use harness::people::*;
pub use harness::request::{Refusal, Refused, Reply, Request};
pub use harness::server::TestServer;
pub use harness::socket::Socket;
pub use harness::tenancy::*;
pub use harness::wait::{eventually, in_time};
pub use harness::watch::Watch;
pub use harness::webhook::Webhook;
pub use harness::workspace::Workspace;
pub use serde_json::{Value, json};

#[cfg(test)]
mod stories {
    mod audit;
    mod bindings;
    mod bound_objects;
    mod certificates;
    mod console;
    mod controllers;
    mod conversion;
    mod custom_kinds;
    mod default_bindings;
    mod duck_types;
    mod embedding;
    mod explanations;
    mod export_labels;
    mod export_url;
    mod export_watches;
    mod exports;
    mod garbage;
    mod garbage_at_random;
    mod garbage_under_stress;
    mod initializers;
    mod isolation;
    mod kcp_plugins;
    mod layers;
    mod leftovers;
    mod limits;
    mod monitoring;
    mod namespaces;
    mod oidc;
    mod placement;
    mod placement_pods;
    mod plugins;
    mod policies;
    mod queues;
    mod quota;
    mod quota_at_random;
    mod replica_faults;
    mod replicas;
    mod retention;
    mod rights;
    mod runs;
    mod service_accounts;
    mod sink_bindings;
    mod sink_subjects;
    mod syncer;
    mod tenant_limits;
    mod test_harness;
    mod transfer;
    mod transfer_large;
    mod transfer_refusals;
    mod transfer_shared;
    mod upstream_answers;
    mod watches;
    mod webhooks;
    mod workspace_quota;
    mod workspace_types;
    mod workspaces;
}
