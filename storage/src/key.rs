use std::cmp::Ordering;
use std::fmt;

use insula_apis::Resource;
use insula_apis::cluster::LOGICAL_CLUSTER_NAME;
use insula_apis::time::Timestamp;
use smol_str::SmolStr;

/// The position of a write in the store's one order. Clients know it as `resourceVersion`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision(pub u64);

impl Revision {
    /// Every revision has this many digits, so it can be written into finished JSON.
    pub(crate) const DIGITS: usize = 16;

    /// Where a new store starts: above all that an earlier one can have handed out, unless that
    /// averaged a million writes a second.
    pub(crate) fn at(now: Timestamp) -> Self {
        let lowest = 10_u64.pow(Self::DIGITS as u32 - 1);
        Self((now.as_microsecond().max(0) as u64).clamp(lowest, 9 * lowest))
    }

    pub(crate) fn digits(self) -> [u8; Self::DIGITS] {
        let (mut digits, mut rest) = ([b'0'; Self::DIGITS], self.0);
        for digit in digits.iter_mut().rev() {
            (*digit, rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
        digits
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An object's place within its cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key {
    pub resource: Resource,
    /// Empty for a cluster-scoped object.
    pub namespace: SmolStr,
    pub name: SmolStr,
}

impl Key {
    pub const LOGICAL_CLUSTER: Self = Self {
        resource: Resource::LOGICAL_CLUSTERS,
        namespace: SmolStr::new_static(""),
        name: SmolStr::new_static(LOGICAL_CLUSTER_NAME),
    };

    pub fn new(resource: &Resource, namespace: &str, name: &str) -> Self {
        Self { resource: resource.clone(), namespace: namespace.into(), name: name.into() }
    }

    pub fn namespace(name: &str) -> Self {
        Self::new(&Resource::NAMESPACES, "", name)
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_resource = self.resource.cmp(&other.resource);
        by_resource
            .then_with(|| compare_namespaces(&self.namespace, &other.namespace))
            .then_with(|| self.name.cmp(&other.name))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Upstream lists in the order of `namespace/name`, which puts `a-b` before `a`.
fn compare_namespaces(a: &str, b: &str) -> Ordering {
    if a == b {
        return Ordering::Equal;
    }
    a.bytes().chain(*b"/").cmp(b.bytes().chain(*b"/"))
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            "" => write!(f, "{} {}", self.resource, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.resource, self.name),
        }
    }
}
