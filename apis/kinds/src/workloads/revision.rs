//! ControllerRevision.

use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell, group_version};
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write};
use serde_json::Value;

use crate::common::{Checks, builtin, table};
use crate::row;

pub fn kind() -> Kind {
    builtin("apps/v1", "ControllerRevision", "controllerrevisions", ControllerRevision)
}

struct ControllerRevision;

impl Rules for ControllerRevision {
    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(object);
        errors.non_negative(root.at("revision"));
        match (write.old, &object["data"]) {
            (Some(old), _) => errors.immutable(root.at("data"), &old["data"]),
            (None, Value::Object(_)) => {}
            (None, Value::Null) => errors.required("data", "data is mandatory"),
            (None, _) => errors.required("data", "data must be a valid JSON object"),
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::text("Controller", "The object whose history this is."),
            table::text("Revision", "Its place in that history."),
        ])
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let mut owners = object.at("metadata.ownerReferences").items().iter();
        let controller = owners.find(|owner| owner["controller"].flag()).map(|owner| {
            let (group, _) = group_version(owner["apiVersion"].text());
            let kind = format!("{}.{group}", owner["kind"].text()).to_lowercase();
            format!("{}/{}", kind.trim_end_matches('.'), owner["name"].text())
        });
        let controller = controller.unwrap_or_else(|| table::NONE.into());
        row![table::name(object), controller, object["revision"].int(), age_cell(object, now)]
    }
}
