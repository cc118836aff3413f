//! How the syncer names and recognises what it makes downstream.

use insula_apis::cluster::CLUSTER_ANNOTATION;
use insula_apis::json::Json;
use insula_apis::{ClusterId, name};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::capacity::Amounts;

const OWNER: &str = "insula.dev/syncer";
const WORKSPACE: &str = "insula.dev/workspace";
const NAMESPACE: &str = "insula.dev/namespace";
/// On a pod: the UID of its original.
pub const ORIGINAL: &str = "insula.dev/uid";
/// On a pod: what its original requested when it was made.
pub const REQUESTS: &str = "insula.dev/requests";
/// On a namespace: the resources that are held for it.
pub const HELD: &str = "insula.dev/provisioned";
const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";

/// 160 bits, so that no tenant can find a second input for one.
pub fn digest(of: &Value) -> String {
    Sha256::digest(of.to_string()).iter().take(20).map(|byte| format!("{byte:02x}")).collect()
}

pub fn is_terminating(object: &Value) -> bool {
    !object.at("metadata.deletionTimestamp").is_null()
}

pub fn is_copy_of(copy: &Value, original: &Value) -> bool {
    copy.at("metadata.annotations")[ORIGINAL] == *original.at("metadata.uid")
}

/// Whether it has all the labels and annotations of `wanted`.
pub fn has_metadata_of(object: &Value, wanted: &Value) -> bool {
    ["metadata.labels", "metadata.annotations"]
        .iter()
        .all(|map| wanted.at(map).entries().all(|(key, value)| object.at(map)[key] == *value))
}

/// One target of one server.
pub struct Owner(String);

impl Owner {
    /// A workspace's id would not do: every server has a `root`.
    pub fn new(workspace_uid: &str, target: &str) -> Self {
        Self(digest(&json!([workspace_uid, target])))
    }

    pub fn selector(&self) -> String {
        format!("{OWNER}={}", self.0)
    }

    pub fn owns(&self, object: &Value) -> bool {
        object.at("metadata.labels")[OWNER] == *self.0
    }
}

/// A namespace upstream.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub cluster: String,
    pub namespace: String,
}

impl Origin {
    fn new(cluster: &Value, namespace: &Value) -> Option<Self> {
        let (cluster, namespace) = (ClusterId::parse(cluster.text())?, namespace.text());
        let is_valid = name::subdomain(namespace).is_empty();
        is_valid.then(|| Self { cluster: cluster.to_string(), namespace: namespace.into() })
    }

    pub fn of_original(object: &Value) -> Option<Self> {
        let meta = &object["metadata"];
        Self::new(&meta["annotations"][CLUSTER_ANNOTATION], &meta["namespace"])
    }

    pub fn of_copy(object: &Value) -> Option<Self> {
        let annotations = object.at("metadata.annotations");
        Self::new(&annotations[WORKSPACE], &annotations[NAMESPACE])
    }
}

/// What all copies from one namespace are marked with.
pub struct Stamp<'a> {
    pub owner: &'a Owner,
    pub origin: &'a Origin,
}

impl Stamp<'_> {
    pub fn namespace_name(&self) -> String {
        let Origin { cluster, namespace } = self.origin;
        format!("insula-{}", digest(&json!([self.owner.0, cluster, namespace])))
    }

    pub fn metadata(&self, name: &str) -> Value {
        json!({
            "name": name,
            "labels": {OWNER: self.owner.0},
            "annotations": {WORKSPACE: self.origin.cluster, NAMESPACE: self.origin.namespace},
        })
    }

    /// The cluster's owner may ask for stricter pod security than the baseline, but not for less.
    pub fn namespace(&self, held: &Amounts, found: Option<&Value>) -> Value {
        let is_strict =
            found.is_some_and(|it| it.at("metadata.labels")[POD_SECURITY] == "restricted");
        let mut metadata = self.metadata(&self.namespace_name());
        metadata["labels"][POD_SECURITY] = if is_strict { "restricted" } else { "baseline" }.into();
        metadata["annotations"][HELD] = held.to_value().to_string().into();
        json!({"metadata": metadata})
    }
}
