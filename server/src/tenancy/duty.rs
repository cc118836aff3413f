//! Initializers and terminators, which differ only in their words and their phase.

use aws_lc_rs::digest::{SHA224, digest};
use data_encoding::HEXLOWER;
use insula_apis::json::Json;
use serde_json::Value;

const LONGEST_LABEL_KEY: usize = 63;

/// Something that a type's controller does for each workspace of that type.
#[derive(Debug, PartialEq, Eq)]
pub struct Duty {
    /// Also the field of a type that asks for one.
    pub noun: &'static str,
    /// The field of a LogicalCluster's `spec` and `status` that names them.
    pub list: &'static str,
    /// As a type's `status.virtualWorkspaces` calls it.
    pub activity: &'static str,
    /// What its controller needs on the type.
    pub verb: &'static str,
    /// The phase in which a workspace waits for it.
    pub phase: &'static str,
    label_prefix: &'static str,
}

impl Duty {
    pub const INITIALIZE: Self = Self {
        noun: "initializer",
        list: "initializers",
        activity: "initializing",
        verb: "initialize",
        phase: "Initializing",
        label_prefix: "initializer.internal.kcp.io/",
    };
    pub const TERMINATE: Self = Self {
        noun: "terminator",
        list: "terminators",
        activity: "terminating",
        verb: "terminate",
        phase: "Terminating",
        label_prefix: "terminator.internal.kcp.io/",
    };
    pub const BOTH: [&Self; 2] = [&Self::INITIALIZE, &Self::TERMINATE];

    /// The label of a LogicalCluster on which this name is pending.
    pub fn label(&self, name: &str) -> (String, String) {
        let hash = HEXLOWER.encode(digest(&SHA224, name.as_bytes()).as_ref());
        let start = &hash[..LONGEST_LABEL_KEY - self.label_prefix.len()];
        (format!("{}{start}", self.label_prefix), hash)
    }

    pub fn pending<'a>(&self, cluster: &'a Value) -> impl Iterator<Item = &'a str> + use<'a> {
        cluster["status"][self.list].items().iter().map(Json::text)
    }

    /// Gives a LogicalCluster the labels of what is pending, and no others of their kind.
    pub fn relabel(&self, cluster: &mut Value) {
        let wanted: Vec<_> = self.pending(cluster).map(|name| self.label(name)).collect();
        let labels = cluster.slot("metadata.labels").make_object();
        labels.retain(|key, _| !key.starts_with(self.label_prefix));
        labels.extend(wanted.into_iter().map(|(key, value)| (key, value.into())));
    }
}
