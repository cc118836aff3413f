//! PodTemplate.

use insula_apis::json::Json;
use insula_apis::kind::Column;
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write};
use serde_json::Value;

use super::template;
use crate::common::{Build, builtin, table};
use crate::pod::validation;
use crate::row;

pub fn kind() -> Kind {
    let kind = builtin("v1", "PodTemplate", "podtemplates", PodTemplate).with_generation();
    kind.conduct(|conduct| conduct.returns_deleted = true)
}

struct PodTemplate;

impl Rules for PodTemplate {
    fn default(&self, object: &mut Value) {
        template::default(object, "template");
    }

    fn prepare(&self, object: &mut Value, _: &Write) {
        template::prepare(object, "template");
    }

    fn advances_generation(&self, new: &Value, old: &Value) -> bool {
        new["template"] != old["template"]
    }

    fn validate(&self, object: &Value, _: &Write, errors: &mut FieldErrors) {
        validation::template(Cursor::named("template", &object["template"]), errors);
    }

    fn warnings(&self, object: &Value, write: &Write) -> Vec<String> {
        template::warnings(object, "template", write)
    }

    fn columns(&self) -> Vec<Column> {
        let [containers, images] = template::container_columns();
        vec![
            Column::name(),
            containers,
            images,
            table::text("Pod Labels", "The labels of its pods."),
        ]
    }

    fn cells(&self, object: &Value, _: Timestamp) -> Vec<Value> {
        let [containers, images] = template::container_cells(&object["template"]);
        row![
            table::name(object),
            containers,
            images,
            table::labels(object.at("template.metadata.labels"))
        ]
    }
}
