//! The served kinds, arranged as the documents present them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use insula_apis::Kind;
use insula_apis::kind::{Subresource, group_version, version_rank};
use serde_json::{Value, json};

pub(crate) struct Group<'a> {
    pub(crate) name: &'a str,
    /// The preferred version comes first.
    pub(crate) versions: Vec<&'a str>,
    kinds: BTreeMap<&'a str, Vec<&'a Kind>>,
}

impl<'a> Group<'a> {
    /// The kinds of one of its versions, sorted by resource.
    pub(crate) fn kinds(&self, version: &str) -> &[&'a Kind] {
        &self.kinds[version]
    }
}

/// The groups, in the order in which `kinds` first mentions them.
pub(crate) fn groups<'a>(kinds: &[&'a Kind]) -> Vec<Group<'a>> {
    let (mut groups, mut places) = (Vec::<Group>::new(), HashMap::new());
    for kind in kinds.iter().filter(|kind| kind.served) {
        let place = *places.entry(&kind.group).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Group { name: &kind.group, versions: Vec::new(), kinds: BTreeMap::new() });
        }
        groups[place].kinds.entry(&kind.version).or_default().push(kind);
    }
    for group in &mut groups {
        group.kinds.values_mut().for_each(|kinds| kinds.sort_by_key(|kind| kind.plural()));
        group.versions = group.kinds.keys().copied().collect();
        group.versions.sort_by_key(|&version| Reverse(version_rank(version)));
    }
    groups
}

/// The kinds of one group version, sorted by resource; none if it has none.
pub(crate) fn served<'a>(kinds: &[&'a Kind], group: &str, version: &str) -> Option<Vec<&'a Kind>> {
    let is_served = |kind: &&Kind| kind.served && kind.group == group && kind.version == version;
    let mut served: Vec<_> = kinds.iter().copied().filter(is_served).collect();
    served.sort_by_key(|kind| kind.plural());
    (!served.is_empty()).then_some(served)
}

/// All of a kind's subresources, in upstream's order.
pub(crate) fn subresources(kind: &Kind) -> Vec<Subresource> {
    let part = |name, body| Subresource { name, verbs: &["get", "patch", "update"], body };
    let status = kind.has_status.then(|| part("status", None));
    let scale = kind.scale.as_ref().map(|_| part("scale", Some(("autoscaling/v1", "Scale"))));
    let mut all: Vec<_> =
        status.into_iter().chain(scale).chain(kind.subresources.clone()).collect();
    if !kind.conduct.custom {
        all.sort_by_key(|subresource| subresource.name);
    }
    all
}

/// The `apiVersion` and kind that a subresource exchanges.
pub(crate) fn body_of<'a>(kind: &'a Kind, subresource: &Subresource) -> (&'a str, &'a str) {
    subresource.body.unwrap_or((&kind.api_version, &kind.name))
}

pub(crate) fn group_version_kind((api_version, kind): (&str, &str)) -> Value {
    let (group, version) = group_version(api_version);
    json!({"group": group, "version": version, "kind": kind})
}
