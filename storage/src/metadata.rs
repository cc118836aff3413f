use std::collections::BTreeMap;

use insula_apis::kind::group_version;
use insula_apis::time::{self, Timestamp};
use serde::{Deserialize, Deserializer};
use smol_str::SmolStr;

use crate::Object;

/// The part of an object's metadata that is read often enough to keep parsed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub uid: SmolStr,
    #[serde(deserialize_with = "sorted_pairs")]
    labels: Box<[(SmolStr, SmolStr)]>,
    #[serde(rename = "ownerReferences")]
    pub owners: Box<[OwnerRef]>,
    pub finalizers: Box<[SmolStr]>,
    #[serde(deserialize_with = "timestamp")]
    pub deletion_timestamp: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerRef {
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub name: SmolStr,
    pub uid: SmolStr,
    #[serde(rename = "blockOwnerDeletion")]
    pub blocks: bool,
}

impl Metadata {
    pub fn label(&self, key: &str) -> Option<&str> {
        let index = self.labels.binary_search_by(|(known, _)| known.as_str().cmp(key)).ok()?;
        Some(&self.labels[index].1)
    }

    pub fn has_labels_of(&self, other: &Self) -> bool {
        self.labels == other.labels
    }

    /// The memory of its lists. An owner also has an entry in the index of dependents.
    pub(crate) fn footprint(&self) -> usize {
        let labels = self.labels.iter().flat_map(|(key, value)| [key, value]);
        let owners =
            self.owners.iter().flat_map(|it| [&it.api_version, &it.kind, &it.name, &it.uid]);
        let texts = labels.chain(owners).chain(&self.finalizers);
        let heap = |text: &SmolStr| if text.is_heap_allocated() { 24 + text.len() } else { 0 };
        96 * self.owners.len() + texts.map(|text| size_of::<SmolStr>() + heap(text)).sum::<usize>()
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|held| held == finalizer)
    }

    /// Whether the object is being deleted and this finalizer is among those that hold it.
    pub fn waits_for(&self, finalizer: &str) -> bool {
        self.is_terminating() && self.has_finalizer(finalizer)
    }
}

impl OwnerRef {
    pub fn group(&self) -> &str {
        group_version(&self.api_version).0
    }

    /// Whether this reference, held by an object in `namespace`, leads to `owner`.
    pub fn leads_to(&self, owner: &Object, namespace: &str) -> bool {
        let key = owner.key();
        self.uid == owner.meta().uid
            && self.name == key.name
            && (key.namespace.is_empty() || key.namespace == namespace)
            && self.kind == owner.kind()
            // Events are the one kind that two groups serve.
            && (self.group() == key.resource.group() || self.kind == "Event")
    }
}

fn sorted_pairs<'de, D: Deserializer<'de>>(from: D) -> Result<Box<[(SmolStr, SmolStr)]>, D::Error> {
    Ok(BTreeMap::deserialize(from)?.into_iter().collect())
}

fn timestamp<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<SmolStr>::deserialize(from)?.and_then(|text| time::parse(&text)))
}
