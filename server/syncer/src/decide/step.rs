//! What to do about the pods of one name.

use insula_apis::json::Json;
use insula_placement::delivery::{is_finished, is_running};
use serde_json::Value;

use super::marks::{is_copy_of, is_terminating};
use super::pod;

/// In seconds.
const LONGEST_UNCHARGED_GRACE: i64 = 60;

#[derive(Debug)]
pub enum Step<'a> {
    /// Make the copy.
    Start(&'a Value),
    /// Bring the copy's status back.
    Report {
        original: &'a Value,
        copy: &'a Value,
    },
    Amend {
        copy: &'a Value,
        patch: Value,
    },
    /// Add ephemeral containers.
    Extend {
        original: &'a Value,
        copy: &'a Value,
        patch: Value,
    },
    /// Delete the copy, with its own grace period unless one is given.
    Stop {
        copy: &'a Value,
        grace: Option<i64>,
    },
    /// Mark the original as failed: its copy has gone, and must not run a second time.
    Mourn(&'a Value),
    /// Finish the original's deletion.
    Release(&'a Value),
}

fn grace(pod: &Value) -> Option<i64> {
    pod.at("metadata.deletionGracePeriodSeconds").as_i64()
}

/// Deletes a copy for which its tenant is no longer charged, so it may not take long to stop.
pub fn evict(copy: &Value) -> Option<Step<'_>> {
    let own = grace(copy).or(copy.at("spec.terminationGracePeriodSeconds").as_i64());
    let grace = (own > Some(LONGEST_UNCHARGED_GRACE)).then_some(LONGEST_UNCHARGED_GRACE);
    (grace.is_some() || !is_terminating(copy)).then_some(Step::Stop { copy, grace })
}

/// Each step is a write that brings another pass, which takes the next.
pub fn next<'a>(original: Option<&'a Value>, copy: Option<&'a Value>) -> Vec<Step<'a>> {
    let stop = |copy| Vec::from_iter(evict(copy));
    match (original, copy) {
        (Some(original), Some(copy)) if is_copy_of(copy, original) => {
            match is_finished(original) && !is_finished(copy) {
                true => stop(copy),
                false => for_pair(original, copy),
            }
        }
        (Some(original), Some(namesake)) => {
            let own = without_copy(original).filter(|step| !matches!(step, Step::Start(_)));
            stop(namesake).into_iter().chain(own).collect()
        }
        (Some(original), None) => Vec::from_iter(without_copy(original)),
        (None, copy) => copy.map(stop).unwrap_or_default(),
    }
}

fn for_pair<'a>(original: &'a Value, copy: &'a Value) -> Vec<Step<'a>> {
    let mut steps = vec![Step::Report { original, copy }];
    if is_terminating(original) {
        let wanted = grace(original);
        if wanted <= Some(0) {
            // Zero may only mean that the copy had not been reported yet. It must still get to stop.
            steps.extend(evict(copy));
        } else if !is_terminating(copy) || wanted < grace(copy) {
            steps.push(Step::Stop { copy, grace: wanted });
        }
    } else if !is_terminating(copy) {
        steps.extend(pod::amendment(original, copy).map(|patch| Step::Amend { copy, patch }));
        let added = pod::new_ephemeral_containers(original, copy);
        steps.extend(added.map(|patch| Step::Extend { original, copy, patch }));
    }
    steps
}

fn without_copy(original: &Value) -> Option<Step<'_>> {
    let was_running = is_running(original);
    // Whoever holds a deleted pod, such as a Job, waits to see how it ended.
    let is_awaited = original.at("metadata.finalizers").count() > 0;
    match is_terminating(original) {
        true if was_running && is_awaited => Some(Step::Mourn(original)),
        true => (grace(original) > Some(0)).then_some(Step::Release(original)),
        false if was_running => Some(Step::Mourn(original)),
        false if is_finished(original) || original.at("spec.schedulingGates").count() > 0 => None,
        false => Some(Step::Start(original)),
    }
}
