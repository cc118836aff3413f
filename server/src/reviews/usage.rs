//! UsageReview.

use insula_access::Action;
use insula_apis::Resource;
use serde_json::{Value, json};

use super::Question;

/// Whoever may enter a workspace learns what binds all of it, without any right in its ancestors.
pub fn review(question: &Question) -> Value {
    let (attempt, rights) = (question.attempt, question.rights());
    let may_list = |namespace: &str| {
        rights.allows(&Action::on("list", &Resource::RESOURCE_QUOTAS, namespace, ""))
    };
    let quotas =
        insula_quota::report(&attempt.state, attempt.cluster, attempt.api.capacity, may_list);
    json!({"quotas": quotas})
}
