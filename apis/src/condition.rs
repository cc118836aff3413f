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

impl Condition<'_> {
    /// Adds or replaces this condition. Its time changes only with its status.
    pub fn set_on(&self, object: &mut Value, now: Timestamp) {
        let status = if self.holds { "True" } else { "False" };
        let mut new =
            json!({"type": self.kind, "status": status, "lastTransitionTime": time::format(now)});
        for (field, text) in [("reason", self.reason), ("message", self.message)] {
            new.set(field, (!text.is_empty()).then_some(text));
        }
        let conditions = object.slot("status.conditions").make_list();
        match conditions.iter_mut().find(|old| old["type"] == self.kind) {
            Some(old) => {
                if old["status"] == status {
                    new["lastTransitionTime"] = old["lastTransitionTime"].take();
                }
                *old = new;
            }
            None => conditions.push(new),
        }
    }
}
