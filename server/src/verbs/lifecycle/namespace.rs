use insula_apis::json::Json;
use insula_apis::time::{self, Timestamp};
use insula_apis::{ApiError, ClusterId, Resource};
use insula_namespace_controller::starting_content;
use insula_storage::{Key, Object};
use serde_json::Value;

use super::{Attempt, Lifecycle, Outcome};

/// These go only with their workspace.
const PROTECTED: [&str; 3] = ["default", "kube-system", "kube-public"];

pub struct Namespace;

impl Lifecycle for Namespace {
    fn accompany(&self, attempt: &mut Attempt, cluster: ClusterId, namespace: Value) -> Outcome {
        let name = namespace.at("metadata.name").text();
        // A namespace that was removed by force can leave content. The controller completes that.
        if attempt.state.cluster(cluster).is_some_and(|view| view.resources(name).next().is_some())
        {
            return Ok(());
        }
        let content = starting_content(name, &attempt.api.root_ca);
        content.into_iter().try_for_each(|object| attempt.seed(cluster, object).map(drop))
    }

    fn admit_deletion(&self, attempt: &Attempt, namespace: &Object) -> Outcome {
        let name = namespace.key().name.as_str();
        let workspace_stays =
            attempt.view.get(&Key::LOGICAL_CLUSTER).is_some_and(|it| !it.meta().is_terminating());
        if workspace_stays && PROTECTED.contains(&name) {
            return Err(ApiError::forbidden(
                &Resource::NAMESPACES,
                name,
                "this namespace may not be deleted",
            ));
        }
        Ok(())
    }

    fn can_linger(&self) -> bool {
        true
    }

    fn mark_deleted(&self, namespace: &mut Value, _: Option<i64>, now: Timestamp) {
        namespace.set_default("metadata.deletionTimestamp", time::format(now));
        namespace.set("status.phase", "Terminating");
    }

    /// Shortening `spec.finalizers` makes the writer its owner, which takes a few bytes.
    fn is_upkeep(&self, old: &Value, new: &Value) -> bool {
        const LIST: &str = "spec.finalizers";
        let mut shortened = old.clone();
        for path in [LIST, "metadata.managedFields"] {
            shortened.set(path, new.at(path).clone());
        }
        let length = |namespace: &Value| namespace.at(LIST).to_string().len();
        length(new) < length(old) && shortened == *new
    }

    fn is_released(&self, namespace: &Value) -> bool {
        super::is_released(namespace) && namespace.at("spec.finalizers").count() == 0
    }
}
