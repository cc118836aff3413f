//! What the kinds with a pod template and a selector have in common.

use insula_apis::json::Json;
use insula_apis::kind::Column;
use insula_apis::selector::LabelSelector;
use insula_apis::{Cursor, FieldErrors, Write, meta};
use serde_json::Value;

use crate::common::table;
use crate::pod::{defaults, prepare, validation, warnings};

pub const PATH: &str = "spec.template";
/// What the rows of Deployments, ReplicaSets, ReplicationControllers and StatefulSets show.
pub const REPLICATED_CELL_FIELDS: &[&str] = &[
    "metadata.creationTimestamp",
    "metadata.name",
    "spec.replicas",
    "spec.selector",
    "spec.template.spec.containers.image",
    "spec.template.spec.containers.name",
    "status.availableReplicas",
    "status.readyReplicas",
    "status.replicas",
    "status.updatedReplicas",
];

pub fn default(object: &mut Value, path: &str) {
    object.at_mut(path).into_iter().for_each(defaults::template);
}

pub fn prepare(object: &mut Value, path: &str) {
    let spec = object.at_mut(path).and_then(|template| template.get_mut("spec"));
    spec.into_iter().for_each(prepare::drop_disabled);
}

/// Checks the selector that a `spec` must have, and returns whether it can be evaluated.
pub fn validate_selector(spec: Cursor, described: &str, errors: &mut FieldErrors) -> bool {
    let selector = spec.at("selector");
    if !selector.is_set() {
        errors.required(selector, "");
    }
    refuse_empty_selector(selector, described, errors);
    let is_usable = match_selector(spec, errors);
    if !is_usable {
        errors.invalid(selector, "invalid label selector");
    }
    is_usable
}

pub fn refuse_empty_selector(selector: Cursor, described: &str, errors: &mut FieldErrors) {
    if selector.is_set() && selector.count() == 0 {
        errors.invalid(selector, format_args!("empty selector is invalid for {described}"));
    }
}

/// Checks that the selector is well formed and selects the template. Returns whether it could tell.
pub fn match_selector(spec: Cursor, errors: &mut FieldErrors) -> bool {
    let (selector, labels) = (spec.at("selector"), spec.at("template.metadata.labels"));
    meta::validate_selector(selector, errors);
    let Ok(parsed) = LabelSelector::from_object(selector.value) else { return false };
    if !selector.is_set() || !parsed.matches(|key| labels.value[key].as_str()) {
        refuse_labels(labels, errors);
    }
    true
}

pub fn refuse_labels(labels: Cursor, errors: &mut FieldErrors) {
    errors.invalid(labels, "`selector` does not match template `labels`");
}

/// Checks a template whose pods run until they are replaced.
pub fn validate_lasting(template: Cursor, kind: &str, errors: &mut FieldErrors) {
    validation::template(template, errors);
    require_lasting(template, kind, errors);
}

pub fn require_lasting(template: Cursor, kind: &str, errors: &mut FieldErrors) {
    errors.one_of(template.at("spec.restartPolicy"), &["Always"]);
    if let Some(deadline) = template.at("spec.activeDeadlineSeconds").set() {
        errors
            .forbidden(deadline, format_args!("activeDeadlineSeconds in {kind} is not Supported"));
    }
}

/// Whether a write is a create or advances the generation. Others do not repeat warnings.
pub fn is_news(object: &Value, write: &Write) -> bool {
    write.old.is_none_or(|old| old.at("metadata.generation") != object.at("metadata.generation"))
}

pub fn warnings(object: &Value, path: &str, write: &Write) -> Vec<String> {
    if is_news(object, write) {
        warnings::template(Cursor::root(object).at(path))
    } else {
        Vec::new()
    }
}

/// As [`warnings`], for a kind whose pods are named after it.
pub fn warnings_with_name(object: &Value, path: &str, write: &Write) -> Vec<String> {
    let named = write.old.is_none().then(|| warnings::hostname(object, "Pod names and hostnames"));
    named.into_iter().flatten().chain(warnings(object, path, write)).collect()
}

pub fn container_columns() -> [Column; 2] {
    [
        table::text("Containers", "The names of the template's containers."),
        table::text("Images", "The images of the template's containers."),
    ]
}

pub fn container_cells(template: &Value) -> [Value; 2] {
    let containers = template.at("spec.containers").items();
    ["name", "image"].map(|field| table::join(containers.iter().map(|it| it[field].text())).into())
}

/// Name, `middle` and Age, and for `-o wide` the containers, their images and the selector.
pub fn columns(middle: impl IntoIterator<Item = Column>) -> Vec<Column> {
    let selector = table::text("Selector", "The labels of the pods that it manages.");
    let wide = container_columns().into_iter().chain([selector]).map(Column::wide);
    table::between(middle).into_iter().chain(wide).collect()
}

/// Completes a row with the wide cells of [`columns`].
pub fn cells(mut row: Vec<Value>, spec: &Value) -> Vec<Value> {
    row.extend(container_cells(&spec["template"]));
    row.push(table::selector(&spec["selector"]).into());
    row
}

/// Defaults the map at `path` to the template's labels.
pub fn inherit_labels(object: &mut Value, path: &str) {
    if object.at(path).count() == 0 {
        object.set(path, object.at("spec.template.metadata.labels").clone());
    }
}
