//! Objects to send, and where they live.

use serde_json::{Value, json};

pub const CONFIG_MAPS: &str = "api/v1/namespaces/default/configmaps";
pub const EVENTS: &str = "api/v1/namespaces/default/events";
pub const NAMESPACES: &str = "api/v1/namespaces";
pub const WORKSPACES: &str = "apis/tenancy.kcp.io/v1alpha1/workspaces";
pub const LOGICAL_CLUSTER: &str = "apis/core.kcp.io/v1alpha1/logicalclusters/cluster";

/// A finalizer that only a story removes.
pub const HOLD: &str = "example.com/hold";

/// A path below a workspace's URL, with any query, or an object that stands for its own path.
pub trait Place {
    fn path(&self) -> String;
}

impl Place for str {
    fn path(&self) -> String {
        self.trim_start_matches('/').into()
    }
}

impl Place for String {
    fn path(&self) -> String {
        self.as_str().path()
    }
}

impl Place for Value {
    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name())
    }
}

impl<P: Place + ?Sized> Place for &P {
    fn path(&self) -> String {
        (**self).path()
    }
}

/// Reads and varies an object. Absent text reads as empty.
pub trait Object {
    /// The string at a JSON pointer, such as `/status/phase`.
    fn text(&self, pointer: &str) -> &str;

    /// The list at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value];

    /// Applies a merge patch.
    fn with(self, patch: Value) -> Value;

    /// Where it is created. Its plural is guessed, and it is namespaced if it names a namespace.
    fn collection(&self) -> String;

    /// Adds a reference to a stored object. `blocks` is `blockOwnerDeletion`.
    fn owned_by(self, owner: &Value, blocks: bool) -> Value;

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn version(&self) -> &str {
        self.text("/metadata/resourceVersion")
    }

    /// The names in its owner references.
    fn owners(&self) -> Vec<&str> {
        self.items("/metadata/ownerReferences").iter().map(|it| it.text("/name")).collect()
    }

    fn is_terminating(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    /// Null if there is none of this type.
    fn condition(&self, kind: &str) -> &Value {
        let found = self.items("/status/conditions").iter().find(|it| it["type"] == kind);
        found.unwrap_or(&Value::Null)
    }

    fn in_namespace(self, namespace: &str) -> Value
    where
        Self: Sized,
    {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    fn held_by(self, finalizer: &str) -> Value
    where
        Self: Sized,
    {
        self.with(json!({"metadata": {"finalizers": [finalizer]}}))
    }
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn with(mut self, patch: Value) -> Value {
        let (Some(fields), Value::Object(changes)) = (self.as_object_mut(), &patch) else {
            return patch;
        };
        for (key, change) in changes {
            let old = fields.remove(key).unwrap_or_default();
            if !change.is_null() {
                fields.insert(key.clone(), old.with(change.clone()));
            }
        }
        self
    }

    fn collection(&self) -> String {
        let (api_version, plural) = (self.text("/apiVersion"), plural(self.text("/kind")));
        let prefix = if api_version.contains('/') { "apis" } else { "api" };
        match self.text("/metadata/namespace") {
            "" => format!("{prefix}/{api_version}/{plural}"),
            namespace => format!("{prefix}/{api_version}/namespaces/{namespace}/{plural}"),
        }
    }

    fn owned_by(self, owner: &Value, blocks: bool) -> Value {
        let mut references = self.items("/metadata/ownerReferences").to_vec();
        references.push(json!({
            "apiVersion": owner["apiVersion"], "kind": owner["kind"],
            "name": owner.name(), "uid": owner.uid(), "blockOwnerDeletion": blocks,
        }));
        self.with(json!({"metadata": {"ownerReferences": references}}))
    }
}

fn plural(kind: &str) -> String {
    let word = kind.to_lowercase();
    match word.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
        _ if word == "endpoints" => word,
        _ if word.ends_with('s') => format!("{word}es"),
        _ => format!("{word}s"),
    }
}

pub fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(Object::name).collect()
}

pub fn cluster_scoped(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

/// An object in the namespace `default`.
pub fn namespaced(api_version: &str, kind: &str, name: &str) -> Value {
    cluster_scoped(api_version, kind, name).in_namespace("default")
}

pub fn config_map(name: &str) -> Value {
    namespaced("v1", "ConfigMap", name)
}

pub fn secret(name: &str) -> Value {
    namespaced("v1", "Secret", name)
}

pub fn namespace(name: &str) -> Value {
    cluster_scoped("v1", "Namespace", name)
}

pub fn workspace(name: &str) -> Value {
    cluster_scoped("tenancy.kcp.io/v1alpha1", "Workspace", name)
}

pub fn quota(name: &str, hard: Value) -> Value {
    namespaced("v1", "ResourceQuota", name).with(json!({"spec": {"hard": hard}}))
}

/// Limits the child with this name.
pub fn workspace_quota(child: &str, hard: Value) -> Value {
    cluster_scoped("insula.dev/v1alpha1", "WorkspaceQuota", child)
        .with(json!({"spec": {"workspace": child, "hard": hard}}))
}

pub fn pod_requesting(name: &str, cpu: &str) -> Value {
    let container = json!({"name": "c", "image": "c", "resources": {"requests": {"cpu": cpu}}});
    namespaced("v1", "Pod", name).with(json!({"spec": {"containers": [container]}}))
}

/// A ConfigMap with this many bytes of data.
pub fn padded(name: &str, bytes: usize) -> Value {
    config_map(name).with(json!({"data": {"padding": "x".repeat(bytes)}}))
}

/// Defines a kind in `example.com/v1` that takes any fields. `scope` is `Namespaced` or `Cluster`.
pub fn definition(kind: &str, scope: &str) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    definition_with_schema(kind, scope, schema)
}

pub fn definition_with_schema(kind: &str, scope: &str, schema: Value) -> Value {
    let name = format!("{}.example.com", plural(kind));
    cluster_scoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name).with(json!({
        "spec": {
            "group": "example.com",
            "scope": scope,
            "names": {"kind": kind, "plural": plural(kind)},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}},
            ],
        },
    }))
}

/// An object of a namespaced [`definition`].
pub fn custom(kind: &str, name: &str) -> Value {
    namespaced("example.com/v1", kind, name)
}
