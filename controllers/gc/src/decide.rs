//! What to do with one object, without I/O.

use std::sync::Arc;

use insula_apis::deletion::Propagation;
use insula_apis::meta::{FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use insula_controllers::{MetadataEdit, Served};
use insula_storage::{Check, Cluster, Dependents, Key, Object, OwnerRef};

/// Where an owner reference leads.
#[derive(Debug)]
pub enum Owner<'a> {
    Live(&'a Arc<Object>),
    /// No such kind is served, so nothing proves that the owner is gone.
    UnknownKind,
    /// A cluster-scoped object cannot say in which namespace its owner is.
    Unreachable,
    Gone(Key),
    /// Being deleted, and letting its dependents go.
    Orphaning(&'a Arc<Object>),
    /// Being deleted, and waiting for its dependents to go first.
    Waiting(&'a Arc<Object>),
}

/// A write, with what must still be true when it commits.
#[derive(Debug)]
pub enum Verdict {
    Keep,
    Edit(MetadataEdit, Vec<Check>),
    Delete(Propagation, Vec<Check>),
}

/// Follows one of `dependent`'s references, whose kind is `served` there.
pub fn find_owner<'a>(
    view: &'a Cluster,
    dependent: &Object,
    reference: &OwnerRef,
    served: Option<Served>,
) -> Owner<'a> {
    let Some(served) = served else { return Owner::UnknownKind };
    let namespace = match (served.namespaced, dependent.key().namespace.as_str()) {
        (true, "") => return Owner::Unreachable,
        (true, namespace) => namespace,
        (false, _) => "",
    };
    let key = Key::new(&served.resource, namespace, &reference.name);
    match view.get(&key).filter(|owner| owner.meta().uid == reference.uid) {
        None => Owner::Gone(key),
        Some(owner) if owner.meta().waits_for(ORPHAN_FINALIZER) => Owner::Orphaning(owner),
        Some(owner) if owner.meta().waits_for(FOREGROUND_FINALIZER) => Owner::Waiting(owner),
        Some(owner) => Owner::Live(owner),
    }
}

/// Decides the next step for `object`. `owners` has one entry for each of its references.
pub fn decide(
    view: &Cluster,
    object: &Arc<Object>,
    owners: &[Owner],
    is_deadlocked: impl FnOnce() -> bool,
) -> Verdict {
    let meta = object.meta();
    if meta.is_terminating() {
        // Its owners no longer matter, except that one may be waiting to be rid of it.
        let orphaning = |owner: &Owner| matches!(owner, Owner::Orphaning(_));
        return drop_owners(object, owners, orphaning)
            .unwrap_or_else(|| release(view, object, is_deadlocked));
    }
    let keeps_it = |owner: &Owner| !matches!(owner, Owner::Gone(_) | Owner::Waiting(_));
    if owners.is_empty() || owners.iter().any(keeps_it) {
        return disown(object, owners);
    }
    let mut checks = evidence(object, owners, |_| true);
    let mut propagation = Propagation::of(&meta.finalizers).unwrap_or(Propagation::Background);
    // Foreground deletion carries on down, so that the first owner goes last.
    if owners.iter().any(|owner| matches!(owner, Owner::Waiting(_))) {
        match view.dependents(object, Dependents::All).next() {
            Some(_) => propagation = Propagation::Foreground,
            None => checks.push(no_dependents(object, Dependents::All)),
        }
    }
    Verdict::Delete(propagation, checks)
}

/// Keeps the object, without its references to owners that are gone or going.
pub fn disown(object: &Object, owners: &[Owner]) -> Verdict {
    let departing =
        |owner: &Owner| matches!(owner, Owner::Gone(_) | Owner::Orphaning(_) | Owner::Waiting(_));
    drop_owners(object, owners, departing).unwrap_or(Verdict::Keep)
}

fn drop_owners(object: &Object, owners: &[Owner], dropped: fn(&Owner) -> bool) -> Option<Verdict> {
    let references = object.meta().owners.iter().zip(owners);
    let references: Vec<_> =
        references.filter(|(_, owner)| dropped(owner)).map(|(it, _)| it.clone()).collect();
    let checks = evidence(object, owners, dropped);
    (!references.is_empty()).then_some(Verdict::Edit(MetadataEdit::DropOwners(references), checks))
}

/// The checks that the chosen owners are still as they were found.
fn evidence(object: &Object, owners: &[Owner], chosen: fn(&Owner) -> bool) -> Vec<Check> {
    let references = object.meta().owners.iter().zip(owners).filter(|(_, owner)| chosen(owner));
    let checks = references.filter_map(|(reference, owner)| match owner {
        Owner::Gone(key) => Some(Check::Absent(key.clone(), reference.uid.clone())),
        Owner::Orphaning(owner) | Owner::Waiting(owner) => {
            Some(Check::Unchanged(Arc::clone(owner)))
        }
        Owner::Live(_) | Owner::UnknownKind | Owner::Unreachable => None,
    });
    checks.collect()
}

fn no_dependents(owner: &Arc<Object>, which: Dependents) -> Check {
    Check::NoDependents { owner: owner.clone(), which, except: Default::default() }
}

/// Removes the collector's finalizer from a terminating object, once its dependents allow it.
fn release(view: &Cluster, owner: &Arc<Object>, is_deadlocked: impl FnOnce() -> bool) -> Verdict {
    let (finalizer, which) = match Propagation::of(&owner.meta().finalizers) {
        Some(Propagation::Orphan) => (ORPHAN_FINALIZER, Dependents::All),
        Some(Propagation::Foreground) => (FOREGROUND_FINALIZER, Dependents::Holding),
        Some(Propagation::Background) | None => return Verdict::Keep,
    };
    let is_held = view.dependents(owner, which).next().is_some();
    if is_held && !(which == Dependents::Holding && is_deadlocked()) {
        return Verdict::Keep;
    }
    let except = view.dependents(owner, which).map(|it| it.meta().uid.clone()).collect();
    let check = Check::NoDependents { owner: owner.clone(), which, except };
    Verdict::Edit(MetadataEdit::DropFinalizer(finalizer), vec![check])
}
