//! Which kinds a workspace serves.
//!
//! Custom kinds are read straight from the definitions and bindings in the workspace's snapshot, so there is no
//! registry that could lag behind a write.

mod bound;
mod custom;
mod endpoint;
mod shared;
mod tenancy;
mod workspace_type;

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::kind::group_version;
use insula_apis::schema::{self, Schema};
use insula_apis::{Kind, Resource, Rules};
use insula_crd::naming::kind_claim;
use insula_exports::{Binding, names};
use insula_storage::{Cluster, Object, Store};
use smol_str::SmolStr;

use self::custom::Compiler;
pub use self::endpoint::Endpoint;

pub struct Catalog {
    built_in: Vec<Endpoint>,
    by_plural: HashMap<SmolStr, Vec<Endpoint>>,
    by_kind: HashMap<SmolStr, Vec<Endpoint>>,
    /// The host's definitions: established, and fixed once the server has started.
    shared: Vec<Arc<Object>>,
    compiler: Compiler,
    /// Only for the schemas that bindings name.
    store: Arc<Store>,
}

struct NoRules;

impl Rules for NoRules {}

impl Catalog {
    pub fn new(url: &str, store: Arc<Store>) -> Self {
        let kinds = insula_kinds::all()
            .into_iter()
            .chain(insula_admission::kinds())
            .chain([insula_crd::crd_kind()])
            .chain(tenancy::kinds(url))
            .chain(insula_exports::kinds(url))
            .chain(insula_explain::kinds())
            .chain([insula_retention::kind(), insula_runqueue::kind(), insula_sink::kind()])
            .chain(insula_placement::kinds())
            .chain(insula_quota::kinds());
        let endpoint = |(number, kind)| Endpoint {
            kind: Arc::new(kind),
            definition: None,
            schema: None,
            conversion: None,
            fingerprint: number,
        };
        let built_in: Vec<_> = (1..).zip(kinds).map(endpoint).collect();
        let index = |name: fn(&Kind) -> &str| {
            let mut index = HashMap::<SmolStr, Vec<_>>::default();
            for endpoint in &built_in {
                index.entry(name(&endpoint.kind).into()).or_default().push(endpoint.clone());
            }
            index
        };
        let (by_plural, by_kind) = (index(Kind::plural), index(|kind| &kind.name));
        Self {
            built_in,
            by_plural,
            by_kind,
            shared: Vec::new(),
            compiler: Compiler::default(),
            store,
        }
    }

    /// Every served version of every kind, built-in ones first.
    pub fn all(&self, view: &Cluster) -> Vec<Endpoint> {
        let built_in = self.built_in.iter().filter(|it| !is_replaced(view, it));
        built_in.cloned().chain(self.custom(view)).collect()
    }

    /// Every served version of the kinds that the workspace defines or binds.
    pub fn custom(&self, view: &Cluster) -> Vec<Endpoint> {
        let defined =
            view.list(&Resource::CRDS, "", None).flat_map(|it| self.compiler.endpoints(it));
        let resources: BTreeSet<_> =
            Binding::all_bound(view).map(|(_, it)| &it.stored_as).collect();
        let bound = resources.into_iter().filter_map(|it| self.bound(view, it)).flatten();
        // A stored definition can be older than a shared one of its name, which hides it.
        defined
            .chain(bound)
            .filter(|it| it.kind.served && !self.is_fixed(&it.kind.resource))
            .collect()
    }

    fn built_in(&self, group: &str, plural: &str) -> impl Iterator<Item = &Endpoint> {
        self.by_plural.get(plural).into_iter().flatten().filter(move |it| it.kind.group == group)
    }

    pub fn is_built_in(&self, resource: &Resource) -> bool {
        self.built_in(resource.group(), resource.plural()).next().is_some()
    }

    /// Finds a version of a resource. If that has an identity, the version must have the same.
    fn find(
        &self,
        view: &Cluster,
        resource: &Resource,
        is_it: impl Fn(&Kind) -> bool,
    ) -> Option<Endpoint> {
        let is_it = |it: &Endpoint| {
            is_it(&it.kind) && (resource.identity().is_none() || it.kind.stored_as == *resource)
        };
        let mut built_in = self.built_in(resource.group(), resource.plural());
        if let Some(found) = built_in.find(|it| is_it(it)).filter(|it| !is_replaced(view, it)) {
            return Some(found.clone());
        }
        match names::definition_of(view, resource) {
            Some(definition) => self.compiler.endpoints(definition).find(is_it),
            None => self.bound(view, resource)?.find(is_it),
        }
    }

