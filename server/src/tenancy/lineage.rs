//! Finds a type and all that it extends, and judges where a workspace of it may be.
//!
//! Errors are the reasons of a 403. A type that is out of the user's reach gives the same one
//! whether or not it, or its workspace, exists.

use std::collections::BTreeSet;
use std::fmt;

use insula_access::{Action, Rights};
use insula_apis::{ClusterId, User};
use insula_storage::{Key, Object, Snapshot};

use super::default_bindings::INITIALIZER;
use super::workspace_type::{Limit, Spec};
use super::{Duty, Reference, WORKSPACE_TYPES};
use crate::verbs::{find_cluster, path_of};

const MOST_TYPES: usize = 32;

#[derive(Clone, Copy)]
pub struct Type<'a> {
    object: &'a Object,
    /// The canonical path of its workspace.
    pub path: &'a str,
}

impl<'a> Type<'a> {
    pub fn name(&self) -> &'a str {
        &self.object.key().name
    }

    pub fn spec(&self) -> &'a Spec {
        Spec::of(self.object)
    }

    /// Whether that is this type, at whatever revision.
    pub fn is_stored_as(&self, object: &Object) -> bool {
        self.object.cluster() == object.cluster() && self.object.key() == object.key()
    }

    fn is(&self, other: &Self) -> bool {
        self.is_stored_as(other.object)
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.name())
    }
}

/// A type, and then every type that it extends, each once.
pub struct Lineage<'a>(Vec<Type<'a>>);

impl<'a> Lineage<'a> {
    pub fn own(&self) -> Type<'a> {
        self.0[0]
    }

    pub fn types(&self) -> &[Type<'a>] {
        &self.0
    }

    /// What a workspace has to remember of its type's bases. Whoever edits the type later must not
    /// make the workspace count as one that its creator could not use. Built-in types are the
    /// operator's, so their bases are looked up anew.
    pub fn bases_to_record(&self) -> Option<Vec<String>> {
        let own = self.own();
        let is_built_in = super::is_built_in(own.object.cluster(), own.name());
        (!is_built_in).then(|| self.0[1..].iter().map(Type::to_string).collect())
    }

    /// The names of the initializers or terminators that a new workspace gets.
    pub fn names_for(&self, duty: &Duty) -> Vec<String> {
        let name = |it: &Type| format!("{}:{}", it.object.cluster(), it.name());
        let binds =
            |it: &Type| it.spec().maintains_bindings() || !it.spec().default_bindings.is_empty();
        let ours =
            (*duty == Duty::INITIALIZE && self.0.iter().any(binds)).then(|| INITIALIZER.into());
        self.0.iter().filter(|it| it.spec().asks_for(duty)).map(name).chain(ours).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub state: &'a Snapshot,
    /// Who has to be able to use the types. Nobody, for those that a workspace already has.
    pub user: Option<&'a User>,
}

fn unresolved(reference: &Reference) -> String {
    format!("workspace type \"{reference}\" cannot be resolved")
}

fn unusable(name: impl fmt::Display) -> String {
    format!("unable to use workspace type {name}: missing verb='use' permission on workspacetype")
}

fn listed(names: impl Iterator<Item: ToString>) -> String {
    let names: BTreeSet<_> = names.map(|name| name.to_string()).collect();
    format!("[{}]", Vec::from_iter(names).join(" "))
}

