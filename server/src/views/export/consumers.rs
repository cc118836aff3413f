//! The objects of one resource that an export's consumers show its provider.

use insula_access_controller::is_token_secret;
use insula_apis::{ApiError, Resource};
use insula_exports::{Binding, Claim};
use insula_storage::{Change, Cluster, Object};
use smol_str::SmolStr;

use super::ExportView;
use crate::views::Window;

pub struct Consumers {
    pub export: ExportView,
    /// With its identity, if an export defines it.
    pub resource: Resource,
    /// The verb that a consumer must have accepted, unless the resource is the export's own.
    pub claimed_verb: Option<SmolStr>,
    /// Whether this is a read of APIBindings, which needs no claim for those to the export.
    pub reads_bindings: bool,
}

/// How much of the resource one binding shows.
#[derive(PartialEq)]
enum Opening<'a> {
    Everything,
    Claimed(&'a Claim),
}

impl Consumers {
    fn is_to_export(&self, binding: &Object) -> bool {
        Binding::of(binding).is_to(self.export.provider, &self.export.name)
    }

    fn opening<'a>(&self, object: &'a Object) -> Option<Opening<'a>> {
        let binding = self.is_to_export(object).then(|| Binding::of(object))?;
        let Some(verb) = &self.claimed_verb else {
            return binding.holds(&self.resource).then_some(Opening::Everything);
        };
        // A deleted binding waits for the provider's finalizers, which must not prolong a claim.
        let accepted = binding.accepted.iter().filter(|_| !object.meta().is_terminating());
        let mut fitting = accepted.filter(|it| it.resource == self.resource && it.allows(verb));
        fitting.next().map(Opening::Claimed)
    }

    /// Takes a binding to the export.
    pub fn is_opened_by(&self, binding: &Object) -> bool {
        self.reads_bindings || self.opening(binding).is_some()
    }
}

impl Window for Consumers {
    fn shows(&self, cluster: &Cluster, object: &Object) -> bool {
        let (key, labels) = (object.key(), |label: &str| object.meta().label(label));
        let mut openings = self.export.bindings(cluster).filter_map(|it| self.opening(it));
        let takes_it_in = |opening| match opening {
            Opening::Everything => true,
            // A token is worth all that its account may do, which no claim has said.
            Opening::Claimed(claim) => {
                claim.covers(&key.namespace, &key.name, labels) && !is_token_secret(object)
            }
        };
        key.resource.identity() == self.resource.identity()
            && (self.reads_bindings && self.is_to_export(object) || openings.any(takes_it_in))
    }

    fn grounds(&self) -> Vec<Resource> {
        vec![Resource::API_BINDINGS]
    }

    fn is_moved_by(&self, change: &Change) -> bool {
        let [before, after] = [&change.before, &change.after].map(|side| {
            let binding = side.as_deref().filter(|it| self.is_to_export(it));
            binding.map(|binding| self.opening(binding))
        });
        before != after
    }

    fn listing(&self) -> Option<SmolStr> {
        Some(Binding::listing(self.export.provider, &self.export.name))
    }

    fn admit(&self, cluster: &Cluster, old: Option<&Object>, new: &Object) -> Result<(), ApiError> {
        let key = new.key();
        let accepts_more = || {
            let accepted = old.map_or(&[][..], |old| &Binding::of(old).accepted);
            Binding::of(new).accepted.iter().any(|claim| !accepted.contains(claim))
        };
        let why = if key.resource == Resource::API_BINDINGS && accepts_more() {
            "only a workspace's own users accept permission claims"
        } else if is_token_secret(new) {
            "no permission claim reaches the tokens of service accounts"
        } else if !self.shows(cluster, new) {
            "it would be outside the selector of the permission claim that the workspace accepted"
        } else {
            return Ok(());
        };
        Err(ApiError::forbidden(&key.resource, &key.name, why))
    }
}
