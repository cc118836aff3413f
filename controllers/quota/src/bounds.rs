//! Fixed limits on what makes each commit slower, as all workspaces wait for the same committer.

use insula_storage::{Entries, Object, Snapshot};

use crate::limits::{Quota, is_quota};

const MOST_CHARGES: usize = 256;
const MOST_QUOTAS_ON_ONE_TARGET: usize = 1000;
const MOST_SCOPES: usize = 64;

pub fn refusal(state: &Snapshot, old: Option<&Object>, new: &Object) -> Option<String> {
    let resource = &new.key().resource;
    if Entries::of(new).charges.len() > MOST_CHARGES {
        return Some(format!("it uses more than {MOST_CHARGES} kinds of resource"));
    }

    let quota = is_quota(resource).then(|| Quota::of(new))?;
    if quota.scope_count() > MOST_SCOPES {
        return Some(format!("a quota can have at most {MOST_SCOPES} scopes"));
    }
    let is_added = old.is_none_or(|old| Quota::of(old).target != quota.target);
    let others = state.cluster(new.cluster()).filter(|_| is_added)?.tagged(quota.tag()).count();
    (others >= MOST_QUOTAS_ON_ONE_TARGET)
        .then(|| format!("at most {MOST_QUOTAS_ON_ONE_TARGET} quotas can cover the same objects"))
}