impl<'a> Resolver<'a> {
    fn stored_in(&self, cluster: ClusterId, name: &str) -> Option<Type<'a>> {
        let view = self.state.cluster(cluster)?;
        let object = view.get(&Key::new(&WORKSPACE_TYPES, "", name))?;
        Some(Type { object, path: path_of(view)? })
    }

    fn cluster_at(&self, path: &str) -> Option<ClusterId> {
        find_cluster(self.state, path).ok().map(|(id, _)| id)
    }

    /// Like `bind`, `use` needs no access to the workspace that grants it.
    fn may(&self, verb: &str, cluster: ClusterId, name: &str) -> bool {
        self.user.is_none_or(|user| {
            let rights = Rights::of(user, self.state, cluster);
            rights.allows(&Action::on(verb, &WORKSPACE_TYPES, "", name))
                && (verb == "use" || rights.may_enter())
        })
    }

    /// `from` is where the search for a name without a path begins.
    fn find(&self, reference: &Reference, from: ClusterId) -> Result<Type<'a>, String> {
        let Reference { name, path } = reference;
        if path.is_empty() {
            let above = self.state.lineage(from).map(|(_, place)| place.parent);
            let mut places = std::iter::once(from).chain(above).chain([ClusterId::ROOT]);
            let found = places.find_map(|cluster| self.stored_in(cluster, name));
            let found = found.ok_or_else(|| unresolved(reference))?;
            let may_use = self.may("use", found.object.cluster(), name);
            return if may_use { Ok(found) } else { Err(unusable(found)) };
        }
        let Some(cluster) = self.cluster_at(path) else {
            let sees_all = self.user.is_none_or(User::is_operator);
            return Err(if sees_all { unresolved(reference) } else { unusable(reference) });
        };
        match (self.stored_in(cluster, name), self.may("use", cluster, name)) {
            (Some(found), true) => Ok(found),
            (None, may_use) if may_use || self.may("get", cluster, name) => {
                Err(unresolved(reference))
            }
            _ => Err(unusable(reference)),
        }
    }

    pub fn lineage(&self, reference: &Reference, from: ClusterId) -> Result<Lineage<'a>, String> {
        let mut all = Vec::new();
        self.gather(self.find(reference, from)?, &mut Vec::new(), &mut all)?;
        Ok(Lineage(all))
    }

    /// `trail` holds the types that led to this one.
    fn gather(
        &self,
        next: Type<'a>,
        trail: &mut Vec<Type<'a>>,
        all: &mut Vec<Type<'a>>,
    ) -> Result<(), String> {
        if let Some(start) = trail.iter().position(|it| it.is(&next)) {
            let cycle: Vec<_> = trail[start..].iter().chain([&next]).map(Type::to_string).collect();
            let cycle = cycle.join(" extends ");
            return Err(format!("cannot use a workspace type that forms a cycle: {cycle}"));
        }
        if all.iter().any(|it| it.is(&next)) {
            return Ok(());
        }
        if all.len() == MOST_TYPES {
            return Err(format!("a workspace may have at most {MOST_TYPES} types, counting bases"));
        }
        all.push(next);
        trail.push(next);
        for base in &next.spec().extend.with {
            self.gather(self.find(base, next.object.cluster())?, trail, all)?;
        }
        trail.pop();
        Ok(())
    }

    /// The types of a workspace that exists, with the bases that it recorded if it did.
    pub fn recall(&self, own: &str, bases: Option<&str>) -> Result<Lineage<'a>, String> {
        let anybody = Self { user: None, ..*self };
        match bases {
            None => anybody.lineage(&own.into(), ClusterId::ROOT),
            Some(bases) => {
                let names = std::iter::once(own).chain(bases.split_terminator(','));
                let types = names.map(|name| anybody.find(&name.into(), ClusterId::ROOT));
                types.collect::<Result<_, _>>().map(Lineage)
            }
        }
    }

    pub fn check_nesting(&self, parent: &Lineage, child: &Lineage) -> Result<(), String> {
        self.check_limits(child, "parent", parent, |spec| &spec.limit_allowed_parents)?;
        self.check_limits(parent, "child", child, |spec| &spec.limit_allowed_children)
    }

    /// Applies the limits of all of `subject`'s types to `other`, which is its `role`.
    fn check_limits(
        &self,
        subject: &Lineage,
        role: &str,
        other: &Lineage,
        limit_of: fn(&Spec) -> &Limit,
    ) -> Result<(), String> {
        let own = subject.own();
        let is_met = |allowed: &Reference| {
            let mut namesakes = other.0.iter().filter(|it| it.name() == allowed.name);
            namesakes.any(|it| self.cluster_at(&allowed.path) == Some(it.object.cluster()))
        };
        for limiting in &subject.0 {
            let Limit { none, types } = limit_of(limiting.spec());
            if *none {
                return Err(format!("workspace type {own} cannot have any {role}"));
            }
            if !types.is_empty() && !types.iter().any(is_met) {
                let through = match limiting.is(&own) {
                    true => String::new(),
                    false => format!(" extends {limiting}, which"),
                };
                return Err(format!(
                    "workspace type {own}{through} only allows {} {role} workspaces, but {role} \
                     type {} only implements {}",
                    listed(types.iter()),
                    other.own(),
                    listed(other.0.iter()),
                ));
            }
        }
        Ok(())
    }
}
