use serde_json::Value;

use super::{Attempt, Lifecycle, Outcome};

pub struct SyncTarget;

impl Lifecycle for SyncTarget {
    fn admit_status(&self, attempt: &Attempt, target: &Value, old: &Value) -> Outcome {
        insula_placement::admit_report(&attempt.state, attempt.cluster, old, target)
    }
}
