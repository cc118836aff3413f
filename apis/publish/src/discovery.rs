//! Discovery, in its legacy form of one document for each path and in its aggregated form.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use insula_apis::Kind;
use insula_apis::kind::group_version;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::catalog::{self, Group, body_of, group_version_kind};

/// The two paths that serve aggregated discovery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// `/api`, which has the core group.
    Api,
    /// `/apis`, which has all the others.
    Apis,
}

/// `/api`. The address is the server's `host:port`.
pub fn core_versions(address: &str) -> Value {
    json!({
        "kind": "APIVersions",
        "versions": ["v1"],
        "serverAddressByClientCIDRs": [{"clientCIDR": "0.0.0.0/0", "serverAddress": address}],
    })
}

/// `/apis`, with the groups in the order of `kinds`.
pub fn groups(kinds: &[&Kind]) -> Value {
    let groups: Vec<_> = groups_under(kinds, Root::Apis).map(|group| summary(&group)).collect();
    json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})
}

/// `/apis/GROUP`.
pub fn group(kinds: &[&Kind], name: &str) -> Option<Value> {
    let mut document = summary(&groups_under(kinds, Root::Apis).find(|group| group.name == name)?);
    document["kind"] = "APIGroup".into();
    document["apiVersion"] = "v1".into();
    Some(document)
}

/// `/apis/GROUP/VERSION`, or `/api/VERSION` if the group is empty.
pub fn resources(kinds: &[&Kind], group: &str, version: &str) -> Option<Value> {
    let served = catalog::served(kinds, group, version)?;
    let mut document = json!({"kind": "APIResourceList", "groupVersion": served[0].api_version});
    if !group.is_empty() {
        document["apiVersion"] = "v1".into();
    }
    document["resources"] = served.into_iter().flat_map(legacy_entries).collect();
    Some(document)
}

/// An `APIGroupDiscoveryList`. Its `version` is `v2` or `v2beta1`, which have the same shape.
pub fn aggregated(kinds: &[&Kind], root: Root, version: &str) -> Value {
    let items = groups_under(kinds, root).map(|group| {
        let versions = group.versions.iter().map(|version| {
            let resources: Value =
                group.kinds(version).iter().copied().map(aggregated_entry).collect();
            json!({"version": version, "resources": resources, "freshness": "Current"})
        });
        let metadata = if root == Root::Api { json!({}) } else { json!({"name": group.name}) };
        json!({"metadata": metadata, "versions": versions.collect::<Value>()})
    });
    json!({
        "kind": "APIGroupDiscoveryList",
        "apiVersion": format!("apidiscovery.k8s.io/{version}"),
        "metadata": {},
        "items": items.collect::<Value>(),
    })
}

fn groups_under<'a>(kinds: &[&'a Kind], root: Root) -> impl Iterator<Item = Group<'a>> {
    let groups = catalog::groups(kinds).into_iter();
    groups.filter(move |group| group.name.is_empty() == (root == Root::Api))
}

fn summary(group: &Group) -> Value {
    let entry =
        |version| json!({"groupVersion": format!("{}/{version}", group.name), "version": version});
    let versions: Vec<_> = group.versions.iter().map(entry).collect();
    json!({"name": group.name, "preferredVersion": versions[0], "versions": versions})
}

/// Adds what both forms of discovery say alike.
fn with_verbs_and_aliases(kind: &Kind, mut entry: Value) -> Value {
    entry["verbs"] = kind.verbs().into();
    for (key, names) in [("shortNames", &kind.short_names), ("categories", &kind.categories)] {
        if !names.is_empty() {
            entry[key] = json!(names);
        }
    }
    entry
}

fn legacy_entries(kind: &Kind) -> Vec<Value> {
    let entry = |name: &str, singular: &str, body: &str| json!({"name": name, "singularName": singular, "namespaced": kind.namespaced, "kind": body});
    let mut own = with_verbs_and_aliases(kind, entry(kind.plural(), &kind.singular, &kind.name));
    if !kind.conduct.create_only && !kind.conduct.read_only {
        own["storageVersionHash"] = storage_version_hash(kind).into();
    }
    let mut entries = vec![own];
    for subresource in catalog::subresources(kind) {
        let (api_version, body) = body_of(kind, &subresource);
        let mut entry = entry(&format!("{}/{}", kind.plural(), subresource.name), "", body);
        entry["verbs"] = subresource.verbs.into();
        if api_version != kind.api_version {
            let (group, version) = group_version(api_version);
            entry["group"] = group.into();
            entry["version"] = version.into();
        }
        entries.push(entry);
    }
    entries
}

