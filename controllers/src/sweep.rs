//! Deleting everything in a namespace, of a kind or in a workspace.

use std::collections::BTreeMap;
use std::sync::Arc;

use insula_apis::deletion::Propagation;
use insula_apis::{ApiError, Reason, Resource};
use insula_storage::{Cluster, Object};
use smol_str::SmolStr;

use crate::{Client, Workspace, write_all};

/// The entry of a namespace's `spec.finalizers` that stands for its content.
pub const NAMESPACE_FINALIZER: &str = "kubernetes";

/// Enough to fill a commit, and few enough to leave room in it for other workspaces.
const DELETES_AT_ONCE: usize = 512;

pub enum Progress {
    Empty,
    /// Some were deleted. Sweep again to see what is left.
    Deleting,
    /// All that is left is waiting for finalizers or a grace period.
    Waiting(Remainder),
}

/// How many objects are left of each resource, and are held by each finalizer.
#[derive(Default)]
pub struct Remainder {
    resources: BTreeMap<Resource, usize>,
    finalizers: BTreeMap<SmolStr, usize>,
}

pub fn in_namespace<'a>(view: &'a Cluster, name: &'a str) -> impl Iterator<Item = &'a Arc<Object>> {
    view.resources(name).flat_map(move |(resource, _)| view.list(&resource, name, None))
}

/// Deletes the first of `objects` whose deletion has not begun.
pub async fn sweep<'a, I>(
    workspace: &Workspace,
    objects: impl Fn() -> I,
) -> Result<Progress, ApiError>
where
    I: Iterator<Item = &'a Arc<Object>>,
{
    let deletes: Vec<_> = objects()
        .filter(|object| !object.meta().is_terminating())
        .take(DELETES_AT_ONCE)
        .map(|object| workspace.client().delete(object, Propagation::Background.into(), Vec::new()))
        .collect();
    if deletes.is_empty() {
        let remainder = Remainder::of(objects());
        let is_empty = remainder.resources.is_empty();
        return Ok(if is_empty { Progress::Empty } else { Progress::Waiting(remainder) });
    }
    match write_all(deletes).await {
        Err(error) if !error.is(Reason::Conflict) => Err(error),
        _ => Ok(Progress::Deleting),
    }
}

/// Whether objects have yet to be collected whose owners were of these resources. An owner of an
/// unknown kind keeps its dependents, so a kind has to stay until then.
pub fn awaits_collection(view: &Cluster, client: &dyn Client, resources: &[Resource]) -> bool {
    view.owned().filter(|dependent| !dependent.meta().is_terminating()).any(|dependent| {
        let owners = dependent.meta().owners.iter();
        let mut kinds =
            owners.filter_map(|owner| client.find_kind(&owner.api_version, &owner.kind));
        let has_namespace = !dependent.key().namespace.is_empty();
        kinds.any(|it| resources.contains(&it.resource) && (has_namespace || !it.namespaced))
    })
}

impl Remainder {
    pub fn of<'a>(objects: impl Iterator<Item = &'a Arc<Object>>) -> Self {
        let mut remainder = Self::default();
        for object in objects {
            *remainder.resources.entry(object.key().resource.clone()).or_default() += 1;
            for finalizer in &object.meta().finalizers {
                *remainder.finalizers.entry(finalizer.clone()).or_default() += 1;
            }
        }
        remainder
    }

    /// Which resources are left, in upstream's words.
    pub fn resources(&self) -> Option<String> {
        let each = self.resources.iter().map(|(resource, count)| {
            format!("{}.{} has {count} resource instances", resource.plural(), resource.group())
        });
        sentence("Some resources are remaining", each)
    }

    /// Which finalizers hold them, in upstream's words.
    pub fn finalizers(&self, place: &str) -> Option<String> {
        let each = self
            .finalizers
            .iter()
            .map(|(name, count)| format!("{name} in {count} resource instances"));
        sentence(&format!("Some content in the {place} has finalizers remaining"), each)
    }
}

fn sentence(start: &str, parts: impl Iterator<Item = String>) -> Option<String> {
    /// Keeps a condition small however many finalizers there are.
    const MOST_PARTS: usize = 100;
    let parts: Vec<_> = parts.take(MOST_PARTS).collect();
    (!parts.is_empty()).then(|| format!("{start}: {}", parts.join(", ")))
}
