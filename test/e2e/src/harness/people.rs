//! Users who are not operators, and their rights.

use anyhow::Result;
use insula::{Builder, User};
use serde_json::{Value, json};

use crate::{Object, Workspace, cluster_scoped, namespaced};

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Adds `ann`, `bob` and `cat`, whose names are their tokens. `cat` is in the group `staff`.
pub fn with_people(builder: Builder) -> Builder {
    let people = [("ann", None), ("bob", None), ("cat", Some("staff"))];
    people
        .into_iter()
        .fold(builder, |it, (name, group)| it.token(name, User::authenticated(name, group)))
}

/// The words of each argument are joined by spaces. `resources` are all in `group`.
pub fn rule(verbs: &str, group: &str, resources: &str) -> Value {
    let words = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
    json!({"verbs": words(verbs), "apiGroups": [group], "resources": words(resources)})
}

pub fn cluster_role(name: &str, rules: Value) -> Value {
    cluster_scoped(RBAC, "ClusterRole", name).with(json!({"rules": rules}))
}

/// Binds a ClusterRole to a user.
pub fn cluster_binding(role: &str, user: &str) -> Value {
    cluster_scoped(RBAC, "ClusterRoleBinding", &format!("{user}-{role}")).with(json!({
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": user}],
    }))
}

/// Binds a ClusterRole to a user in the namespace `default`.
pub fn binding(role: &str, user: &str) -> Value {
    cluster_binding(role, user).with(json!({"kind": "RoleBinding"})).in_namespace("default")
}

impl Workspace {
    /// Lets one of [`with_people`] in with these rules, and returns their client.
    pub async fn admit(&self, user: &str, rules: Value) -> Result<Self> {
        self.create(cluster_binding("system:kcp:workspace:access", user)).await?;
        self.create(cluster_role(user, rules)).await?;
        self.create(cluster_binding(user, user)).await?;
        Ok(self.with_token(user))
    }

    /// Requests a token for a service account in the namespace `default`.
    pub async fn token_for(&self, account: &str, spec: Value) -> Result<String> {
        let account = crate::Place::path(&namespaced("v1", "ServiceAccount", account));
        let request = self.post(format!("{account}/token"), json!({"spec": spec})).await?;
        Ok(request.text("/status/token").into())
    }

    /// Asks a question that is not about a namespace, and returns the answer.
    pub async fn review(&self, kind: &str, spec: Value) -> Result<Value> {
        let is_about_identity = matches!(kind, "TokenReview" | "SelfSubjectReview");
        let group = if is_about_identity { "authentication" } else { "authorization" };
        let question = json!({"apiVersion": format!("{group}.k8s.io/v1"), "kind": kind});
        Ok(self.create(question.with(json!({"spec": spec}))).await?["status"].take())
    }

    pub async fn who_am_i(&self) -> Result<Value> {
        Ok(self.review("SelfSubjectReview", Value::Null).await?["userInfo"].take())
    }
}
