//! From the name of a role to its rules, through aggregation.

use std::ops::ControlFlow;

use foldhash::HashSet;
use insula_storage::{Cluster, Key, Object};

use crate::policy::{Role, RoleRef};
use crate::{CLUSTER_ROLES, ROLES, Rule, defaults};

/// Each selector scans the workspace's ClusterRoles, so one walk follows no more than this many.
const MOST_SELECTORS: usize = 256;

/// Where roles are looked for: a workspace, then `system:admin`, then the defaults.
#[derive(Clone, Copy, Default)]
pub struct Roles<'a> {
    pub local: Option<&'a Cluster>,
    pub shared: Option<&'a Cluster>,
}

impl<'a> Roles<'a> {
    fn stores(self) -> impl Iterator<Item = &'a Cluster> {
        self.local.into_iter().chain(self.shared)
    }

    pub fn find(self, reference: &RoleRef, namespace: &str) -> Option<&'a Role> {
        if reference.is_cluster_role {
            return self.cluster_role(&reference.name);
        }
        self.local?.get(&Key::new(&ROLES, namespace, &reference.name)).map(|it| Role::of(it))
    }

    pub fn cluster_role(self, name: &str) -> Option<&'a Role> {
        let stored = self.stores().find_map(|view| view.get(&Key::new(&CLUSTER_ROLES, "", name)));
        let default = || defaults::roles().iter().find(|it| it.name == name).map(|it| &it.role);
        stored.map(|it| Role::of(it)).or_else(default)
    }

    fn selected_by(self, role: &'a Role) -> impl Iterator<Item = &'a Role> {
        role.selectors.iter().take(MOST_SELECTORS).flat_map(move |selector| {
            let defaults = defaults::roles().iter();
            let defaults = defaults.filter(|it| selector.matches(|key| it.label(key)));
            let stored = self.stores().flat_map(|view| view.list(&CLUSTER_ROLES, "", None));
            let stored = stored.filter(|it| selector.matches(|key| it.meta().label(key)));
            defaults.map(|it| &it.role).chain(stored.map(|it| Role::of(it)))
        })
    }
}

/// Visits rules, and those of each role only once.
#[derive(Default)]
pub struct Walk {
    seen: HashSet<*const Role>,
    selectors: usize,
}

impl Walk {
    pub fn through<'a, B>(
        &mut self,
        roles: Roles<'a>,
        role: &'a Role,
        visit: &mut dyn FnMut(&'a Rule) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        /// Remembering a role costs more than going through a short one again.
        const FEW_RULES: usize = 4;
        let is_short = role.rules.len() <= FEW_RULES && role.selectors.is_empty();
        if !is_short && !self.seen.insert(role) {
            return ControlFlow::Continue(());
        }
        role.rules.iter().try_for_each(&mut *visit)?;
        if role.selectors.is_empty() || self.selectors >= MOST_SELECTORS {
            return ControlFlow::Continue(());
        }
        self.selectors += role.selectors.len();
        roles.selected_by(role).try_for_each(|part| self.through(roles, part, visit))
    }
}

impl<'a> Roles<'a> {
    /// The role's own rules and all that it aggregates, without repeats.
    pub fn rules(self, role: &'a Role) -> Vec<&'a Rule> {
        let (mut rules, mut known) = (Vec::new(), HashSet::default());
        let _ = Walk::default().through::<()>(self, role, &mut |rule| {
            rules.extend(known.insert(rule).then_some(rule));
            ControlFlow::Continue(())
        });
        rules
    }
}

pub fn aggregates(role: &Object) -> bool {
    !Role::of(role).selectors.is_empty()
}

/// What a stored ClusterRole grants.
pub fn aggregated_rules<'a>(view: &'a Cluster, role: &'a Object) -> Vec<&'a Rule> {
    Roles { local: Some(view), shared: None }.rules(Role::of(role))
}
