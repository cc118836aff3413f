//! What admission may read while it judges a write.

use insula_apis::Resource;
use serde_json::Value;

/// The decoded objects of the workspace being written to. Cluster-scoped ones have an empty
/// namespace.
pub trait Lookup {
    fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Option<Value>;
    fn list(&self, resource: &Resource, namespace: &str) -> Vec<Value>;
}
