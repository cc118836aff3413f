//! Pods that a syncer runs.

use insula_apis::time::Timestamp;
use insula_controllers::Workspace;
use insula_placement::delivery::{is_finished, is_running, placement_on, silent_from};
use insula_placement::target_of;
use insula_storage::{Object, Snapshot};

pub enum Custody {
    /// No syncer has it.
    None,
    /// It has finished on its target, so there is nothing to wait for.
    Over,
    /// Its syncer finishes its deletion, unless that is silent from this time on.
    Until(Timestamp),
    /// Its namespace has left the target, so its syncer will say no more of it.
    Withdrawn,
}

pub fn is_withdrawn(pod: &Object, workspace: &Workspace) -> bool {
    let namespace = &pod.key().namespace;
    target_of(pod).is_some_and(|it| placement_on(workspace.view(), namespace, it).is_none())
}

pub fn custody(object: &Object, workspace: &Workspace, state: &Snapshot) -> Custody {
    let Some(target) = target_of(object) else { return Custody::None };
    match object.value_without_managed_fields() {
        pod if is_finished(&pod) => Custody::Over,
        pod if !is_running(&pod) => Custody::None,
        _ if is_withdrawn(object, workspace) => Custody::Withdrawn,
        _ => Custody::Until(silent_from(state, target)),
    }
}
