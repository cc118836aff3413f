//! A SyncTarget, parsed once, and what is left of its capacity.

use std::fmt;
use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use insula_apis::time::{self, SignedDuration, Timestamp};
use insula_apis::{ClusterId, condition, metadata};
use insula_native::NotReady;
use insula_storage::{Key, Object, Revision, Snapshot};
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

use crate::SYNC_TARGETS;
use crate::amounts::Amounts;

const SILENCE: SignedDuration = SignedDuration::from_secs(60);

/// Names a target from any workspace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId {
    pub cluster: ClusterId,
    pub name: SmolStr,
}

impl TargetId {
    pub fn of(target: &Object) -> Self {
        Self { cluster: target.cluster(), name: target.key().name.clone() }
    }

    pub fn find<'a>(&self, state: &'a Snapshot) -> Option<&'a Arc<Object>> {
        state.get(self.cluster, &Key::new(&SYNC_TARGETS, "", &self.name))
    }

    /// The stake for all that is assigned, or for the part that was added after one report.
    pub(crate) fn stake(&self, resource: &str, after_report: Option<i64>) -> SmolStr {
        format_smolstr!("{self} {resource} {} ", after_report.unwrap_or(-1))
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.cluster, self.name)
    }
}

pub struct Target {
    pub is_unschedulable: bool,
    pub capacity: Amounts,
    pub provisioned: Amounts,
    pub observed: Option<Revision>,
    pub report: i64,
    pub heartbeat: Option<Timestamp>,
    /// Of the stored `Ready` condition.
    pub reason: SmolStr,
}

impl Target {
    pub fn of(object: &Object) -> &Self {
        object.memo(|object| Self::read(&object.value_without_managed_fields()))
    }

    pub fn read(target: &Value) -> Self {
        let status = &target["status"];
        Self {
            is_unschedulable: target.at("spec.unschedulable").flag()
                || metadata::is_terminating(target),
            capacity: Amounts::read(&status["capacity"]),
            provisioned: Amounts::read(&status["provisioned"]),
            observed: status["observedRevision"].text().parse().ok().map(Revision),
            report: status["report"].int().max(0),
            heartbeat: time::parse(status["lastHeartbeatTime"].text()),
            reason: condition::find(target, "Ready")["reason"].text().into(),
        }
    }

    pub fn reports_anew(&self, old: &Self) -> bool {
        (&self.provisioned, self.observed) != (&old.provisioned, old.observed)
    }

    pub fn silent_from(&self) -> Timestamp {
        self.heartbeat.and_then(|it| it.checked_add(SILENCE).ok()).unwrap_or(Timestamp::MIN)
    }

    /// Why it gets nothing new.
    pub fn closed(&self, now: Timestamp) -> Option<&'static str> {
        match self.is_unschedulable {
            true => Some("Unschedulable"),
            false => (now >= self.silent_from()).then_some("Silent"),
        }
    }

    pub fn problem(&self, now: Timestamp) -> Option<NotReady> {
        let reason = self.closed(now)?;
        let message = match self.heartbeat {
            _ if self.is_unschedulable => "it is marked unschedulable, or is being deleted",
            Some(_) => "its last heartbeat is more than 60 seconds old",
            None => "it has had no heartbeat: run insula syncer beside the cluster",
        };
        Some(NotReady { reason, message: message.into() })
    }

    /// What can still be given out. `provisioned` includes whatever was assigned before it was
    /// reported, and nothing that was added since.
    pub fn free(&self, id: &TargetId, state: &Snapshot) -> Amounts {
        self.capacity.map(|resource, capacity| {
            let [assigned, added] = [None, Some(self.report)].map(|report| {
                state.staked(&id.stake(resource, report)).map(|(_, sum)| sum).sum::<i128>()
            });
            let taken = assigned.max(self.provisioned.get(resource).nanos + added);
            Quantity { nanos: capacity.nanos - taken, ..capacity }
        })
    }
}