    /// `plural` may be followed by a colon and an identity.
    pub fn by_url(
        &self,
        view: &Cluster,
        group: &str,
        version: &str,
        plural: &str,
    ) -> Option<Endpoint> {
        let is_it = |kind: &Kind| kind.version == version && kind.served && kind.group == group;
        let built_in = self.built_in(group, plural).find(|it| is_it(&it.kind));
        built_in.filter(|it| !is_replaced(view, it)).cloned().or_else(|| {
            let resource = match plural.split_once(':') {
                Some((plural, identity)) => Resource::new(group, plural).with_identity(identity),
                None => Resource::new(group, plural),
            };
            self.find(view, &resource, is_it)
        })
    }

    pub fn by_kind(&self, view: &Cluster, api_version: &str, name: &str) -> Option<Endpoint> {
        let is_it =
            |kind: &Kind| kind.api_version == api_version && kind.name == name && kind.served;
        let built_in = self.by_kind.get(name).into_iter().flatten().find(|it| is_it(&it.kind));
        built_in.filter(|it| !is_replaced(view, it)).cloned().or_else(|| {
            let group = group_version(api_version).0;
            match view.claimant(&kind_claim(group, name)) {
                Some(definition) => self.compiler.endpoints(definition).find(|it| is_it(&it.kind)),
                None => self.find(view, &self.bound_as(view, group, name)?, is_it),
            }
        })
    }

    /// The version in which a resource is stored, served or not.
    pub fn by_resource(&self, view: &Cluster, resource: &Resource) -> Option<Endpoint> {
        self.find(view, resource, |kind| kind.api_version == kind.stored_api_version)
    }

    /// The version in which the server itself can rewrite an object: the storage version, or its own
    /// if it would take a webhook to leave that.
    pub fn of_object(&self, view: &Cluster, object: &Object) -> Option<Endpoint> {
        let storage = self.by_resource(view, &object.key().resource)?;
        if !storage.is_foreign(object) {
            return Some(storage);
        }
        self.equivalents(&storage).into_iter().find(|version| !version.is_foreign(object))
    }

    /// This endpoint, then the others that reach the same objects, served or not.
    pub fn equivalents(&self, endpoint: &Endpoint) -> Vec<Endpoint> {
        let mut all = vec![endpoint.clone()];
        let is_other = |it: &Endpoint| {
            it.kind.stored_as == endpoint.kind.stored_as && it.fingerprint != endpoint.fingerprint
        };
        match &endpoint.definition {
            Some(definition) => all.extend(
                self.compiler.versions(definition, endpoint.schema.as_ref()).filter(is_other),
            ),
            None => {
                let namesakes = self.by_plural.get(endpoint.kind.plural()).into_iter().flatten();
                all.extend(namesakes.filter(|it| is_other(it)).cloned());
            }
        }
        all
    }

    /// A built-in type that is only ever the body of a request, such as `Scale`.
    pub fn request_body(api_version: &str, name: &str) -> Kind {
        let schema = schema::builtin(api_version, name).expect("the table has every request body");
        Kind::new(api_version, name, "", schema, NoRules)
    }

    /// Reaches the metadata of a custom resource, whatever schema each workspace gives it.
    pub fn across_workspaces(group: &str, version: &str, plural: &str) -> Endpoint {
        let api_version = format!("{group}/{version}");
        let kind = Kind::new(
            &api_version,
            "PartialObjectMetadata",
            plural,
            Schema::default().into(),
            NoRules,
        );
        Endpoint {
            kind: Arc::new(kind),
            definition: None,
            schema: None,
            conversion: None,
            fingerprint: 0,
        }
    }
}

/// Whether the workspace serves a kind of its own in place of this built-in one.
fn is_replaced(view: &Cluster, built_in: &Endpoint) -> bool {
    names::is_replaced(view, &built_in.kind.resource)
}

/// Names content by a hash that a tenant cannot make collide with another's.
pub fn fingerprint(content: &[u8]) -> u128 {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, content);
    u128::from_be_bytes(*digest.as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
}
