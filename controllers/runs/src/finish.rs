//! Whether and when a run of any kind has finished.

use insula_apis::json::Json;
use insula_apis::time::{self, Timestamp};
use serde_json::Value;

fn final_conditions(run: &Value) -> impl Iterator<Item = &Value> {
    run.at("status.conditions").items().iter().filter(|condition| {
        let state = (condition["type"].text(), condition["status"].text());
        matches!(state, ("Complete" | "Failed", "True") | ("Succeeded", "True" | "False"))
    })
}

/// By the conventions of Jobs, Tekton, Pods and Argo.
pub fn is_finished(run: &Value) -> bool {
    matches!(run.at("status.phase").text(), "Succeeded" | "Failed")
        || final_conditions(run).next().is_some()
}

fn latest<'a>(times: impl Iterator<Item = &'a Value>) -> Option<Timestamp> {
    times.filter_map(|it| time::parse(it.text())).max()
}

/// When a finished run says that it finished, if it does.
pub fn finish_time(run: &Value) -> Option<Timestamp> {
    let status = &run["status"];
    let containers =
        ["initContainerStatuses", "containerStatuses"].map(|list| status[list].items());
    let containers = containers.into_iter().flatten();
    latest([&status["completionTime"], &status["finishedAt"]].into_iter())
        .or_else(|| latest(final_conditions(run).map(|it| &it["lastTransitionTime"])))
        .or_else(|| latest(containers.map(|it| it.at("state.terminated.finishedAt"))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_final_conditions_and_phases_count() {
        let with = |kind, status| json!({"conditions": [{"type": kind, "status": status}]});
        for (status, expected) in [
            (with("Complete", "True"), true),
            (with("Complete", "False"), false),
            (with("Failed", "True"), true),
            (with("Succeeded", "False"), true),
            (with("Succeeded", "Unknown"), false),
            (with("FailureTarget", "True"), false),
            (json!({"phase": "Failed"}), true),
            (json!({"phase": "Running"}), false),
            (json!("nonsense"), false),
        ] {
            assert_eq!(is_finished(&json!({"status": status})), expected, "{status}");
        }
    }

    #[test]
    fn the_time_comes_from_the_most_direct_statement() {
        let [early, late] = ["2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"];
        let condition =
            |kind, at| json!({"type": kind, "status": "True", "lastTransitionTime": at});
        let container = |at| json!({"state": {"terminated": {"finishedAt": at}}});
        for (status, expected) in [
            (json!({"completionTime": early, "conditions": [condition("Complete", late)]}), early),
            (json!({"conditions": [condition("Failed", early), condition("Ready", late)]}), early),
            (json!({"containerStatuses": [container(late), container(early)]}), late),
            (json!({"phase": "Failed", "finishedAt": "yesterday"}), ""),
        ] {
            assert_eq!(finish_time(&json!({"status": status})), time::parse(expected), "{status}");
        }
    }
}
