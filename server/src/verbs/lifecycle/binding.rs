//! The kinds that refer to an export: APIBinding and APIExportEndpointSlice.

use std::sync::Arc;

use insula_access::{Action, Rights};
use insula_apis::cluster::PATH_ANNOTATION;
use insula_apis::json::Json;
use insula_apis::metadata::{add_finalizer, keep_annotations, keep_finalizer, set_annotation};
use insula_apis::{ApiError, ClusterId, Kind, Resource};
use insula_exports::kept::{self, Outline};
use insula_exports::{BINDING_FINALIZER, Binding, Export, PROVIDER_ANNOTATION, Scene};
use insula_storage::{Cluster, Key, Object, Revision, Write};
use serde_json::Value;

use super::logical_cluster::Identity;
use super::{Attempt, Lifecycle, Outcome, path_of};
use crate::tenancy::Resolver;
use crate::verbs::find_cluster;

const BINDING_REFERENCE: &str = "spec.reference.export";
const SLICE_REFERENCE: &str = "spec.export";
const MOST_LABELLED_AT_ONCE: usize = 32;

impl Attempt<'_> {
    /// Where a reference's path leads from the cluster `here`.
    pub(super) fn follow(&self, here: ClusterId, path: &str) -> Option<ClusterId> {
        let found = || find_cluster(&self.state, path).ok().map(|(id, _)| id);
        if path.is_empty() { Some(here) } else { found() }
    }

    /// Whether the writer may bind an export. The answer is the same for want of the right, of the
    /// workspace and of the export, so it tells nothing about another tenant.
    pub fn may_bind(&self, path: &str, name: &str) -> bool {
        self.follow(self.cluster, path).is_some_and(|provider| self.may_bind_in(provider, name))
    }

    /// Whether the workspace's types list this export. Its creator then gets a binding to it without
    /// the right to bind, and so does its importer.
    fn binds_by_default(&self, reference: &Value) -> bool {
        let provider = self.follow(self.cluster, reference["path"].text());
        let Some(own) = Identity::of(&self.view).filter(|_| provider.is_some()) else {
            return false;
        };
        let resolver = Resolver { state: &self.state, user: None };
        resolver.recall(&own.type_name, own.bases.as_deref()).is_ok_and(|lineage| {
            let mut defaults = lineage.types().iter().flat_map(|it| &it.spec().default_bindings);
            defaults.any(|it| it.provider == provider && it.export == reference["name"].text())
        })
    }

    fn may_bind_in(&self, provider: ClusterId, name: &str) -> bool {
        let can_come_later = provider == self.cluster || provider == ClusterId::ROOT;
        let exports = Resource::API_EXPORTS;
        let action = Action::on("bind", &exports, "", name);
        (can_come_later || Export::find(&self.state, provider, name).is_some())
            && Rights::of(self.options.user, &self.state, provider).allows(&action)
    }

    /// A cluster as this attempt's writes to one resource would leave it.
    fn with_staged(&self, cluster: ClusterId, resource: &Resource) -> Cluster {
        let mut view = self.state.cluster(cluster).map(|it| Cluster::clone(it)).unwrap_or_default();
        for write in self.staged() {
            if let Write::Create(object) | Write::Amend(object) = write
                && (object.cluster(), &object.key().resource) == (cluster, resource)
            {
                view.replace(object.key(), Some(&object.seen_at(Revision(0)).into()));
            }
        }
        view
    }
}

fn no_permission(kind: &Kind, object: &Value, field: &str, verb: &str) -> ApiError {
    let [path, name] = ["path", "name"].map(|it| object.at(field)[it].text());
    let colon = if path.is_empty() { "" } else { ":" };
    let why = format!(
        "unable to {verb} {}: no permission to bind to export {path}{colon}{name}",
        kind.name
    );
    ApiError::forbidden(&kind.resource, object.at("metadata.name").text(), why)
}

/// A reference that is new needs the right to bind. Validation refuses one that has changed.
fn permit(
    attempt: &Attempt,
    kind: &Kind,
    object: &Value,
    old: Option<&Value>,
    field: &str,
) -> Outcome {
    let reference = |it: &Value| ["path", "name"].map(|part| it.at(field)[part].text().to_owned());
    let [path, name] = reference(object);
    let is_known = old.is_some_and(|old| reference(old) == reference(object));
    if is_known || name.is_empty() || attempt.may_bind(&path, &name) {
        return Ok(());
    }
    Err(no_permission(kind, object, field, if old.is_some() { "update" } else { "create" }))
}

fn provider_of(
    attempt: &Attempt,
    here: ClusterId,
    reference: &Value,
) -> Result<ClusterId, ApiError> {
    let path = reference["path"].text();
    attempt.follow(here, path).ok_or_else(|| ApiError::not_found(&Resource::WORKSPACES, path))
}

/// Readers find exports and bindings by their workspace's path.
pub fn annotate_path(attempt: &Attempt, cluster: ClusterId, object: &mut Value) {
    if let Some(path) = attempt.state.cluster(cluster).and_then(|view| path_of(view)) {
        set_annotation(object, PATH_ANNOTATION, path);
    }
}

