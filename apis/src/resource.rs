use std::fmt;

use smol_str::{SmolStr, format_smolstr};

/// Names a collection of objects whatever their version: `configmaps`, `deployments.apps`.
///
/// It is part of every stored key. There, the objects of a bound kind have their export's identity
/// appended after a `:`, which plurals and groups never contain.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource(SmolStr);

impl Resource {
    pub const API_BINDINGS: Self = Self::of("apibindings.apis.kcp.io");
    pub const API_EXPORTS: Self = Self::of("apiexports.apis.kcp.io");
    pub const CONFIG_MAPS: Self = Self::of("configmaps");
    pub const CRDS: Self = Self::of("customresourcedefinitions.apiextensions.k8s.io");
    pub const EVENTS: Self = Self::of("events");
    pub const LOGICAL_CLUSTERS: Self = Self::of("logicalclusters.core.kcp.io");
    pub const NAMESPACES: Self = Self::of("namespaces");
    pub const PODS: Self = Self::of("pods");
    pub const RESOURCE_QUOTAS: Self = Self::of("resourcequotas");
    pub const SECRETS: Self = Self::of("secrets");
    pub const SERVICE_ACCOUNTS: Self = Self::of("serviceaccounts");
    pub const SERVICES: Self = Self::of("services");
    pub const WORKSPACES: Self = Self::of("workspaces.tenancy.kcp.io");

    pub const fn of(qualified: &'static str) -> Self {
        Self(SmolStr::new_static(qualified))
    }

    pub fn new(group: &str, plural: &str) -> Self {
        match group {
            "" => Self(plural.into()),
            _ => Self(format_smolstr!("{plural}.{group}")),
        }
    }

    /// Where the objects of this resource are kept when an export with this identity defines it.
    pub fn with_identity(&self, identity: &str) -> Self {
        Self(format_smolstr!("{}:{identity}", self.qualified()))
    }

    pub fn identity(&self) -> Option<&str> {
        self.0.split_once(':').map(|(_, identity)| identity)
    }

    /// This resource as clients name it: without an identity.
    pub fn plain(&self) -> Self {
        self.0.split_once(':').map_or_else(|| self.clone(), |(plain, _)| plain.into())
    }

    /// The text of [`Resource::plain`].
    pub fn qualified(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(plain, _)| plain)
    }

    pub fn plural(&self) -> &str {
        self.0.split(['.', ':']).next().unwrap_or_default()
    }

    pub fn group(&self) -> &str {
        self.qualified().split_once('.').map_or("", |(_, group)| group)
    }

    /// The plural, qualified by the group and the identity.
    pub fn name(&self) -> &SmolStr {
        &self.0
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Resource {
    fn from(qualified: &str) -> Self {
        Self(qualified.into())
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
