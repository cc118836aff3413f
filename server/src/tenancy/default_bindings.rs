//! Gives workspaces the APIBindings that their types list.
//!
//! One controller, in `root`, does it for all, so a workspace costs it only an entry in a set.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Reason, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_exports::{Binding, Export};
use insula_native::NotReady;
use insula_storage::{Dispatcher, Key, Object, Snapshot, Store};
use insula_workspace_controller::phase::BINDINGS_INITIALIZED;
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::lineage::Type;
use super::workspace_type::DefaultBinding;
use super::{Duty, Resolver, WORKSPACE_TYPES};
use crate::catalog::fingerprint;
use crate::verbs::{Identity, find_cluster};

pub const INITIALIZER: &str = "system:apibindings";
/// On the LogicalClusters that started with that initializer.
const LABEL: &str = "internal.insula.dev/default-bindings";
const ERRORS: &str = "APIBindingErrors";
const LONGEST_NAME_PREFIX: usize = 247;

/// A type's name with its recorded bases.
type Cohort = (SmolStr, Option<Box<str>>);

pub struct DefaultBindings {
    store: Arc<Store>,
    _informers: [Informer; 4],
    cohorts: HashMap<Cohort, HashSet<ClusterId>>,
}

pub fn mark_bound_by_default(cluster: &mut Value) {
    let has_some = cluster.at("spec.initializers").texts().any(|name| name == INITIALIZER);
    let labels = cluster.slot("metadata.labels").make_object();
    match has_some {
        true => labels.insert(LABEL.into(), "true".into()),
        false => labels.remove(LABEL),
    };
}

fn is_marked(cluster: &Object) -> bool {
    cluster.meta().label(LABEL).is_some()
}

impl DefaultBindings {
    pub fn start(root: &Workspace, store: Arc<Store>, dispatcher: &Arc<Dispatcher>) -> Self {
        let changes = |resource| Selection::of(resource).changes_only();
        let selections = [
            changes(WORKSPACE_TYPES),
            changes(Resource::API_EXPORTS),
            changes(Resource::API_BINDINGS),
            Selection::of(Resource::LOGICAL_CLUSTERS).only(|event| is_marked(event.object())),
        ];
        let informers = selections.map(|it| root.inform_everywhere(dispatcher, it));
        Self { store, _informers: informers, cohorts: HashMap::default() }
    }

    fn observe_cluster(&mut self, event: &Event) {
        let (id, Identity { type_name, bases, .. }) =
            (event.object().cluster(), Identity::read(event.object()));
        let cohort = (type_name, bases);
        let members = self.cohorts.entry(cohort.clone()).or_default();
        match event.after() {
            Some(_) => members.insert(id),
            None => members.remove(&id),
        };
        if members.is_empty() {
            self.cohorts.remove(&cohort);
        }
    }

    /// The workspaces that a type or an export may matter to.
    fn concerned_by<'a>(
        &'a self,
        object: &'a Object,
        state: &'a Snapshot,
    ) -> impl Iterator<Item = &'a ClusterId> {
        let is_it = move |it: &Type| {
            let names_it = |binding: &DefaultBinding| {
                binding.provider == Some(object.cluster()) && binding.export == object.key().name
            };
            it.is_stored_as(object) || it.spec().default_bindings.iter().any(names_it)
        };
        let resolver = Resolver { state, user: None };
        let cohorts = self.cohorts.iter().filter(move |((own, bases), _)| {
            resolver.recall(own, bases.as_deref()).is_ok_and(|it| it.types().iter().any(is_it))
        });
        cohorts.flat_map(|(_, members)| members)
    }
}

impl Controller for DefaultBindings {
    type Key = ClusterId;
    const NAME: &str = "default-bindings";

    fn observe(&mut self, event: &Event, _: &Workspace, queue: &mut Queue<ClusterId>) {
        let (object, state) = (event.object(), self.store.snapshot());
        let (id, resource) = (object.cluster(), &object.key().resource);
        if *resource == Resource::LOGICAL_CLUSTERS {
            self.observe_cluster(event);
        }
        if *resource == WORKSPACE_TYPES || *resource == Resource::API_EXPORTS {
            self.concerned_by(object, &state).for_each(|id| queue.add(*id));
        } else if state.get(id, &Key::LOGICAL_CLUSTER).is_some_and(|it| is_marked(it)) {
            queue.add(id);
        }
    }

