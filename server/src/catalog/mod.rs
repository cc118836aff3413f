//! Which kinds a workspace serves.
//!
//! Custom kinds are read straight from the definitions in the workspace's snapshot, so there is no
//! registry that could lag behind a write.

mod custom;
mod endpoint;
mod shared;
mod tenancy;
mod workspace_type;

use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::kind::group_version;
use insula_apis::schema::{self, Schema};
use insula_apis::{Kind, Resource, Rules};
use insula_crd::naming::kind_claim;
use insula_storage::{Cluster, Key, Object};
use smol_str::SmolStr;

use self::custom::Compiler;
pub use self::endpoint::Endpoint;

pub struct Catalog {
    built_in: Vec<Endpoint>,
    by_plural: HashMap<SmolStr, Vec<Endpoint>>,
    by_kind: HashMap<SmolStr, Vec<Endpoint>>,
    shared: Vec<Arc<Object>>,
    compiler: Compiler,
}

struct NoRules;

impl Rules for NoRules {}

impl Catalog {
    pub fn new(url: &str) -> Self {
        let kinds = insula_kinds::all()
            .into_iter()
            .chain(insula_admission::kinds())
            .chain([insula_crd::crd_kind()])
            .chain(tenancy::kinds(url))
            .chain([insula_explain::kind()])
            .chain([insula_retention::kind(), insula_runqueue::kind(), insula_sink::kind()])
            .chain(insula_quota::kinds());
        let endpoint = |(number, kind)| Endpoint {
            kind: Arc::new(kind),
            definition: None,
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
        Self { built_in, by_plural, by_kind, shared: Vec::new(), compiler: Compiler::default() }
    }

    /// Every served version of every kind, built-in ones first.
    pub fn all(&self, view: &Cluster) -> Vec<Endpoint> {
        let custom =
            view.list(&Resource::CRDS, "", None).flat_map(|it| self.compiler.endpoints(it));
        // A stored definition can be older than a shared one of its name, which hides it.
        let custom = custom.filter(|it| it.kind.served && !self.is_built_in(&it.kind.resource));
        self.built_in.iter().cloned().chain(custom).collect()
    }

    fn built_in(&self, group: &str, plural: &str) -> impl Iterator<Item = &Endpoint> {
        self.by_plural.get(plural).into_iter().flatten().filter(move |it| it.kind.group == group)
    }

    pub fn is_built_in(&self, resource: &Resource) -> bool {
        self.built_in(resource.group(), resource.plural()).next().is_some()
    }

    fn defined(&self, view: &Cluster, resource: &Resource) -> impl Iterator<Item = Endpoint> {
        let definition = view.get(&Key::new(&Resource::CRDS, "", resource.as_str()));
        definition.into_iter().flat_map(|definition| self.compiler.endpoints(definition))
    }

    pub fn by_url(
        &self,
        view: &Cluster,
        group: &str,
        version: &str,
        plural: &str,
    ) -> Option<Endpoint> {
        let is_it = |kind: &Kind| kind.version == version && kind.served && kind.plural() == plural;
        let built_in = self.built_in(group, plural).find(|it| is_it(&it.kind)).cloned();
        built_in.or_else(|| {
            self.defined(view, &Resource::new(group, plural)).find(|it| is_it(&it.kind))
        })
    }

    pub fn by_kind(&self, view: &Cluster, api_version: &str, name: &str) -> Option<Endpoint> {
        let is_it =
            |kind: &Kind| kind.api_version == api_version && kind.name == name && kind.served;
        self.by_kind.get(name).into_iter().flatten().find(|it| is_it(&it.kind)).cloned().or_else(
            || {
                let definition = view.claimant(&kind_claim(group_version(api_version).0, name))?;
                self.compiler.endpoints(definition).find(|it| is_it(&it.kind))
            },
        )
    }

    /// The version in which a resource is stored, served or not.
    pub fn by_resource(&self, view: &Cluster, resource: &Resource) -> Option<Endpoint> {
        let is_it = |kind: &Kind| kind.api_version == kind.stored_api_version;
        let built_in =
            self.built_in(resource.group(), resource.plural()).find(|it| is_it(&it.kind));
        built_in.cloned().or_else(|| self.defined(view, resource).find(|it| is_it(&it.kind)))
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
            Some(definition) => all.extend(self.compiler.endpoints(definition).filter(is_other)),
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
        Endpoint { kind: Arc::new(kind), definition: None, conversion: None, fingerprint: 0 }
    }
}

/// Names content by a hash that a tenant cannot make collide with another's.
pub fn fingerprint(content: &[u8]) -> u128 {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, content);
    u128::from_be_bytes(*digest.as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
}
