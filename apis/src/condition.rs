//! Entries of `status.conditions`.

use serde_json::{Value, json};

use crate::json::Json;
use crate::time::{self, Timestamp};

pub struct Condition<'a> {
    pub kind: &'a str,
    pub holds: bool,
    pub reason: &'a str,
    pub message: &'a str,
}

/// An object's condition of this type, or null.
pub fn find<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let conditions = object.at("status.conditions").items();
    conditions.iter().find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

impl Condition<'_> {
    /// Adds or replaces this condition. Its time changes only with its status.
    pub fn set_on(&self, object: &mut Value, now: Timestamp) {
        let status = if self.holds { "True" } else { "False" };
        let mut new = json!({"type": self.kind, "status": status});
        for (field, text) in [("reason", self.reason), ("message", self.message)] {
            new.set(field, (!text.is_empty()).then_some(text));
        }
        set(object, new, now);
    }
}

/// Adds or replaces a condition with any fields. Its transition time moves only if its status does.
pub fn set(object: &mut Value, mut condition: Value, now: Timestamp) {
    let conditions = object.slot("status.conditions").make_list();
    condition["lastTransitionTime"] = time::format(now).into();
    match conditions.iter_mut().find(|old| old["type"] == condition["type"]) {
        Some(old) => {
            if old["status"] == condition["status"] {
                condition["lastTransitionTime"] = old["lastTransitionTime"].clone();
            }
            *old = condition;
        }
        None => conditions.push(condition),
    }
}
