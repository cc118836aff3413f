//! An export's maximal permission policy: the most that any consumer may allow.

use insula_apis::{ClusterId, User};
use insula_exports::{Binding, Export};
use insula_storage::{Cluster, Snapshot};
use smol_str::format_smolstr;

use crate::Action;

const PREFIX: &str = "apis.kcp.io:binding:";

/// The binding that serves the resource of an action, if one does.
pub fn binding_behind<'a>(view: &'a Cluster, action: &Action) -> Option<&'a Binding> {
    let plural = Some(action.plural).filter(|it| !it.is_empty())?;
    let (binding, _) = Binding::all_bound(view)
        .filter(|(_, it)| it.stored_as.plural() == plural && it.stored_as.group() == action.group)
        .min_by_key(|(binding, _)| binding.meta().is_terminating())?;
    Some(Binding::of(binding))
}

/// The provider whose RBAC also has to allow an action in this workspace, if there is one.
pub(crate) fn provider_over(
    state: &Snapshot,
    view: &Cluster,
    action: &Action,
) -> Option<ClusterId> {
    let export = binding_behind(view, action)?.source(state)?;
    Export::of(export).has_policy.then(|| export.cluster())
}

/// The status of a binding or an export is no part of any workspace's API.
pub(crate) fn is_reserved(action: &Action) -> bool {
    action.subresource == "status"
        && action.group == insula_exports::GROUP
        && matches!(action.plural, "apibindings" | "apiexports")
}

/// Who a consumer's user is to the provider's RBAC.
pub(crate) fn as_consumer(user: &User) -> User {
    let groups = user.groups.iter().map(|group| format_smolstr!("{PREFIX}{group}")).collect();
    User { name: format_smolstr!("{PREFIX}{}", user.name), groups, ..User::default() }
}
