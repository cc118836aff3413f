//! TreeReview.

use insula_access::{Action, Rights};
use insula_apis::{ApiError, Resource};
use insula_explain::tree::{Spec, Walk};
use insula_storage::Key;
use insula_workspace_controller::phase::is_inactive;
use serde::Deserialize;
use serde_json::Value;

use super::Question;

/// Looks only where a list of workspaces would be answered. Each step takes the tenant's turn.
pub async fn review(question: &Question<'_>) -> Result<Value, ApiError> {
    let spec = Spec::deserialize(&question.object["spec"]).map_err(ApiError::bad_request)?;
    let (state, user, workspaces) =
        (&question.attempt.state, question.user(), Resource::WORKSPACES);
    let listing = Action::on("list", &workspaces, "", "");
    question.rights().require(&listing)?;
    let may_list = |cluster| {
        let rights = Rights::of(user, state, cluster);
        let is_active =
            state.get(cluster, &Key::LOGICAL_CLUSTER).is_some_and(|it| !is_inactive(it));
        is_active && rights.may_enter() && rights.allows(&listing)
    };
    let mut walk = Walk::new(&spec, state, question.call.cluster, may_list);
    loop {
        match walk.step() {
            Some(status) => return Ok(status),
            None => tokio::task::yield_now().await,
        }
    }
}
