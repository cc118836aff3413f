//! `/services/apiexport/<provider's id>/<export>`: what a provider reaches in its consumers.

mod consumers;

use std::collections::BTreeSet;
use std::sync::Arc;

use insula_access::{Action, Rights, Rule};
use insula_apis::{ApiError, ClusterId, Resource};
use insula_exports::{Binding, Export};
use insula_storage::{Cluster, Object};
use smol_str::SmolStr;

use self::consumers::Consumers;
use super::{Permit, View, Visit};
use crate::catalog::Endpoint;
use crate::verbs::no_such_resource;

const READS: [&str; 3] = ["get", "list", "watch"];
const WRITES: [&str; 5] = ["create", "update", "patch", "delete", "deletecollection"];

#[derive(Clone)]
pub struct ExportView {
    provider: ClusterId,
    name: SmolStr,
}

pub fn parse(segments: &[&str]) -> Option<Arc<dyn View>> {
    let [provider, name] = *segments else { return None };
    Some(Arc::new(ExportView { provider: ClusterId::parse(provider)?, name: name.into() }))
}

/// The export's own resources, as they are stored.
fn exported(export: &Export) -> impl Iterator<Item = Resource> {
    let identity = export.identity.as_deref();
    export.resources.iter().filter_map(move |it| Some(it.resource.with_identity(identity?)))
}

/// The resource with its identity, if it is one that the export's URL serves.
fn named(export: &Export, group: &str, plural: &str) -> Option<Resource> {
    let claimed = export.claims.iter().map(|claim| claim.resource.clone());
    let mut all = exported(export).chain(claimed).chain([Resource::API_BINDINGS]);
    all.find(|it| (it.group(), it.plural()) == (group, plural))
}

impl ExportView {
    fn export<'a>(&self, visit: &Visit<'a>) -> Option<&'a Arc<Object>> {
        Export::find(visit.state, self.provider, &self.name)
    }

    fn bindings<'a>(&self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Arc<Object>> {
        let all = Binding::all(cluster);
        all.filter(|(_, binding)| binding.is_to(self.provider, &self.name)).map(|(it, _)| it)
    }

    fn on_content<'a>(&'a self, verb: &'a str) -> Action<'a> {
        let (group, plural, name) = (insula_exports::GROUP, "apiexports", &*self.name);
        Action { verb, group, plural, name, subresource: "content", ..Action::default() }
    }

    /// What the export allows of a visit, leaving the rest to each consumer.
    fn consumers(&self, export: &Export, visit: &Visit) -> Result<Consumers, ApiError> {
        let Action { verb, group, plural, subresource, .. } = visit.action;
        let resource = named(export, group, plural).ok_or_else(no_such_resource)?;
        let is_exported = exported(export).any(|it| it == resource);
        let is_claimed = export.claims.iter().any(|it| it.resource == resource && it.allows(verb));
        let reads_bindings = resource == Resource::API_BINDINGS && READS.contains(&verb);
        if !is_exported && !is_claimed && !reads_bindings {
            return Err(visit.refusal("the APIExport does not claim this verb"));
        }
        // The others do more than write the object: they make tokens, evict or approve.
        if !matches!(subresource, "" | "status" | "scale") {
            return Err(visit.refusal("a permission claim does not reach this subresource"));
        }
        let claimed_verb = (is_claimed && !is_exported).then(|| verb.into());
        Ok(Consumers { export: self.clone(), resource, claimed_verb, reads_bindings })
    }

    /// In a consumer's roles and bindings, a provider can hand on the use of its own kinds. A grant
    /// of what it claims would outlast the claim, and know no selector. Its kinds are those that the
    /// consumer has bound: an export can list any name.
    fn grantable(&self, consumer: &Cluster, rights: &Rights) -> Vec<Rule> {
        let verbs = READS.into_iter().chain(WRITES).chain(["*"]);
        let verbs: Vec<_> =
            verbs.filter(|it| rights.allows(&self.on_content(it))).map(SmolStr::from).collect();
        let rule = |resource: &Resource| Rule {
            verbs: verbs.clone(),
            api_groups: vec![resource.group().into()],
            resources: (["", "/status", "/scale"].iter())
                .map(|part| [resource.plural(), part].concat().into())
                .collect(),
            ..Rule::default()
        };
        let bound = self.bindings(consumer).flat_map(|it| &Binding::of(it).resources);
        bound.map(|it| rule(&it.stored_as)).collect()
    }
}

