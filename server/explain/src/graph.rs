//! The answer, as a GraphReview's `status` holds it.

use serde::{Deserialize, Serialize};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The object that was asked about, if any, is the first node.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub summary: Vec<String>,
}

/// The schema in `kind.rs` describes each field.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub workspace: String,
    #[serde(skip_serializing_if = "is_default")]
    pub api_version: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub uid: String,
    #[serde(skip_serializing_if = "is_default")]
    pub problem: String,
    #[serde(skip_serializing_if = "is_default")]
    pub ready: String,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(skip_serializing_if = "is_default")]
    pub deletion_timestamp: String,
    #[serde(skip_serializing_if = "is_default")]
    pub grace_period_seconds: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub held_by: Vec<Hold>,
    #[serde(skip_serializing_if = "is_default")]
    pub fate: Option<Fate>,
    #[serde(skip_serializing_if = "is_default")]
    pub remarks: Vec<String>,
}

/// A finalizer that the server does not remove itself, or a workspace's terminator.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hold {
    #[serde(skip_serializing_if = "is_default")]
    pub finalizer: String,
    #[serde(skip_serializing_if = "is_default")]
    pub terminator: String,
    #[serde(skip_serializing_if = "is_default")]
    pub manager: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Deleted,
    /// It stays, with no owner left.
    Orphaned,
    /// It stays, and still names an owner.
    Kept,
}

/// `from` and `to` are positions among the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    #[serde(rename = "type")]
    pub relation: Relation,
    #[serde(default, skip_serializing_if = "is_default")]
    pub blocks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relation {
    Owns,
    /// From a namespace, a definition or a workspace to what cannot outlive it.
    Contains,
    /// From a SinkBinding to a subject.
    Binds,
    /// From a SinkBinding to its sink.
    SendsTo,
}
