use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::meta::FOREGROUND_FINALIZER;
use insula_storage::{Cluster, Dependents, Object};

/// Whether everything that `owner` waits for, however indirectly, is itself waiting for `owner`.
/// Such a group can finish only if one of its members stops waiting.
pub fn is_deadlocked(view: &Cluster, owner: &Arc<Object>) -> bool {
    // For each object that was reached, those that wait for it.
    let mut waiters: HashMap<&str, Vec<&str>> = HashMap::from_iter([(uid(owner), Vec::new())]);
    let mut unexplored = vec![owner];
    while let Some(waiter) = unexplored.pop() {
        for awaited in view.dependents(waiter, Dependents::Holding) {
            if !awaited.meta().waits_for(FOREGROUND_FINALIZER) {
                return false;
            }
            let known = waiters.entry(uid(awaited)).or_insert_with(|| {
                unexplored.push(awaited);
                Vec::new()
            });
            known.push(uid(waiter));
        }
    }
    // Walking back from the owner has to use up all of them.
    let mut reached = vec![uid(owner)];
    while let Some(awaited) = reached.pop() {
        reached.extend(waiters.remove(awaited).into_iter().flatten());
    }
    waiters.is_empty()
}

fn uid(object: &Object) -> &str {
    &object.meta().uid
}
