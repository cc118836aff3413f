//! How workspaces are addressed.

use std::fmt;

use crate::{ApiError, name};

/// The annotation that tells clients which cluster an object is in.
pub const CLUSTER_ANNOTATION: &str = "kcp.io/cluster";
pub const PATH_ANNOTATION: &str = "kcp.io/path";
/// On a Workspace: the id of its cluster.
pub const CHILD_ANNOTATION: &str = "internal.tenancy.kcp.io/cluster";
/// The name of every LogicalCluster.
pub const LOGICAL_CLUSTER_NAME: &str = "cluster";
/// Holds a Workspace until its cluster is gone.
pub const WORKSPACE_FINALIZER: &str = "core.kcp.io/logicalcluster";
/// Holds a LogicalCluster until it is empty.
pub const CONTENT_FINALIZER: &str = "core.kcp.io/logicalcluster-deletion";

/// The permanent identity of a workspace's content. A path can be used again; an id cannot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterId([u8; Self::LENGTH]);

impl ClusterId {
    const LENGTH: usize = 16;
    pub const ROOT: Self = Self::padded("root");
    pub const SYSTEM_ADMIN: Self = Self::padded("system:admin");
    /// Keeps the schemas that are bound. It is no workspace, and has no LogicalCluster.
    pub const SYSTEM_SCHEMAS: Self = Self::padded("system:schemas");
    /// Keeps track of the clusters that an import has yet to show. No reader sees it.
    pub const SYSTEM_STAGING: Self = Self::padded("system:staging");

    const fn padded(id: &str) -> Self {
        let mut bytes = [0; Self::LENGTH];
        bytes.split_at_mut(id.len()).0.copy_from_slice(id.as_bytes());
        Self(bytes)
    }

    /// `None` for text that cannot be an id.
    pub fn parse(id: &str) -> Option<Self> {
        let fits = id.len() <= Self::LENGTH && id.split(':').all(name::is_label);
        fits.then(|| Self::padded(id))
    }

    /// Spells 82 of these random bits in base 36.
    pub fn generate(mut random: u128) -> Self {
        Self(std::array::from_fn(|_| {
            let digit = (random % 36) as usize;
            random /= 36;
            b"0123456789abcdefghijklmnopqrstuvwxyz"[digit]
        }))
    }

    pub fn as_str(&self) -> &str {
        let length = self.0.iter().position(|byte| *byte == 0).unwrap_or(Self::LENGTH);
        str::from_utf8(&self.0[..length]).expect("ids are ASCII")
    }

    pub fn is_system(self) -> bool {
        self.0.starts_with(b"system:")
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// What follows `/clusters/` in a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterRef<'a> {
    Wildcard,
    /// An id, then the names of workspaces below it, joined by colons.
    Path(&'a str),
}

impl<'a> ClusterRef<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ApiError> {
        match text {
            "*" => Ok(Self::Wildcard),
            _ if text.split(':').all(name::is_label) => Ok(Self::Path(text)),
            _ => Err(ApiError::bad_request(format_args!(
                "invalid cluster: {text:?} does not match the regex"
            ))),
        }
    }
}