/// Takes a binding in its stored version.
fn settle(
    attempt: &mut Attempt,
    cluster: ClusterId,
    provider: ClusterId,
    binding: &mut Value,
) -> Outcome {
    annotate_path(attempt, cluster, binding);
    let catalog = &attempt.api.catalog;
    let is_reserved = |resource: &Resource, outline: &Outline| {
        catalog.is_fixed(resource) || catalog.shared_holder(&outline.claims).is_some()
    };
    let copies = attempt.with_staged(kept::CLUSTER, &kept::RESOURCE);
    let scene = Scene {
        state: &attempt.state,
        view: &attempt.with_staged(cluster, &Resource::API_BINDINGS),
        copies: &copies,
        provider,
        is_reserved: &is_reserved,
        now: attempt.now,
    };
    for copy in insula_exports::settle(binding, &scene) {
        match copies.get(copy.key()) {
            Some(_) => {
                attempt.stage_amendment(kept::CLUSTER, &kept::RESOURCE, &mut copy.value())?
            }
            None => {
                drop(attempt.stage_create(kept::CLUSTER, &kept::RESOURCE, &mut copy.value())?)
            }
        }
    }
    if attempt.is_first && cluster == attempt.cluster {
        label_newly_claimed(attempt, binding)?;
    }
    Ok(())
}

/// Labels a few objects in the commit that accepts their claim, so that as a rule a provider never
/// sees one without. The controller does the rest, and all of them once this has lost a race.
fn label_newly_claimed(attempt: &mut Attempt, binding: &Value) -> Outcome {
    let (view, marks) = (attempt.view.clone(), Binding::read(binding).marks);
    let key = Key::new(&Resource::API_BINDINGS, "", binding.at("metadata.name").text());
    let before = view.get(&key).map_or(&[][..], |it| &Binding::of(it).marks);
    // Nothing may stand in the way of a withdrawal.
    if marks.len() <= before.len() || !before.iter().all(|it| marks.contains(it)) {
        return Ok(());
    }
    let new = marks.iter().filter(|it| !before.contains(it));
    let claimed = new.flat_map(|it| view.list(it.resource(), "", None));
    let next = Object::new(attempt.cluster, &Resource::API_BINDINGS, binding);
    let next = Arc::new(next.map_err(ApiError::internal)?);
    // Staging labels an object by the bindings in the attempt's view.
    Arc::make_mut(&mut attempt.view).replace(&key, Some(&next));
    for object in claimed.filter(|it| *it.key() != key).take(MOST_LABELLED_AT_ONCE) {
        // One that has no room for a label goes without.
        attempt.stage_update(object, &mut object.value()).ok();
    }
    attempt.view = view.clone();
    Ok(())
}

/// Edits an object of either version in the stored one.
fn as_stored(kind: &Kind, object: &mut Value, edit: impl FnOnce(&mut Value) -> Outcome) -> Outcome {
    kind.rules.to_stored(object);
    edit(object)?;
    kind.rules.to_served(object);
    Ok(())
}

pub struct ApiBinding;

impl Lifecycle for ApiBinding {
    fn admit(
        &self,
        attempt: &mut Attempt,
        kind: &Kind,
        binding: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        // Without the finalizer, objects would stay behind with no way to reach them.
        old.iter().for_each(|old| keep_finalizer(binding, old, BINDING_FINALIZER));
        if attempt.original.is_some() && attempt.binds_by_default(binding.at(BINDING_REFERENCE)) {
            return Ok(());
        }
        permit(attempt, kind, binding, old, BINDING_REFERENCE)
    }

    fn conclude(
        &self,
        attempt: &mut Attempt,
        kind: &Kind,
        binding: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        let key = Key::new(&Resource::API_BINDINGS, "", binding.at("metadata.name").text());
        let Some(stored) = old.and_then(|_| attempt.view.get(&key)).cloned() else { return Ok(()) };
        let before = Binding::of(&stored);
        let Some(provider) = before.provider else { return Ok(()) };
        as_stored(kind, binding, |binding| {
            // Whoever has lost the right to bind can still withdraw a claim, or the binding.
            let grants_more =
                Binding::read(binding).accepted.iter().any(|it| !before.accepted.contains(it));
            if grants_more && !attempt.may_bind_in(provider, &before.export) {
                return Err(no_permission(kind, binding, BINDING_REFERENCE, "update"));
            }
            binding["status"] = stored.value()["status"].take();
            settle(attempt, attempt.cluster, provider, binding)
        })
    }

    fn complete(&self, attempt: &mut Attempt, cluster: ClusterId, binding: &mut Value) -> Outcome {
        let provider = provider_of(attempt, cluster, binding.at(BINDING_REFERENCE))?;
        let served =
            attempt.api.catalog.by_kind(&attempt.view, binding["apiVersion"].text(), "APIBinding");
        let kind = served.ok_or_else(crate::verbs::no_such_resource)?.kind;
        add_finalizer(binding, BINDING_FINALIZER);
        as_stored(&kind, binding, |binding| settle(attempt, cluster, provider, binding))
    }
}

pub struct Slice;

impl Lifecycle for Slice {
    fn admit(
        &self,
        attempt: &mut Attempt,
        kind: &Kind,
        slice: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        old.iter().for_each(|old| keep_annotations(slice, old, &[PROVIDER_ANNOTATION]));
        permit(attempt, kind, slice, old, SLICE_REFERENCE)
    }

    fn complete(&self, attempt: &mut Attempt, cluster: ClusterId, slice: &mut Value) -> Outcome {
        let provider = provider_of(attempt, cluster, slice.at(SLICE_REFERENCE))?;
        set_annotation(slice, PROVIDER_ANNOTATION, provider.as_str());
        Ok(())
    }
}
