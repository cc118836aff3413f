//! A pod as `kubectl get` shows it.

use foldhash::{HashMap, HashSet};
use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell};
use insula_apis::time::{self, Timestamp};
use serde_json::Value;

use super::{conditions, is_finished, is_sidecar, name_of};

pub const CELL_FIELDS: &[&str] = &[
    "metadata.creationTimestamp",
    "metadata.deletionTimestamp",
    "metadata.name",
    "spec.containers.name",
    "spec.initContainers.name",
    "spec.initContainers.restartPolicy",
    "spec.nodeName",
    "spec.readinessGates",
    "status",
];

pub fn columns() -> Vec<Column> {
    let text = |name, description| Column::new(name, "string", description);
    vec![
        Column::name(),
        text("Ready", "Ready containers, out of those that keep running."),
        text("Status", "The phase, or what holds a container up."),
        text("Restarts", "How often containers restarted, and when last."),
        Column::age(),
        text("IP", "The pod's address.").wide(),
        text("Node", "The node that it is bound to.").wide(),
        text("Nominated Node", "The node where it preempts other pods.").wide(),
        text("Readiness Gates", "Readiness gates passed, out of all.").wide(),
    ]
}

pub fn cells(pod: &Value, now: Timestamp) -> Vec<Value> {
    let summary = Summary::of(pod);
    let or_none = |path| pod.at(path).as_str().unwrap_or("<none>").into();
    vec![
        pod.at("metadata.name").clone(),
        format!("{}/{}", summary.ready, summary.total).into(),
        summary.status.into(),
        restarts(&summary.counted, now).into(),
        age_cell(pod, now),
        or_none("status.podIP"),
        or_none("spec.nodeName"),
        or_none("status.nominatedNodeName"),
        readiness_gates(pod).into(),
    ]
}

struct Summary<'v> {
    ready: usize,
    total: usize,
    status: String,
    /// The container statuses whose restarts matter at this stage of the pod's life.
    counted: Vec<&'v Value>,
}

impl<'v> Summary<'v> {
    fn of(pod: &'v Value) -> Self {
        let (spec, status) = (&pod["spec"], &pod["status"]);
        let init = spec["initContainers"].items();
        let sidecars: HashSet<_> = init.iter().filter(|it| is_sidecar(it)).map(name_of).collect();
        let is_gate =
            |it: &Value| it["type"] == "PodScheduled" && it["reason"] == "SchedulingGated";
        let gate =
            status["conditions"].items().iter().find(|it| is_gate(it)).map(|it| &it["reason"]);
        let mut summary = Self {
            ready: 0,
            total: spec["containers"].count() + sidecars.len(),
            status: gate.or(status.get("reason")).unwrap_or(&status["phase"]).text().into(),
            counted: Vec::new(),
        };
        let initialized = summary.add_init_containers(status, &sidecars, init.len());
        if initialized || conditions::status(pod, "Initialized") == "True" {
            summary.counted.retain(|container| sidecars.contains(name_of(container)));
            summary.add_main_containers(pod);
        }
        if !pod.at("metadata.deletionTimestamp").is_null() {
            if status["reason"] == "NodeLost" {
                summary.status = "Unknown".into();
            } else if !is_finished(pod) {
                summary.status = "Terminating".into();
            }
        }
        summary
    }

    /// Stops at the first container that the others wait for, and returns whether there is none.
    fn add_init_containers(
        &mut self,
        status: &'v Value,
        sidecars: &HashSet<&str>,
        all: usize,
    ) -> bool {
        for (index, container) in status["initContainerStatuses"].items().iter().enumerate() {
            self.counted.push(container);
            if container.at("state.terminated.exitCode") == 0 {
                continue;
            }
            if sidecars.contains(name_of(container)) && container["started"].flag() {
                self.ready += usize::from(container["ready"].flag());
                continue;
            }
            let waiting = waiting_reason(container).filter(|reason| reason != "PodInitializing");
            let reason = ending(container).or(waiting).unwrap_or_else(|| format!("{index}/{all}"));
            self.status = format!("Init:{reason}");
            return false;
        }
        true
    }

    fn add_main_containers(&mut self, pod: &'v Value) {
        let mut any_running = false;
        for container in pod.at("status.containerStatuses").items().iter().rev() {
            self.counted.push(container);
            if let Some(reason) = waiting_reason(container).or_else(|| ending(container)) {
                self.status = reason;
            } else if container["ready"].flag() && !container.at("state.running").is_null() {
                any_running = true;
                self.ready += 1;
            }
        }
        if self.status == "Completed" && any_running {
            self.status =
                if conditions::holds(pod, "Ready") { "Running" } else { "NotReady" }.into();
        }
    }
}

fn waiting_reason(container: &Value) -> Option<String> {
    container.at("state.waiting.reason").as_str().map(Into::into)
}

fn ending(container: &Value) -> Option<String> {
    let end = container["state"].get("terminated")?;
    Some(match (end["reason"].as_str(), end["signal"].int()) {
        (Some(reason), _) => reason.into(),
        (None, 0) => format!("ExitCode:{}", end["exitCode"].int()),
        (None, signal) => format!("Signal:{signal}"),
    })
}

fn restarts(containers: &[&Value], now: Timestamp) -> String {
    let count: i64 = containers.iter().map(|container| container["restartCount"].int()).sum();
    let ends = containers.iter().filter_map(|it| it.at("lastState.terminated.finishedAt").as_str());
    match ends.max() {
        Some(last) if count != 0 => format!("{count} ({} ago)", time::age(last, now)),
        _ => count.to_string(),
    }
}

fn readiness_gates(pod: &Value) -> String {
    let gates = pod.at("spec.readinessGates").items();
    if gates.is_empty() {
        return "<none>".into();
    }
    // Reversed, so that the first condition of a type decides.
    let conditions = pod.at("status.conditions").items().iter().rev();
    let met: HashMap<_, _> =
        conditions.map(|it| (it["type"].text(), it["status"] == "True")).collect();
    let passed = gates.iter().filter(|gate| met.get(gate["conditionType"].text()) == Some(&true));
    format!("{}/{}", passed.count(), gates.len())
}
