//! Acting as somebody else, within one workspace.

use insula_apis::user::{AUTHENTICATED_GROUP, HOME_EXTRA, PRIVILEGED_GROUP, SCOPES_EXTRA};
use insula_apis::{ApiError, ClusterId, User};

use crate::{Action, Rights};

/// Names who took an identity on the strength of one workspace's grant.
pub(crate) const IMPERSONATOR_EXTRA: &str = "authentication.insula.dev/impersonated-by";
const UNAUTHENTICATED_GROUP: &str = "system:unauthenticated";

/// Checks that the holder of `rights` may be `wanted`, and completes that identity.
pub fn impersonate(
    rights: &Rights,
    mut wanted: User,
    cluster: ClusterId,
) -> Result<User, ApiError> {
    let action = |group, plural, name| Action {
        verb: "impersonate",
        group,
        plural,
        name,
        ..Action::default()
    };
    rights.require(&match wanted.service_account() {
        Some((namespace, name)) => Action { namespace, ..action("", "serviceaccounts", name) },
        None => action("", "users", &wanted.name),
    })?;
    for group in wanted.groups.iter() {
        let action = action("", "groups", group);
        rights.require(&action)?;
        // These reach beyond what any one workspace can grant.
        let is_beyond = match group.as_str() {
            PRIVILEGED_GROUP => !rights.user().is_privileged(),
            group => group.starts_with("system:kcp:") && !rights.is_operator(),
        };
        if is_beyond {
            return Err(action.refusal(rights.user(), "no workspace can grant that"));
        }
    }
    for (key, value) in
        wanted.extra.iter().flat_map(|(key, all)| all.iter().map(move |it| (key, it)))
    {
        let action = action("authentication.k8s.io", "userextras", value);
        rights.require(&Action { subresource: key, ..action })?;
    }
    if !wanted.uid.is_empty() {
        rights.require(&action("authentication.k8s.io", "uids", &wanted.uid))?;
    }

    wanted.extra.remove(HOME_EXTRA);
    if let Some((namespace, _)) = wanted.service_account() {
        if wanted.groups.is_empty() {
            wanted.groups = User::service_account_groups(namespace).to_vec().into();
        }
        wanted.settle_in(cluster);
    }
    if wanted.name == "system:anonymous" {
        wanted.join(UNAUTHENTICATED_GROUP);
    } else if !wanted.is_in(UNAUTHENTICATED_GROUP) {
        wanted.join(AUTHENTICATED_GROUP);
    }
    wanted.extra.entry(SCOPES_EXTRA.into()).or_default().push(format!("cluster:{cluster}").into());
    if !rights.is_operator() {
        wanted.extra.insert(IMPERSONATOR_EXTRA.into(), vec![rights.user().name.clone()]);
    }
    Ok(wanted)
}
