//! Workspace types, and workspaces that have one.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Object, Workspace, cluster_role, cluster_scoped, rule, workspace};

pub fn workspace_type(name: &str, spec: Value) -> Value {
    cluster_scoped("tenancy.kcp.io/v1alpha1", "WorkspaceType", name).with(json!({"spec": spec}))
}

/// Reads `name` or `path:name`.
pub fn type_reference(text: &str) -> Value {
    match text.rsplit_once(':') {
        Some((path, name)) => json!({"name": name, "path": path}),
        None => json!({"name": text}),
    }
}

pub fn typed_workspace(name: &str, type_name: &str) -> Value {
    workspace(name).with(json!({"spec": {"type": type_reference(type_name)}}))
}

impl Workspace {
    /// Creates a workspace of this type below this one.
    pub async fn typed_child(&self, name: &str, type_name: &str) -> Result<Self> {
        self.create(typed_workspace(name, type_name)).await?;
        Ok(self.at(&format!("{}:{name}", self.path())))
    }

    /// Grants a verb on one of this workspace's types, and no access to the workspace.
    /// Returns the binding.
    pub async fn grant_on_type(&self, user: &str, verb: &str, type_name: &str) -> Result<Value> {
        let role = format!("{user}-{verb}-{type_name}");
        let rule = rule(verb, "tenancy.kcp.io", "workspacetypes");
        let rules = json!([rule.with(json!({"resourceNames": [type_name]}))]);
        self.create(cluster_role(&role, rules)).await?;
        self.create(crate::cluster_binding(&role, user)).await
    }
}
