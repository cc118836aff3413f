//! `/openapi/v3`: a document for each group version, and an index of them.

use std::hash::{DefaultHasher, Hash, Hasher};

use insula_apis::Kind;
use serde_json::{Map, Value, json};

use super::Dialect;
use super::paths::root_of;
use crate::catalog;

/// `/openapi/v3/apis/GROUP/VERSION`, or `/openapi/v3/api/VERSION` if the group is empty.
pub fn document(kinds: &[&Kind], group: &str, version: &str) -> Option<Value> {
    catalog::served(kinds, group, version).map(|served| Dialect::V3.document(served))
}

/// `/openapi/v3`. It builds no document: each URL carries a [`hash`] of the inputs instead.
///
/// `fingerprint` must change whenever a kind's `openapi` does, as a digest or a revision will.
pub fn index(kinds: &[&Kind], fingerprint: impl Fn(&Kind) -> u64) -> Value {
    let mut paths = Map::new();
    for group in catalog::groups(kinds) {
        for served in group.versions.iter().map(|version| group.kinds(version)) {
            let path = root_of(served[0]);
            let url = format!("/openapi/v3{path}?hash={}", hash_of(served, &fingerprint));
            paths.insert(path[1..].into(), json!({"serverRelativeURL": url}));
        }
    }
    json!({"paths": paths})
}

/// The `hash` parameter in a document's URL. It is the same in every run of one build.
pub fn hash(
    kinds: &[&Kind],
    group: &str,
    version: &str,
    fingerprint: impl Fn(&Kind) -> u64,
) -> Option<String> {
    catalog::served(kinds, group, version).map(|served| hash_of(&served, fingerprint))
}

fn hash_of(served: &[&Kind], fingerprint: impl Fn(&Kind) -> u64) -> String {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    for kind in served {
        (&kind.api_version, &kind.name, &kind.list_name, kind.plural()).hash(&mut hasher);
        (kind.namespaced, kind.verbs(), kind.conduct.returns_deleted).hash(&mut hasher);
        (&kind.selectable_fields, fingerprint(kind)).hash(&mut hasher);
        for subresource in catalog::subresources(kind) {
            (subresource.name, subresource.verbs, subresource.body).hash(&mut hasher);
        }
    }
    format!("{:016X}", hasher.finish())
}
