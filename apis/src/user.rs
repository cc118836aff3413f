//! Who is asking.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::ClusterId;

/// Its members skip every check.
pub const PRIVILEGED_GROUP: &str = "system:masters";
/// Its members administer every workspace.
pub const ADMIN_GROUP: &str = "system:kcp:admin";
pub const AUTHENTICATED_GROUP: &str = "system:authenticated";
pub const SERVICE_ACCOUNT_PREFIX: &str = "system:serviceaccount:";
/// The extra that names a service account's cluster.
pub const HOME_EXTRA: &str = "authentication.kcp.io/cluster-name";
/// The extra that confines an identity. Each value lists `cluster:<id>`, joined by commas.
pub const SCOPES_EXTRA: &str = "authentication.kcp.io/scopes";

/// The server itself, and its controllers.
pub static SERVER: User = User {
    name: SmolStr::new_static("system:apiserver"),
    uid: SmolStr::new_static(""),
    groups: Cow::Borrowed(&SERVER_GROUPS),
    extra: BTreeMap::new(),
};
static SERVER_GROUPS: [SmolStr; 1] = [SmolStr::new_static(PRIVILEGED_GROUP)];

/// In JSON, this is Kubernetes' `UserInfo`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    #[serde(rename = "username", skip_serializing_if = "SmolStr::is_empty")]
    pub name: SmolStr,
    #[serde(skip_serializing_if = "SmolStr::is_empty")]
    pub uid: SmolStr,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub groups: Cow<'static, [SmolStr]>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<SmolStr, Vec<SmolStr>>,
}

impl User {
    /// A user with these groups, and `system:authenticated`.
    pub fn authenticated(name: &str, groups: impl IntoIterator<Item: Into<SmolStr>>) -> Self {
        let groups = groups.into_iter().map(Into::into).collect();
        let mut user = Self { name: name.into(), groups, ..Self::default() };
        user.join(AUTHENTICATED_GROUP);
        user
    }

    pub fn join(&mut self, group: &str) {
        if !self.is_in(group) {
            self.groups.to_mut().push(group.into());
        }
    }

    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    pub fn is_privileged(&self) -> bool {
        self.is_in(PRIVILEGED_GROUP)
    }

    /// Whether it administers every workspace.
    pub fn is_operator(&self) -> bool {
        self.is_privileged() || self.is_in(ADMIN_GROUP)
    }

    pub fn extra(&self, key: &str) -> &[SmolStr] {
        self.extra.get(key).map_or(&[], Vec::as_slice)
    }

    /// The namespace and name of the service account that this user is named as.
    pub fn service_account(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix(SERVICE_ACCOUNT_PREFIX)?.split_once(':')
    }

    pub fn service_account_groups(namespace: &str) -> [SmolStr; 2] {
        ["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}").into()]
    }

    /// Makes a service account one of this cluster's, unless it names its own.
    pub fn settle_in(&mut self, cluster: ClusterId) {
        if self.service_account().is_some() && self.home().is_none() {
            self.extra.insert(HOME_EXTRA.into(), vec![cluster.as_str().into()]);
        }
    }

    /// The cluster that a service account belongs to.
    pub fn home(&self) -> Option<ClusterId> {
        self.extra(HOME_EXTRA).first().and_then(|id| ClusterId::parse(id))
    }

    /// Whether every scope of this identity includes the cluster.
    pub fn is_in_scope(&self, cluster: ClusterId) -> bool {
        let is_it = |scope: &str| scope.strip_prefix("cluster:") == Some(cluster.as_str());
        self.extra(SCOPES_EXTRA).iter().all(|scopes| scopes.split(',').any(is_it))
    }
}