    async fn reconcile(&self, id: &ClusterId, root: &Workspace) -> Result<Next, ApiError> {
        let state = self.store.snapshot();
        let cluster =
            state.get(*id, &Key::LOGICAL_CLUSTER).filter(|it| !it.meta().is_terminating());
        let Some((cluster, there)) = cluster.zip(root.elsewhere(&state, *id)) else {
            return Ok(Next::Never);
        };
        let is_initializing =
            Duty::INITIALIZE.pending(&cluster.value()).any(|name| name == INITIALIZER);
        let Identity { type_name, bases, .. } = Identity::read(cluster);
        let lineage = Resolver { state: &state, user: None }.recall(&type_name, bases.as_deref());
        let lack = match lineage {
            Ok(lineage) => {
                let applies = |it: &&Type| is_initializing || it.spec().maintains_bindings();
                let types: Vec<_> = lineage.types().iter().filter(applies).collect();
                if types.is_empty() {
                    return Ok(Next::Never);
                }
                bind_all(&types, &there, &state).await?
            }
            Err(_) if !is_initializing => return Ok(Next::Never),
            Err(message) => Some(NotReady { reason: "WorkspaceTypesInvalid", message }),
        };

        let kind = if is_initializing { BINDINGS_INITIALIZED } else { "APIBindingsReconciled" };
        let (reason, message) = lack.as_ref().map_or(("", ""), |it| (it.reason, &it.message));
        let writing = there.edit_status(cluster, |value| {
            Condition { kind, holds: lack.is_none(), reason, message }.set_on(value, there.now());
            if is_initializing && lack.is_none() {
                value.slot("status.initializers").make_list().retain(|name| name != INITIALIZER);
            }
        });
        writing.await?;
        // No event tells that a quota, say, has room again.
        Ok(if reason == ERRORS { Next::Later } else { Next::Never })
    }
}

async fn bind_all(
    types: &[&Type<'_>],
    there: &Workspace,
    state: &Snapshot,
) -> Result<Option<NotReady>, ApiError> {
    let (mut seen, mut unbound, mut errors) = (HashSet::default(), Vec::new(), Vec::new());
    for listing in types {
        for DefaultBinding { path, export, provider } in &listing.spec().default_bindings {
            let path = if path.is_empty() { listing.path } else { path };
            if !seen.insert((provider, export)) {
                continue;
            }
            let leads_there =
                |id: &ClusterId| find_cluster(state, path).is_ok_and(|it| it.0 == *id);
            let found = provider.filter(leads_there).and_then(|id| Export::find(state, id, export));
            let Some(found) = found else {
                unbound.push(format!("{path}:{export} does not exist"));
                continue;
            };
            match bind(found, path, listing.spec().maintains_bindings(), there).await {
                Ok(true) => {}
                Ok(false) => unbound.push(format!("{path}:{export} is not bound yet")),
                Err(lost_race) if lost_race.is(Reason::Conflict) => return Err(lost_race),
                Err(error) => errors.push(error.to_string()),
            }
        }
    }
    Ok(match (errors.is_empty(), unbound.is_empty()) {
        (true, true) => None,
        (true, false) => {
            Some(NotReady { reason: "WaitingOnAPIBindings", message: unbound.join("; ") })
        }
        (false, _) => Some(NotReady { reason: ERRORS, message: errors.join("; ") }),
    })
}

/// Makes or updates the binding to an export. Returns whether one was already bound.
async fn bind(
    export: &Object,
    path: &str,
    maintains: bool,
    there: &Workspace,
) -> Result<bool, ApiError> {
    let export_name = &export.key().name;
    let prefix = export_name[..export_name.len().min(LONGEST_NAME_PREFIX)].trim_end_matches('.');
    let hash = fingerprint(format!("{path}:{export_name}").as_bytes()) & 0xfffff;
    let name = format!("{prefix}-{hash:05x}");
    let existing =
        Binding::all(there.view()).find(|(_, it)| it.is_to(export.cluster(), export_name));
    let Some((stored, _)) = existing else {
        let mut binding = json!({
            "apiVersion": "apis.kcp.io/v1alpha2",
            "kind": "APIBinding",
            "metadata": {"name": name},
            "spec": {"reference": {"export": {"path": path, "name": export_name}}},
        });
        accept_claims(&mut binding, export);
        return there.client().create(binding).await.map(|()| false);
    };
    if stored.meta().is_terminating() {
        return Ok(false);
    }
    let mut binding = stored.value();
    let is_bound = binding.at("status.phase") == "Bound";
    // A binding that the tenant made is the tenant's to answer.
    if maintains && stored.key().name == name && accept_claims(&mut binding, export) {
        there.client().update(stored, "", binding, Vec::new()).await?;
    }
    Ok(is_bound)
}

/// Makes a binding accept exactly the export's claims. Returns whether that changed it.
fn accept_claims(binding: &mut Value, export: &Object) -> bool {
    const CLAIMS: &str = "spec.permissionClaims";
    let (answered, mut claims) = (binding.at(CLAIMS).items(), export.value().slot(CLAIMS).take());
    for claim in claims.make_list() {
        let is_same = |it: &&Value| {
            ["group", "resource", "identityHash"]
                .iter()
                .all(|key| it[key].text() == claim[key].text())
        };
        // A binding's selector cannot change.
        let earlier = answered.iter().find(is_same).and_then(|it| it.get("selector")).cloned();
        let selector = earlier.or(claim.remove_at("defaultSelector"));
        claim["selector"] = selector.unwrap_or_else(|| json!({"matchAll": true}));
        claim["state"] = "Accepted".into();
    }
    let is_changed = claims.items() != answered;
    binding.set(CLAIMS, Some(claims).filter(|claims| claims.count() > 0));
    is_changed
}
