//! StorageClasses and VolumeAttributesClasses.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{API_VERSION, size_of_map};
use crate::common::node_selector;
use crate::common::prelude::*;

pub fn kinds() -> [Kind; 2] {
    [
        builtin(API_VERSION, "StorageClass", "storageclasses", StorageClass).short(&["sc"]),
        builtin(API_VERSION, "VolumeAttributesClass", "volumeattributesclasses", AttributesClass)
            .short(&["vac"]),
    ]
    .map(|kind| kind.cluster_scoped().conduct(|conduct| conduct.returns_deleted = true))
}

pub fn is_default_class(class: &Value) -> bool {
    [
        "storageclass.kubernetes.io/is-default-class",
        "storageclass.beta.kubernetes.io/is-default-class",
    ]
    .iter()
    .any(|key| annotation(class, key) == Some("true"))
}

struct StorageClass;

impl Rules for StorageClass {
    fn default(&self, class: &mut Value) {
        class.set_default("reclaimPolicy", "Delete");
        class.set_default("volumeBindingMode", "Immediate");
    }

    fn validate(&self, class: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(class);
        validate_driver_and_parameters(root, "provisioner", write, errors);
        if !root.at("reclaimPolicy").text().is_empty() {
            errors.one_of(root.at("reclaimPolicy"), &["Delete", "Retain"]);
        }
        errors.one_of(root.at("volumeBindingMode"), &["Immediate", "WaitForFirstConsumer"]);
        validate_topologies(root.at("allowedTopologies"), errors);
        forbid_update(class, "reclaimPolicy", write, errors);
        errors.all_immutable(class, write, &["volumeBindingMode"]);
    }

    fn warnings(&self, class: &Value, _: &Write) -> Vec<String> {
        let mut warnings = Vec::new();
        for term in Cursor::root(class).at("allowedTopologies").items() {
            for expression in term.at("matchLabelExpressions").items() {
                let key = expression.at("key");
                warnings.extend(
                    node_selector::deprecation(key.text()).map(|why| format!("{key}: {why}")),
                );
            }
        }
        warnings
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::text("Provisioner", "What makes its volumes."),
            table::text("ReclaimPolicy", "What happens to a volume when its claim is deleted."),
            table::text("VolumeBindingMode", "When volumes are made and bound."),
            table::text("AllowVolumeExpansion", "Whether its volumes can grow."),
        ])
    }

    fn cells(&self, class: &Value, now: Timestamp) -> Vec<Value> {
        let mark = if is_default_class(class) { " (default)" } else { "" };
        row![
            format!("{}{mark}", table::name(class)),
            class["provisioner"].text(),
            class["reclaimPolicy"].text(),
            class["volumeBindingMode"].text(),
            class["allowVolumeExpansion"].flag(),
            age_cell(class, now),
        ]
    }
}

struct AttributesClass;

impl Rules for AttributesClass {
    fn validate(&self, class: &Value, write: &Write, errors: &mut FieldErrors) {
        validate_driver_and_parameters(Cursor::root(class), "driverName", write, errors);
        if class["parameters"].count() == 0 {
            errors.required("parameters", "must contain at least one key/value pair");
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::text("DriverName", "The driver that reads its parameters.")])
    }

    fn cells(&self, class: &Value, now: Timestamp) -> Vec<Value> {
        row![table::name(class), class["driverName"].text(), age_cell(class, now)]
    }
}

fn forbid_update(class: &Value, field: &str, write: &Write, errors: &mut FieldErrors) {
    if let Some(old) = write.old {
        errors.unchanged(field, class, old, format_args!("updates to {field} are forbidden."));
    }
}

fn validate_driver_and_parameters(
    class: Cursor,
    driver: &str,
    write: &Write,
    errors: &mut FieldErrors,
) {
    const MOST_ENTRIES: usize = 512;
    const MOST_BYTES: usize = 256 * 1024;

    errors.required_name(class.at(driver), |text| name::qualified(&text.to_lowercase()));
    let parameters = class.at("parameters");
    if parameters.key("").is_set() {
        errors.invalid_as(parameters, "", "field can not be empty.");
    }
    if parameters.count() > MOST_ENTRIES {
        errors.too_long(parameters, MOST_ENTRIES);
    } else if size_of_map(parameters.value) > MOST_BYTES {
        errors.too_long(parameters, MOST_BYTES);
    }
    forbid_update(class.value, driver, write, errors);
    forbid_update(class.value, "parameters", write, errors);
}

fn validate_topologies(terms: Cursor, errors: &mut FieldErrors) {
    let mut seen = HashSet::new();
    for term in terms.items() {
        let (expressions, mut meaning) = (term.at("matchLabelExpressions"), BTreeMap::new());
        for expression in expressions.items() {
            let (key, values) = (expression.at("key"), expression.at("values"));
            if values.count() == 0 {
                errors.required(values, "");
            }
            let mut distinct = HashSet::new();
            values.items().for_each(|value| errors.unique(value, &mut distinct));
            errors.named(key, name::qualified);
            if meaning.insert(key.text(), BTreeSet::from_iter(distinct)).is_some() {
                errors.duplicate(key);
            }
        }
        // Upstream counts an empty term as a repeat too.
        if meaning.is_empty() || !seen.insert(meaning) {
            errors.add_with(Problem::Duplicate, expressions, "", "");
        }
    }
}