/// The exports that define a claimed resource, if their maximal permission policies allow the visit.
fn definers(visit: &Visit, identity: &str) -> Result<Vec<Arc<Object>>, ApiError> {
    let exports: Vec<_> = visit.state.listed(Export::listing(identity), None).cloned().collect();
    let allows = |export: &Arc<Object>| {
        let rights = Rights::of(visit.user, visit.state, export.cluster());
        !Export::of(export).has_policy || rights.is_within_policy(export.cluster(), &visit.action)
    };
    match !exports.is_empty() && exports.iter().all(allows) {
        true => Ok(exports),
        false => Err(visit.refusal(
            "the APIExport that defines it is gone, or its maximal permission policy forbids this",
        )),
    }
}

impl View for ExportView {
    fn authority(&self) -> ClusterId {
        self.provider
    }

    fn permit(&self, visit: &Visit) -> Result<Permit, ApiError> {
        let rights = Rights::of(visit.user, visit.state, self.provider);
        let reason = rights.require(&self.on_content(visit.action.verb))?.to_string();
        let object = self.export(visit);
        let object =
            object.ok_or_else(|| ApiError::not_found(&Resource::API_EXPORTS, &self.name))?;
        let (export, mut rests_on) = (Export::of(object), vec![object.clone()]);
        rests_on.extend(visit.content().into_iter().flat_map(|it| self.bindings(it)).cloned());
        let bindings = &rests_on[1..];
        if visit.cluster.is_some() && bindings.is_empty() {
            return Err(visit.refusal("no workspace with this id binds the APIExport"));
        }
        if visit.action.path.is_some() {
            return Ok(Permit { reason, ..Permit::default() });
        }
        let consumers = self.consumers(export, visit)?;
        if visit.cluster.is_some() && !bindings.iter().any(|it| consumers.is_opened_by(it)) {
            return Err(visit.refusal(match consumers.claimed_verb {
                Some(_) => "the workspace has accepted no permission claim for this",
                None => "the workspace's APIBinding does not serve this resource",
            }));
        }
        let mut rules = Vec::new();
        if consumers.claimed_verb.is_some() {
            if let Some(identity) = consumers.resource.identity() {
                rests_on.extend(definers(visit, identity)?);
            }
            if let Some(consumer) = visit.content().filter(|_| WRITES.contains(&visit.action.verb))
            {
                rules = self.grantable(consumer, &rights);
            }
        }
        let window = Some(Arc::new(consumers) as _);
        Ok(Permit { reason, window, rules: Some(rules), rests_on, ..Permit::default() })
    }

    fn endpoints(&self, visit: &Visit) -> Vec<Endpoint> {
        let Some(object) = self.export(visit) else { return Vec::new() };
        let (Visit { catalog, state, .. }, export) = (*visit, Export::of(object));
        let identities: BTreeSet<_> =
            export.claims.iter().filter_map(|claim| claim.resource.identity()).collect();
        let definers =
            identities.into_iter().flat_map(|it| state.listed(Export::listing(it), None));
        let mut all = catalog.exported(state, object);
        all.extend(catalog.all(&Cluster::default()));
        all.extend(definers.flat_map(|definer| catalog.exported(state, definer)));
        let mut seen = BTreeSet::new();
        all.retain(|Endpoint { kind, .. }| {
            named(export, &kind.group, kind.plural())
                .is_some_and(|it| it.identity() == kind.stored_as.identity())
                && seen.insert((kind.resource.clone(), kind.version.clone()))
        });
        all
    }

    fn endpoint(&self, visit: &Visit, version: &str) -> Option<Endpoint> {
        let (Visit { catalog, state, action, .. }, object) = (*visit, self.export(visit)?);
        let (Action { group, plural, .. }, export) = (action, Export::of(object));
        let resource = named(export, group, plural)?;
        let found = match (resource.identity(), visit.content()) {
            (None, _) if !catalog.is_built_in(&resource) => None,
            (_, Some(consumer)) => catalog.by_url(consumer, group, version, plural),
            (None, None) => catalog.by_url(&Cluster::default(), group, version, plural),
            (Some(_), None) if exported(export).any(|it| it == resource) => {
                let mut own = catalog.exported(state, object).into_iter();
                own.find(|it| it.kind.stored_as == resource && it.kind.version == version)
            }
            (Some(identity), None) => catalog.by_identity(state, group, version, plural, identity),
        };
        found.filter(|endpoint| endpoint.kind.stored_as.identity() == resource.identity())
    }
}
