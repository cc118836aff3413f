//! The kinds that come from exports.

use std::sync::Arc;

use insula_apis::schema::{self, SchemaRef};
use insula_apis::{ClusterId, Kind, Resource};
use insula_crd::place;
use insula_exports::kept::{self, Outline};
use insula_exports::{Binding, Bound, Export, Exported, SCHEMAS};
use insula_storage::{Cluster, Key, Object, Snapshot};

use super::{Catalog, Endpoint};

/// The schemas of a binding that exists only in a draft of the store, as they do.
#[derive(Default)]
struct Drafted(Arc<Cluster>);

impl Catalog {
    /// Lets the bindings in a draft of the store be served.
    pub fn pin_schemas(draft: &Snapshot, view: &Cluster) {
        Binding::all(view).for_each(|(binding, _)| _ = binding.memo(|_| Drafted(kept::all(draft))));
    }

    /// A kept schema never changes, and is stored before any binding names it. So the latest state
    /// has the one that a view means.
    fn kept_schema(&self, binding: &Object, bound: &Bound) -> Option<Arc<Object>> {
        let state = self.store.snapshot();
        let stored = state.cluster(kept::CLUSTER).and_then(|copies| kept::find(copies, bound));
        stored.or_else(|| kept::find(&binding.memo(|_| Drafted::default()).0, bound)).cloned()
    }

    /// Every version of a resource, as the binding that holds it serves it.
    pub(super) fn bound(
        &self,
        view: &Cluster,
        resource: &Resource,
    ) -> Option<impl Iterator<Item = Endpoint> + use<>> {
        let (binding, bound) = Binding::holder(view, resource)?;
        Some(self.compiler.versions(binding, Some(&self.kept_schema(binding, bound)?)))
    }

    /// The bound resource that has this kind.
    pub(super) fn bound_as(&self, view: &Cluster, group: &str, kind: &str) -> Option<Resource> {
        let mut in_group = Binding::all_bound(view).filter(|(_, it)| it.stored_as.group() == group);
        let (_, bound) = in_group.find(|(binding, bound)| {
            self.kept_schema(binding, bound).is_some_and(|it| Outline::of(&it).kind == kind)
        })?;
        Some(bound.stored_as.clone())
    }

    /// The served versions of an export's kinds, for reads across its consumers.
    pub fn exported(&self, state: &Snapshot, export: &Arc<Object>) -> Vec<Endpoint> {
        let Export { identity, resources, .. } = Export::of(export);
        let versions = |exported: &Exported| {
            let schema = state.get(export.cluster(), &Key::new(&SCHEMAS, "", &exported.schema))?;
            let draft = kept::draft(state, schema, identity.as_deref()?);
            Some(self.compiler.versions(export, Some(&draft)))
        };
        resources.iter().filter_map(versions).flatten().filter(|it| it.kind.served).collect()
    }

    /// A kind of the exports with this identity, for reads across workspaces.
    pub fn by_identity(
        &self,
        state: &Snapshot,
        group: &str,
        version: &str,
        plural: &str,
        identity: &str,
    ) -> Option<Endpoint> {
        let resource = Resource::new(group, plural);
        let exports = state.listed(Export::listing(identity), None);
        let mut all = exports.flat_map(|export| self.exported(state, export));
        all.find(|it| it.kind.resource == resource && it.kind.version == version)
    }

    /// Whether the server serves a resource in a way that no workspace can replace.
    pub fn is_fixed(&self, resource: &Resource) -> bool {
        self.is_built_in(resource) && !place::is_workload(resource)
    }

    /// The schema by which strategic merge patches apply, which a custom kind has only if it has
    /// taken the place of a built-in one.
    pub fn patch_schema(kind: &Kind) -> Option<SchemaRef> {
        match kind.conduct.custom {
            false => Some(kind.schema.clone()),
            true if place::is_workload(&kind.resource) => {
                schema::builtin(&kind.api_version, &kind.name)
            }
            true => None,
        }
    }
}

impl Endpoint {
    /// The CustomResourceDefinition or the kept schema that states it. Its labels are the kind's.
    pub fn origin(&self) -> Option<&Arc<Object>> {
        self.schema.as_ref().or(self.definition.as_ref())
    }

    /// Whose conversion webhook it has.
    pub fn home(&self) -> Option<ClusterId> {
        let provider = self.schema.as_ref().map(|schema| Outline::of(schema).provider);
        provider.or(self.definition.as_ref().map(|definition| definition.cluster()))
    }

    /// The workspace whose webhooks and policies apply as well, for as long as it exports the kind.
    pub fn provider(&self, state: &Snapshot) -> Option<ClusterId> {
        let binding =
            self.definition.as_ref().filter(|it| it.key().resource == Resource::API_BINDINGS);
        Binding::of(binding?).source(state).map(|export| export.cluster())
    }
}
