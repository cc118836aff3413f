//! Stored roles and bindings, each parsed once.

use std::sync::Arc;

use insula_apis::Resource;
use insula_apis::json::Json;
use insula_apis::selector::LabelSelector;
use insula_apis::user::SERVICE_ACCOUNT_PREFIX;
use insula_storage::{Cluster, Entries, Guard, Object};
use serde::Deserialize;
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

use crate::Rule;

pub const ROLES: Resource = Resource::of("roles.rbac.authorization.k8s.io");
pub const ROLE_BINDINGS: Resource = Resource::of("rolebindings.rbac.authorization.k8s.io");
pub const CLUSTER_ROLES: Resource = Resource::of("clusterroles.rbac.authorization.k8s.io");
pub const CLUSTER_ROLE_BINDINGS: Resource =
    Resource::of("clusterrolebindings.rbac.authorization.k8s.io");
/// A change to one of these can change what somebody may do.
pub const POLICY_RESOURCES: [Resource; 5] =
    [ROLES, ROLE_BINDINGS, CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS, Resource::LOGICAL_CLUSTERS];

#[derive(Default)]
pub struct Role {
    /// Empty in a role that aggregates: what it stores is only a copy for people to read.
    pub rules: Vec<Rule>,
    pub selectors: Vec<LabelSelector>,
}

impl Role {
    pub fn of(object: &Object) -> &Self {
        object.memo(|object| {
            let role = object.value();
            let selectors = role.at("aggregationRule.clusterRoleSelectors").items();
            let selectors: Vec<_> =
                selectors.iter().filter_map(|it| LabelSelector::from_object(it).ok()).collect();
            Self {
                rules: if selectors.is_empty() { rules_of(&role) } else { Vec::new() },
                selectors,
            }
        })
    }
}

pub fn rules_of(role: &Value) -> Vec<Rule> {
    role["rules"].items().iter().filter_map(|rule| Rule::deserialize(rule).ok()).collect()
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RoleRef {
    pub is_cluster_role: bool,
    pub name: SmolStr,
}

impl RoleRef {
    pub fn read(binding: &Value) -> Self {
        let role = &binding["roleRef"];
        Self { is_cluster_role: role["kind"] == "ClusterRole", name: role["name"].text().into() }
    }

    pub fn of(binding: &Object) -> &Self {
        binding.memo(|binding| Self::read(&binding.value()))
    }
}

/// A service account is the user that it is named as.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    User(&'a str),
    Group(&'a str),
}

impl Subject<'_> {
    /// The length keeps a name with a slash in it from reaching another's entries.
    fn claim(self, namespace: &str, binding: &str) -> SmolStr {
        let (letter, name) = match self {
            Self::User(name) => ('u', name),
            Self::Group(name) => ('g', name),
        };
        format_smolstr!("@{letter}{}:{name}/{namespace}/{binding}", name.len())
    }

    /// Its bindings in one namespace, or without a namespace its cluster-wide ones.
    pub fn bindings<'v>(
        self,
        view: &'v Cluster,
        namespace: &str,
    ) -> impl Iterator<Item = &'v Arc<Object>> + use<'v> {
        view.claimants(self.claim(namespace, ""))
    }
}

/// Indexes each binding under its subjects.
pub struct BindingIndex;

impl Guard for BindingIndex {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        let key = object.key();
        if key.resource != ROLE_BINDINGS && key.resource != CLUSTER_ROLE_BINDINGS {
            return;
        }
        let binding = object.value();
        object.memo(|_| RoleRef::read(&binding));
        for subject in binding["subjects"].items() {
            let name = subject["name"].text();
            let account;
            let subject = match subject["kind"].text() {
                "Group" => Subject::Group(name),
                "User" => Subject::User(name),
                _ => {
                    let namespace = subject["namespace"].as_str().unwrap_or(&key.namespace);
                    account = format!("{SERVICE_ACCOUNT_PREFIX}{namespace}:{name}");
                    Subject::User(&account)
                }
            };
            entries.claims.push(subject.claim(&key.namespace, &key.name));
        }
    }
}
