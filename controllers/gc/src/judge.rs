//! Which objects a change puts in question, and what becomes of each. It does no I/O, so it can
//! also work on an imagined workspace.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::{HashMap, HashSet};
use insula_apis::Resource;
use insula_apis::deletion::Propagation;
use insula_controllers::{Event, Served};
use insula_storage::{Cluster, Key, Object, OwnerRef};
use smol_str::SmolStr;

use crate::cycle::{self, Search};
use crate::decide::{Owner, Verdict, decide, find_owner};

/// It has to observe every object that is being deleted, and every change after that.
#[derive(Default)]
pub struct Judge {
    /// The terminating objects that hold one of the collector's finalizers, by UID.
    finalizing: HashMap<SmolStr, Finalizing>,
    events: u64,
}

struct Finalizing {
    key: Key,
    /// The count of events when it was last shown to be in no deadlock. Remembering that keeps a
    /// long chain of waiting objects from being walked once for each of them.
    cleared_at: AtomicU64,
}

fn finalizing(object: &Object) -> Option<Propagation> {
    Propagation::of(&object.meta().finalizers).filter(|_| object.meta().is_terminating())
}

pub(crate) fn references(object: Option<&Arc<Object>>) -> &[OwnerRef] {
    object.map_or(&[], |object| &object.meta().owners)
}

/// The part of an object that collection depends on.
fn standing(object: Option<&Arc<Object>>) -> (&[OwnerRef], bool, Option<Propagation>) {
    let is_terminating = object.is_some_and(|object| object.meta().is_terminating());
    (references(object), is_terminating, object.and_then(|object| finalizing(object)))
}

pub(crate) fn matters(event: &Event) -> bool {
    event.after().is_none()
        || standing(event.before()) != standing(event.after())
        || event.is_about_kinds()
}

impl Judge {
    /// Tells `question` which objects to judge after this event. `view` must include the event.
    pub fn observe(&mut self, event: &Event, view: &Cluster, mut question: impl FnMut(&Key)) {
        self.events += 1;
        let (object, uid) = (event.object(), &event.object().meta().uid);
        let (before, after) = (references(event.before()), references(event.after()));
        let waiting = before.iter().chain(after).filter_map(|it| self.finalizing.get(&it.uid));
        waiting.for_each(|owner| question(&owner.key));

        let is_finalizing = event.after().and_then(|after| finalizing(after)).is_some();
        if is_finalizing {
            let entry = Finalizing { key: object.key().clone(), cleared_at: AtomicU64::new(0) };
            self.finalizing.insert(uid.clone(), entry);
        } else if self.finalizing.remove(uid).is_some() && self.finalizing.is_empty() {
            self.finalizing.shrink_to_fit();
        }
        if is_finalizing || !after.is_empty() {
            question(object.key());
        }
        let was_finalizing = event.before().and_then(|before| finalizing(before));
        if event.after().is_none_or(|after| is_finalizing && finalizing(after) != was_finalizing) {
            view.referrers(uid).for_each(|dependent| question(dependent.key()));
        }

        // Owners of a kind that was unknown can now be looked up.
        let is_binding = object.key().resource == Resource::API_BINDINGS;
        if is_binding || object.key().resource == Resource::CRDS && event.before().is_some() {
            let defined = object.key().name.split_once('.').unwrap_or_default().1;
            let is_defined = |group: &str| is_binding || group == defined || group.is_empty();
            let in_group =
                |it: &&Arc<Object>| it.meta().owners.iter().any(|owner| is_defined(owner.group()));
            let mut seen = HashSet::default();
            let owned = view.owned().filter(|it| seen.insert(it.key()));
            owned.filter(in_group).for_each(|dependent| question(dependent.key()));
        }
    }

    /// Follows each of `object`'s references. `find_kind` takes an API version and a kind.
    pub fn owners<'a>(
        &self,
        view: &'a Cluster,
        object: &Object,
        find_kind: impl Fn(&str, &str) -> Option<Served>,
    ) -> Vec<Owner<'a>> {
        let find = |reference: &OwnerRef| {
            // An owner waits even for dependents that name it in a version that is not served.
            let waiting = || {
                let owner = view.get(&self.finalizing.get(&reference.uid)?.key)?;
                let Key { resource, namespace, .. } = owner.key();
                let place =
                    Served { resource: resource.clone(), namespaced: !namespace.is_empty() };
                reference.leads_to(owner, &object.key().namespace).then_some(place)
            };
            let served = find_kind(&reference.api_version, &reference.kind).or_else(waiting);
            find_owner(view, object, reference, served)
        };
        object.meta().owners.iter().map(find).collect()
    }

    /// The next step for `object`, given its [`owners`](Self::owners).
    pub fn decide(&self, view: &Cluster, object: &Arc<Object>, owners: &[Owner]) -> Verdict {
        decide(view, object, owners, || self.is_deadlocked(view, object))
    }

    fn is_deadlocked(&self, view: &Cluster, owner: &Object) -> bool {
        let mark = |object: &Object| Some(&self.finalizing.get(&object.meta().uid)?.cleared_at);
        let is_cleared =
            |it: &Object| mark(it).is_some_and(|at| at.load(Ordering::Relaxed) == self.events);
        match cycle::search(view, owner, is_cleared) {
            Search::Deadlock => true,
            Search::BehindDeadlock => false,
            Search::WayOut(path) => {
                let marks = path.into_iter().filter_map(mark);
                marks.for_each(|at| at.store(self.events, Ordering::Relaxed));
                false
            }
        }
    }
}
