//! The `eviction` subresource: a delete that disruption budgets can refuse.

use insula_apis::json::Json;
use insula_apis::selector::LabelSelector;
use insula_apis::time::{self, Timestamp};
use insula_apis::{ApiError, Reason, Resource};
use serde_json::{Value, json};

use super::{conditions, is_finished};

const MOST_DISRUPTED_PODS: usize = 2000;

/// A permitted eviction: write the budget's status, then the pod's, and then delete the pod.
#[derive(Debug)]
pub struct Eviction {
    /// The budget that pays for it, with its new status and the `resourceVersion` that was judged.
    pub budget: Option<Value>,
    /// The pod with its `DisruptionTarget` condition.
    pub pod: Value,
}

/// Decides whether a pod may go, given the PodDisruptionBudgets of its namespace.
pub fn evict(pod: &Value, budgets: &[Value], now: Timestamp) -> Result<Eviction, ApiError> {
    let budget = paying_budget(pod, budgets)?.map(|budget| spend(budget, pod, now)).transpose()?;
    let mut pod = pod.clone();
    let target = json!({
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "EvictionByEvictionAPI",
        "message": "Eviction API: evicting",
    });
    conditions::set_on_pod(&mut pod, target, now);
    Ok(Eviction { budget, pod })
}

fn paying_budget<'b>(pod: &Value, budgets: &'b [Value]) -> Result<Option<&'b Value>, ApiError> {
    let is_leaving = !pod.at("metadata.deletionTimestamp").is_null();
    if is_leaving || is_finished(pod) || pod.at("status.phase") == "Pending" {
        return Ok(None);
    }
    let labels = pod.at("metadata.labels");
    let mut covering = budgets.iter().filter(|budget| {
        let selector = budget["spec"].get("selector").map(LabelSelector::from_object);
        selector.and_then(Result::ok).is_some_and(|it| it.matches(|key| labels[key].as_str()))
    });
    let Some(budget) = covering.next() else { return Ok(None) };
    if covering.next().is_some() {
        return Err(ApiError::unclassified(
            "This pod has more than one PodDisruptionBudget, which the eviction subresource does \
             not support.",
        ));
    }
    let healthy = 1..=budget.at("status.currentHealthy").int();
    let spares_unready = budget.at("spec.unhealthyPodEvictionPolicy") == "AlwaysAllow"
        || healthy.contains(&budget.at("status.desiredHealthy").int());
    Ok((conditions::status(pod, "Ready") == "True" || !spares_unready).then_some(budget))
}

fn spend(budget: &Value, pod: &Value, now: Timestamp) -> Result<Value, ApiError> {
    let (name, status) = (budget.at("metadata.name").text(), &budget["status"]);
    let violation = |cause: &str| {
        let message = "Cannot evict pod as it would violate the pod's disruption budget.";
        let cause = format_args!("The disruption budget {name} {cause}");
        ApiError::new(Reason::TooManyRequests, message).with_cause("DisruptionBudget", "", cause)
    };
    let (observed, allowed) =
        (status["observedGeneration"].int(), status["disruptionsAllowed"].int());
    if observed < budget.at("metadata.generation").int() {
        let error = violation("is still being processed by the server.");
        return Err(error.with_details(|details| details.retry_after_seconds = Some(10)));
    }
    if status["disruptedPods"].count() > MOST_DISRUPTED_PODS {
        let why = "DisruptedPods map too big - too many evictions not confirmed by PDB controller";
        return Err(ApiError::forbidden(&Resource::of("poddisruptionbudget.policy"), name, why));
    }
    if allowed <= 0 {
        let (desired, current) = (status["desiredHealthy"].int(), status["currentHealthy"].int());
        return Err(violation(&format!(
            "needs {desired} healthy pods and has {current} currently"
        )));
    }
    let mut budget = budget.clone();
    budget.set("status.disruptionsAllowed", allowed - 1);
    let disrupted = budget.slot("status.disruptedPods").make_object();
    disrupted.insert(pod.at("metadata.name").text().into(), time::format(now).into());
    if allowed == 1 {
        let exhausted = json!({
            "type": "DisruptionAllowed",
            "status": "False",
            "reason": "InsufficientPods",
            "message": "",
            "observedGeneration": observed,
        });
        insula_apis::condition::set(&mut budget, exhausted, now);
    }
    Ok(budget)
}
