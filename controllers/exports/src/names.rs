//! Who holds a name in a workspace: a built-in kind, a definition or a binding.
//!
//! Plans and the commit ask the same questions, so these only look up and compare.

use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::Resource;
use insula_crd::place;
use insula_native::NotReady;
use insula_storage::{Cluster, Key, Object};

use crate::kept::{self, Outline};
use crate::{Binding, Bound};

/// A request may go through all that its workspace binds, and so may a commit.
pub(crate) const MOST_BINDINGS: u64 = 256;
pub(crate) const MOST_RESOURCES: usize = 2000;

/// The CustomResourceDefinition of a resource.
pub fn definition_of<'a>(view: &'a Cluster, resource: &Resource) -> Option<&'a Arc<Object>> {
    view.get(&Key::new(&Resource::CRDS, "", place::name_for(resource).as_str()))
}

/// Whether a definition or a binding has taken the place of this built-in resource.
pub fn is_replaced(view: &Cluster, resource: &Resource) -> bool {
    place::is_workload(resource)
        && (definition_of(view, resource).is_some() || Binding::holder(view, resource).is_some())
}

/// Why a built-in resource cannot be replaced yet.
pub fn in_use(view: &Cluster, resource: &Resource) -> Option<String> {
    (place::is_workload(resource) && view.count(resource, "") > 0).then(|| {
        format!("{resource} is built in, and this workspace stores some; delete those first")
    })
}

/// The names that a workspace's bindings hold, each with the binding and its resource.
#[derive(Default)]
pub struct Held<'a>(HashMap<&'a str, Vec<(&'a Arc<Object>, &'a Bound)>>);

impl<'a> Held<'a> {
    /// Only in the groups that are of concern. `copies` is the view of [`kept::CLUSTER`].
    pub fn of(copies: &'a Cluster, view: &'a Cluster, concerns: impl Fn(&str) -> bool) -> Self {
        let mut held = Self::default();
        for (binding, bound) in
            Binding::all_bound(view).filter(|it| concerns(it.1.stored_as.group()))
        {
            for claim in
                kept::find(copies, bound).into_iter().flat_map(|it| &Outline::of(it).claims)
            {
                held.0.entry(claim).or_default().push((binding, bound));
            }
        }
        held
    }

    pub fn has(&self, claim: &str) -> bool {
        self.0.contains_key(claim)
    }
}

/// How many resources a binding may have, given those of the others.
pub(crate) fn room_for(view: &Cluster, binding: &str) -> usize {
    let others = Binding::all(view).filter(|(object, _)| object.key().name != binding);
    MOST_RESOURCES.saturating_sub(others.map(|(_, it)| it.resources.len()).sum())
}

/// Why a new definition may not define this resource.
pub fn obstacle_to_definition(view: &Cluster, resource: &Resource) -> Option<String> {
    let bound = Binding::holder(view, resource).map(|(binding, _)| {
        format!("cannot create because resource is bound by APIBinding {:?}", binding.key().name)
    });
    bound.or_else(|| in_use(view, resource))
}

/// A binding's wish to serve a resource under a schema.
pub(crate) struct Wish<'a> {
    pub binding: &'a str,
    pub bound: &'a Bound,
    pub outline: &'a Outline,
    /// What the binding serves that resource with so far.
    pub held: Option<&'a Bound>,
}

impl Wish<'_> {
    pub fn obstacle(&self, copies: &Cluster, view: &Cluster, names: &Held) -> Option<NotReady> {
        let conflict = self.conflict(view, names).map(|why| NotReady::new("NamingConflicts", why));
        let misfit = || self.misfit(copies, view);
        conflict.or_else(|| Some(NotReady::new("APIResourceSchemaInvalid", misfit()?)))
    }

    fn conflict(&self, view: &Cluster, names: &Held) -> Option<String> {
        let resource = self.bound.stored_as.plain();
        let claims = || self.outline.claims.iter();
        let definition =
            definition_of(view, &resource).or_else(|| claims().find_map(|it| view.claimant(it)));
        // One that is being deleted hands over what is bound in the very same way.
        let is_rival = |(binding, bound): &(&Arc<Object>, &Bound)| {
            let is_own = binding.key().name == self.binding && bound.is_of(&resource);
            let hands_over = binding.meta().is_terminating() && *bound == self.bound;
            !is_own && !hands_over
        };
        let binding =
            || claims().filter_map(|it| names.0.get(it.as_str())).flatten().copied().find(is_rival);
        match definition.or_else(|| binding().map(|(binding, _)| binding)) {
            Some(rival) => Some(format!(
                "naming conflict: a name of {resource} is in use by {} {:?}",
                rival.kind(),
                rival.key().name
            )),
            None => in_use(view, &resource),
        }
    }

    /// Objects cannot follow a change of identity, scope or kind, and must not be left behind.
    fn misfit(&self, copies: &Cluster, view: &Cluster) -> Option<String> {
        let held = self.held.filter(|held| view.count(&held.stored_as, "") > 0)?;
        let before = kept::find(copies, held).map(|copy| Outline::of(copy));
        let what = match before {
            _ if held.stored_as != self.bound.stored_as => "identity",
            Some(it) if it.is_namespaced != self.outline.is_namespaced => "scope",
            Some(it) if it.kind != self.outline.kind => "kind",
            _ => return None,
        };
        let resource = held.stored_as.qualified();
        Some(format!("the {what} of {resource} cannot change while this workspace stores some"))
    }
}
