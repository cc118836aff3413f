//! The kinds that make pods, and those that scale and protect them.

mod autoscaler;
mod cron_job;
mod daemon_set;
mod deployment;
mod disruption_budget;
mod job;
mod pod_template;
mod replica_set;
mod revision;
mod rollout;
mod schedule;
mod stateful_set;
mod template;

use insula_apis::Kind;
use insula_apis::kind::Scale;

use crate::common::Build;

pub(crate) fn kinds() -> Vec<Kind> {
    vec![
        pod_template::kind(),
        replica_set::replication_controller(),
        revision::kind(),
        daemon_set::kind(),
        deployment::kind(),
        replica_set::kind(),
        stateful_set::kind(),
        autoscaler::v2(),
        autoscaler::v1(),
        cron_job::kind(),
        job::kind(),
        disruption_budget::kind(),
    ]
}

/// A kind that a controller works towards and reports on.
fn controlled(kind: Kind) -> Kind {
    kind.in_all().with_status().with_generation()
}

fn scalable(kind: Kind) -> Kind {
    let scale = Scale {
        spec_replicas: "spec.replicas".into(),
        status_replicas: "status.replicas".into(),
        selector: Some("spec.selector".into()),
    };
    Kind { scale: Some(scale), ..controlled(kind) }
}