fn storage_version_hash(kind: &Kind) -> String {
    let (group, version) = group_version(&kind.stored_api_version);
    STANDARD.encode(&Sha256::digest(format!("{group}/{version}/{}", kind.name))[..8])
}

fn aggregated_entry(kind: &Kind) -> Value {
    // Upstream leaves out a built-in kind's own group and version.
    let response_kind = |(api_version, name): (&str, &str)| {
        let implied = !kind.conduct.custom && api_version == kind.api_version;
        group_version_kind((if implied { "" } else { api_version }, name))
    };
    let mut entry = json!({
        "resource": kind.plural(),
        "responseKind": response_kind((&kind.api_version, &kind.name)),
        "scope": if kind.namespaced { "Namespaced" } else { "Cluster" },
        "singularResource": kind.singular,
    });
    let subresources = catalog::subresources(kind);
    if !subresources.is_empty() {
        let entries = subresources.iter().map(|part| {
            let body = response_kind(body_of(kind, part));
            json!({"subresource": part.name, "responseKind": body, "verbs": part.verbs})
        });
        entry["subresources"] = entries.collect();
    }
    with_verbs_and_aliases(kind, entry)
}

#[cfg(test)]
mod tests {
    use insula_apis::json::Json;

    use super::*;
    use crate::samples::{binding, deployment, widget};

    fn column<'a>(list: &'a Value, path: &str) -> Vec<&'a str> {
        list.items().iter().map(|item| item.at(path).text()).collect()
    }

    #[test]
    fn groups_keep_their_order_and_versions_go_by_priority() {
        let names = ["foo", "v1alpha1", "v1", "v11beta2", "bar", "v2beta10", "v10", "v2beta3"];
        let (widgets, deployment, binding) = (names.map(widget), deployment(), binding());
        let kinds: Vec<_> = widgets.iter().chain([&deployment, &binding]).collect();
        assert_eq!(column(&groups(&kinds)["groups"], "name"), ["example.com", "apps"]);

        let group = group(&kinds, "example.com").unwrap();
        let ranked = ["v10", "v1", "v11beta2", "v2beta10", "v2beta3", "v1alpha1", "bar", "foo"];
        assert_eq!(column(&group["versions"], "version"), ranked);
        assert_eq!(group["preferredVersion"]["groupVersion"], "example.com/v10");
    }

    #[test]
    fn what_is_not_served_has_no_document() {
        let kinds = [&deployment(), &binding()];
        assert_eq!((group(&kinds, "batch"), group(&kinds, "")), (None, None));
        assert_eq!(resources(&kinds, "apps", "v2"), None);

        let kinds = [&Kind { served: false, ..widget("v1") }];
        assert_eq!(group(&kinds, "example.com"), None);
        assert_eq!(resources(&kinds, "example.com", "v1"), None);
    }

    #[test]
    fn resources_come_with_their_subresources() {
        let kinds = [&deployment(), &binding()];
        let apps = &resources(&kinds, "apps", "v1").unwrap()["resources"];
        assert_eq!(
            column(apps, "name"),
            ["deployments", "deployments/scale", "deployments/status"]
        );
        assert_eq!(column(apps, "group"), ["", "autoscaling", ""]);
        assert_eq!(apps[0]["storageVersionHash"], "8aSe+NMegvE=");

        let bindings = json!([{
            "name": "bindings", "singularName": "binding", "namespaced": true, "kind": "Binding",
            "verbs": ["create"],
        }]);
        assert_eq!(resources(&kinds, "", "v1").unwrap()["resources"], bindings);
    }

    #[test]
    fn aggregated_discovery_keeps_the_core_group_apart() {
        let kinds = [&binding(), &widget("v1")];
        let first = |root| {
            let document = aggregated(&kinds, root, "v2");
            assert_eq!(document["items"].count(), 1);
            document["items"][0]["versions"][0]["resources"][0].clone()
        };
        assert_eq!(first(Root::Api)["resource"], "bindings");
        let widget = json!({"group": "example.com", "version": "v1", "kind": "Widget"});
        assert_eq!(first(Root::Apis)["responseKind"], widget);
    }
}
