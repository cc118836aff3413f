//! Finds groups of objects that wait for each other in foreground deletion.

use foldhash::HashMap;
use insula_apis::meta::FOREGROUND_FINALIZER;
use insula_storage::{Cluster, Dependents, Object};

pub enum Search<'a> {
    /// Everything that the owner waits for, however indirectly, is itself waiting for the owner.
    /// Such a group can finish only if one of its members stops waiting.
    Deadlock,
    /// It waits for such a group, and is not in it.
    BehindDeadlock,
    /// Each of these waits for the next, and the last for something that can move.
    WayOut(Vec<&'a Object>),
}

/// Goes depth first, so that a wide fan costs no more than its first branch. `has_way_out` tells
/// what is already known.
pub fn search<'a>(
    view: &'a Cluster,
    owner: &'a Object,
    has_way_out: impl Fn(&Object) -> bool,
) -> Search<'a> {
    let holders = |waiter| view.dependents(waiter, Dependents::Holding);
    // For each object that was reached, those that wait for it.
    let mut waiters: HashMap<&str, Vec<&str>> = HashMap::from_iter([(uid(owner), Vec::new())]);
    let mut path = vec![(owner, holders(owner))];
    while let Some((waiter, unexplored)) = path.last_mut() {
        let (waiter, Some(awaited)) = (*waiter, unexplored.next()) else {
            path.pop();
            continue;
        };
        let is_new = !waiters.contains_key(uid(awaited));
        let can_move = || {
            !awaited.meta().waits_for(FOREGROUND_FINALIZER)
                || has_way_out(awaited)
                || holders(awaited).next().is_none()
        };
        if is_new && can_move() {
            return Search::WayOut(path.into_iter().map(|(waiter, _)| waiter).collect());
        }
        waiters.entry(uid(awaited)).or_default().push(uid(waiter));
        if is_new {
            path.push((awaited, holders(awaited)));
        }
    }
    // Walking back from the owner has to use up all of them.
    let mut reached = vec![uid(owner)];
    while let Some(awaited) = reached.pop() {
        reached.extend(waiters.remove(awaited).into_iter().flatten());
    }
    if waiters.is_empty() { Search::Deadlock } else { Search::BehindDeadlock }
}

fn uid(object: &Object) -> &str {
    &object.meta().uid
}
