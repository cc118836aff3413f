//! The RunQueue kind, and the seats that an object takes.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Kind};
use insula_native::schema::{count, fields, text};
use insula_native::{Definition, NotReady};
use insula_runs::{Rule, RuleGuard, Terms, definition};
use serde_json::{Value, json};
use smol_str::{SmolStr, format_smolstr};

use crate::hold::Hold;

pub type Queue = Rule<Capacity>;

pub struct Capacity {
    pub(crate) max_running: usize,
    pub(crate) hold: Hold,
}

pub fn kind() -> Kind {
    let description = "Holds new objects of any kind back, and releases them in creation order.";
    let mut path = text("A JSON pointer to the field. A release removes it.");
    (path["default"], path["maxLength"]) = ("/spec/suspend".into(), 512.into());
    let value = json!({
        "description": "The value that holds the object.",
        "x-kubernetes-preserve-unknown-fields": true,
        "default": true,
    });
    let mut hold =
        fields("What keeps an object from running.", json!({"path": path, "value": value}));
    hold["default"] = json!({});
    let capacity = json!({
        "maxRunning": count("How many objects in each group may be neither held nor finished."),
        "hold": hold,
    });
    definition(Definition::new("RunQueue", "runqueues", description), &["maxRunning"], capacity)
        .status(json!({
            "running": count("How many objects are neither held nor finished, in all groups."),
            "waiting": count("How many objects wait for their release, in all groups."),
        }))
        .column("Max Running", "integer", ".spec.maxRunning")
        .column("Running", "integer", ".status.running")
        .column("Waiting", "integer", ".status.waiting")
        .stored(RuleGuard::<Capacity>::default())
}

impl Terms for Capacity {
    const RESOURCE: &str = "runqueues.insula.dev";
    const VERBS: [&str; 3] = ["list", "watch", "patch"];

    fn read(spec: Cursor, errors: &mut FieldErrors) -> Self {
        Self { max_running: spec.at("maxRunning").int() as usize, hold: Hold::read(spec, errors) }
    }

    fn misfit(&self, kind: &Kind) -> Option<NotReady> {
        // The check that nobody grants more than they hold would judge the hold, not the grant.
        if kind.group == "rbac.authorization.k8s.io" {
            return Some(NotReady::new("NotHoldable", "roles and their bindings cannot be held"));
        }
        let Hold { path, value, .. } = &self.hold;
        (!self.hold.fits(kind)).then(|| NotReady {
            reason: "NoHoldField",
            message: format!("a {} has no field {path} that takes {value}", kind.name),
        })
    }
}

/// A place in one group of one queue.
#[derive(Clone, PartialEq)]
pub struct Seat {
    pub queue: Arc<Queue>,
    /// The queue's UID, and the group.
    pub name: SmolStr,
}

/// The seats that an object takes as it is, whatever its mark says.
pub fn seats(queues: &[Arc<Queue>], object: &Value) -> Vec<Seat> {
    let labels = object.at("metadata.labels");
    let seat = |queue: &Arc<Queue>| {
        let group = queue.choice.group(|key| labels[key].as_str())?;
        let runs = !queue.terms.hold.is_on(object) && !queue.choice.is_finished(object);
        runs.then(|| Seat { queue: queue.clone(), name: format_smolstr!("{}/{group}", queue.uid) })
    };
    queues.iter().filter_map(seat).collect()
}
