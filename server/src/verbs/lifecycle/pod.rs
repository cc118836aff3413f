use insula_apis::ClusterId;
use insula_apis::json::Json;
use insula_apis::time::{self, SignedDuration, Timestamp};
use serde_json::Value;

use super::{Attempt, Lifecycle, Outcome};

/// A new pod is placed if it fits. One that is bound, or that a syncer runs, has a grace period.
pub struct Pod;

impl Lifecycle for Pod {
    fn complete(&self, attempt: &mut Attempt, _: ClusterId, pod: &mut Value) -> Outcome {
        insula_placement::place_new(&attempt.state, &attempt.view, pod, attempt.now);
        Ok(())
    }

    fn can_linger(&self) -> bool {
        true
    }

    fn mark_deleted(&self, pod: &mut Value, grace_seconds: Option<i64>, now: Timestamp) {
        /// Keeps the end of any grace period within the years that RFC 3339 can write.
        const LONGEST: i64 = 1 << 36;
        let requested = grace_seconds.map(|seconds| if seconds < 0 { 1 } else { seconds });
        let seconds = |seconds: i64| SignedDuration::from_secs(seconds.min(LONGEST));
        let Some(due) = time::parse(pod.at("metadata.deletionTimestamp").text()) else {
            let grace = match insula_placement::delivery::is_running(pod) {
                true => requested.unwrap_or(pod.at("spec.terminationGracePeriodSeconds").int()),
                false => insula_kinds::pod::grace_period(pod, requested),
            };
            return super::mark_deleted(pod, now + seconds(grace), grace);
        };
        let granted = pod.at("metadata.deletionGracePeriodSeconds").int();
        if let Some(shorter) = requested.filter(|requested| *requested < granted) {
            super::mark_deleted(pod, now.max(due - seconds(granted) + seconds(shorter)), shorter);
        }
    }
}
