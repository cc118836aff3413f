//! The labels that kcp's clients select on: a binding's export, and an object's claims.
//!
//! They only inform. What a provider reaches is decided from the bindings, so it never waits for one.

use insula_apis::json::Json;
use insula_apis::{ClusterId, Resource, metadata};
use insula_storage::{Cluster, Key, Object};
use num_bigint::BigUint;
use serde_json::{Value, json};
use sha2::{Digest, Sha224};
use smol_str::{SmolStr, format_smolstr};

use crate::{Binding, Claim};

const CLAIMED_PREFIX: &str = "claimed.internal.apis.kcp.io/";

/// A claim in force, and the label that its objects have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    claim: Claim,
    key: SmolStr,
    value: SmolStr,
}

/// SHA-224 in base 62, as kcp's SDK works it out.
fn digest(text: &str) -> SmolStr {
    const DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let digits = BigUint::from_bytes_be(&Sha224::digest(text)).to_radix_be(62);
    digits.into_iter().map(|digit| char::from(DIGITS[usize::from(digit)])).collect()
}

pub(crate) fn of_export(provider: ClusterId, export: &str) -> SmolStr {
    digest(&format!("{provider}:{export}"))
}

impl Mark {
    pub(crate) fn new(provider: ClusterId, export: &str, claim: &Claim) -> Self {
        let Claim { resource, .. } = claim;
        let field = |name, text: &str| format!("\"{name}\":{}", json!(text));
        // The claim as Go writes it, without its verbs.
        let fields = [
            Some(resource.group()).filter(|it| !it.is_empty()).map(|it| field("group", it)),
            Some(field("resource", resource.plural())),
            Some("\"verbs\":null".into()),
            resource.identity().map(|it| field("identityHash", it)),
        ];
        let fields: Vec<_> = fields.into_iter().flatten().collect();
        Self {
            claim: claim.clone(),
            key: format_smolstr!("{CLAIMED_PREFIX}{}", of_export(provider, export)),
            value: digest(&format!("{{{}}}", fields.join(","))),
        }
    }

    pub fn resource(&self) -> &Resource {
        &self.claim.resource
    }

    /// Gives an object of its resource the label, if the claim takes it in.
    fn put_on(&self, object: &mut Value) {
        let meta = &object["metadata"];
        let label = |key: &str| meta["labels"][key].as_str();
        if self.claim.covers(meta["namespace"].text(), meta["name"].text(), label) {
            metadata::set_label(object, &self.key, self.value.as_str());
        }
    }
}

fn marks<'a>(view: &'a Cluster, resource: &'a Resource) -> impl Iterator<Item = &'a Mark> {
    Binding::all(view).flat_map(|(_, it)| &it.marks).filter(move |it| it.resource() == resource)
}

/// Gives an object that is about to be stored the labels of the claims on it, and no others.
pub fn mark(view: &Cluster, resource: &Resource, object: &mut Value) {
    if let Some(labels) = object.at_mut("metadata.labels").and_then(Value::as_object_mut) {
        let before = labels.len();
        labels.retain(|key, _| !key.starts_with(CLAIMED_PREFIX));
        if labels.is_empty() && before > 0 {
            object.remove_at("metadata.labels");
        }
    }
    for mark in marks(view, resource) {
        mark.put_on(object);
    }
}

/// Whether [`mark`] would change a stored object.
pub(crate) fn is_stale(view: &Cluster, object: &Object) -> bool {
    let Key { resource, .. } = object.key();
    let may_have_one = || String::from_utf8_lossy(&object.json()).contains(CLAIMED_PREFIX);
    if marks(view, resource).next().is_none() && !may_have_one() {
        return false;
    }
    let mut value = object.value();
    let before = value.at("metadata.labels").clone();
    mark(view, resource, &mut value);
    *value.at("metadata.labels") != before
}
