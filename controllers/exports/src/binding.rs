//! An APIBinding, parsed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::HashSet;
use insula_apis::json::Json;
use insula_apis::{ClusterId, Resource, condition, metadata};
use insula_storage::{Cluster, Object, Snapshot};
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

use crate::claim::claimed_by;
use crate::kinds::versions::BINDING_CLAIMS;
use crate::labels::Mark;
use crate::{Claim, Export};

/// What all bindings to one export have in common, as a rule, so that they can share one.
#[derive(Debug, PartialEq, Eq)]
pub struct Binding {
    /// Where the export's path led when the right to bind was checked. A path can be used again by
    /// somebody else, so it is never followed a second time.
    pub provider: Option<ClusterId>,
    pub export: SmolStr,
    pub resources: Box<[Bound]>,
    pub accepted: Box<[Claim]>,
    /// Of the accepted claims that the export makes. A deleted binding has none.
    pub marks: Box<[Mark]>,
    /// Whether some of the export's resources wait for something to change.
    pub(crate) is_behind: bool,
}

/// A resource that a workspace serves through a binding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    /// With the export's identity.
    pub stored_as: Resource,
    /// The UID of the APIResourceSchema.
    pub schema: SmolStr,
}

impl Bound {
    /// Takes an entry of `status.boundResources`.
    pub(crate) fn read(entry: &Value) -> Self {
        let plain = Resource::new(entry["group"].text(), entry["resource"].text());
        Self {
            stored_as: plain.with_identity(entry.at("schema.identityHash").text()),
            schema: entry.at("schema.UID").text().into(),
        }
    }

    pub(crate) fn is_of(&self, resource: &Resource) -> bool {
        self.stored_as.qualified() == resource.qualified()
    }
}

impl Binding {
    pub fn of(object: &Object) -> &Self {
        object.memo::<Arc<Self>>(|object| Arc::new(Self::read(&object.value())))
    }

    /// Takes a binding in its stored version.
    pub fn read(binding: &Value) -> Self {
        let accepted = BINDING_CLAIMS.both(binding).filter(|(it, _)| it["state"] == "Accepted");
        let accepted: Box<[_]> = accepted.map(|(it, older)| Claim::read(it, &older)).collect();
        let provider = ClusterId::parse(binding.at("status.apiExportClusterName").text());
        let export = binding.at("spec.reference.export.name").text();
        let applied: HashSet<_> =
            binding.at("status.appliedPermissionClaims").items().iter().map(claimed_by).collect();
        let is_live = !metadata::is_terminating(binding);
        let in_force = accepted.iter().filter(|it| is_live && applied.contains(&it.resource));
        Self {
            provider,
            export: export.into(),
            marks: in_force.filter_map(|it| Some(Mark::new(provider?, export, it))).collect(),
            resources: binding
                .at("status.boundResources")
                .items()
                .iter()
                .map(Bound::read)
                .collect(),
            accepted,
            is_behind: condition::find(binding, "BindingUpToDate")["status"] == "False",
        }
    }

    /// A workspace's bindings, by name.
    pub fn all(view: &Cluster) -> impl Iterator<Item = (&Arc<Object>, &Self)> {
        // Every request asks, and the count is quicker to find than the place in a large tree.
        let resource = &Resource::API_BINDINGS;
        let all = (view.count(resource, "") > 0).then(|| view.list(resource, "", None));
        all.into_iter().flatten().map(|object| (object, Self::of(object)))
    }

    /// Everything that a workspace has bound. While one binding takes a resource over from another
    /// that is being deleted, both have it.
    pub fn all_bound(view: &Cluster) -> impl Iterator<Item = (&Arc<Object>, &Bound)> {
        Self::all(view).flat_map(|(object, it)| it.resources.iter().map(move |it| (object, it)))
    }

    /// The binding that serves a resource, whatever its identity.
    pub fn holder<'a>(
        view: &'a Cluster,
        resource: &Resource,
    ) -> Option<(&'a Arc<Object>, &'a Bound)> {
        let holders = Self::all_bound(view).filter(|(_, bound)| bound.is_of(resource));
        holders.min_by_key(|(object, _)| object.meta().is_terminating())
    }

    /// The resources whose objects go with this binding: those that no other has taken over.
    pub fn owned<'a>(view: &'a Cluster, object: &'a Object) -> impl Iterator<Item = &'a Resource> {
        let resources = Self::of(object).resources.iter().map(|bound| &bound.stored_as);
        resources.filter(move |resource| {
            Self::holder(view, resource)
                .is_none_or(|(it, _)| it.key() == object.key() || it.meta().is_terminating())
        })
    }

    /// What [`Snapshot::listed`] finds the bindings to an export by.
    pub fn listing(provider: ClusterId, export: &str) -> SmolStr {
        format_smolstr!("binding/{provider}/{export}")
    }

    pub fn is_to(&self, provider: ClusterId, export: &str) -> bool {
        self.provider == Some(provider) && self.export == export
    }

    pub fn holds(&self, stored_as: &Resource) -> bool {
        self.resources.iter().any(|bound| bound.stored_as == *stored_as)
    }

    /// Its export, while that exists.
    pub fn source<'a>(&self, state: &'a Snapshot) -> Option<&'a Arc<Object>> {
        Export::find(state, self.provider?, &self.export)
    }

    /// Changes when the kinds that it serves do.
    pub fn generation(&self) -> i64 {
        let mut hasher = DefaultHasher::new();
        self.resources.hash(&mut hasher);
        hasher.finish() as i64
    }
}
