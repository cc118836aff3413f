//! Job.

mod indexes;
pub mod spec;
mod status;

use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell};
use insula_apis::selector::LabelSelector;
use insula_apis::time::{self, Timestamp};
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write, name};
use serde_json::{Value, json};

use super::{controlled, template};
use crate::common::{Build, Checks, builtin, table};
use crate::pod::conditions;
use crate::pod::prepare::{forget_node_affinity, restore};
use crate::row;

const UID_LABEL: &str = "batch.kubernetes.io/controller-uid";
/// The labels that a job gives its pods, and the metadata that each holds.
const GENERATED_LABELS: [(&str, &str); 4] = [
    ("controller-uid", "uid"),
    ("job-name", "name"),
    (UID_LABEL, "uid"),
    ("batch.kubernetes.io/job-name", "name"),
];
const IMMUTABLE: [&str; 6] = [
    "selector",
    "completionMode",
    "podFailurePolicy",
    "backoffLimitPerIndex",
    "managedBy",
    "successPolicy",
];
/// What a queue may still decide in the template of a suspended job that has not started.
const PLACEMENT: [&str; 5] = [
    "metadata.annotations",
    "metadata.labels",
    "spec.nodeSelector",
    "spec.schedulingGates",
    "spec.tolerations",
];

pub fn kind() -> Kind {
    let kind =
        controlled(builtin("batch/v1", "Job", "jobs", Job)).selectable(&["status.successful"]);
    kind.conduct(|conduct| conduct.orphans_by_default = true)
}

/// Upstream inherits the template's own labels as a default, so whoever creates the job owns them.
fn credit_inherited_labels(job: &mut Value) {
    let keys = job.at("spec.template.metadata.labels").entries().map(|(key, _)| format!("f:{key}"));
    let owned: Value = keys.chain([".".into()]).map(|step| (step, json!({}))).collect();
    if let [creator] = job.items_mut("metadata.managedFields")
        && creator["operation"] == "Update"
    {
        creator.set("fieldsV1.f:metadata.f:labels", owned);
    }
}

struct Job;

impl Rules for Job {
    fn default(&self, job: &mut Value) {
        let spec = job.slot("spec");
        if spec["parallelism"].is_null() {
            spec.set_default("completions", 1);
            spec.set("parallelism", 1);
        }
        let per_index = !spec["backoffLimitPerIndex"].is_null();
        spec.set_default("backoffLimit", if per_index { i32::MAX } else { 6 });
        spec.set_default("completionMode", "NonIndexed");
        spec.set_default("suspend", false);
        spec.set_default("manualSelector", false);
        let any_ending = spec["podFailurePolicy"].is_null();
        spec.set_default(
            "podReplacementPolicy",
            if any_ending { "TerminatingOrFailed" } else { "Failed" },
        );
        spec::default(spec);
        // A new job inherits them in `prepare`.
        if !job.at("metadata.resourceVersion").text().is_empty() {
            template::inherit_labels(job, "metadata.labels");
        }
    }

    fn prepare(&self, job: &mut Value, write: &Write) {
        template::prepare(job, template::PATH);
        let had_labels = job.at("spec.template.metadata.labels").count() > 0;
        if write.old.is_none() && had_labels && job.at("metadata.labels").count() == 0 {
            credit_inherited_labels(job);
        }
        if write.old.is_none() && !job.at("spec.manualSelector").flag() {
            for (label, source) in GENERATED_LABELS {
                let value = job["metadata"][source].text().into();
                job.slot("spec.template.metadata.labels")
                    .make_object()
                    .entry(label)
                    .or_insert(value);
            }
            let uid = job.at("metadata.uid").clone();
            job.slot("spec.selector.matchLabels").make_object().entry(UID_LABEL).or_insert(uid);
        }
        // Not a default, since a job without labels takes on the generated ones too. Where
        // they are all that it would get, a name unfit for a label is blamed in the template alone.
        if had_labels || name::label_value(table::name(job)).is_empty() {
            template::inherit_labels(job, "metadata.labels");
        }
    }

    fn validate(&self, job: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(job);
        let spec = root.at("spec");
        match (write.old, write.subresource) {
            (Some(old), "status") => return status::validate(job, old, errors),
            (Some(old), _) => validate_change(spec, old, errors),
            (None, _) => {}
        }
        if !spec.at("selector").is_set() {
            errors.required(spec.at("selector"), "");
        } else if !spec.at("manualSelector").flag() {
            validate_generated_selector(spec, &job["metadata"], errors);
        }
        spec::validate(spec, errors);
        template::match_selector(spec, errors);
        let (name, completions) = (root.at("metadata.name"), spec.at("completions").int());
        if spec::is_indexed(spec.value) && completions > 0 {
            let last = format!("{}-{}", name.text(), completions - 1);
            if !name::label(&last).is_empty() {
                errors.invalid(
                    name,
                    format_args!("will not able to create pod with invalid DNS label: {last}"),
                );
            }
        }
    }

    fn warnings(&self, job: &Value, write: &Write) -> Vec<String> {
        spec::warnings(job, "spec", write)
    }

    fn columns(&self) -> Vec<Column> {
        template::columns([
            table::text("Status", "Whether the job runs, waits or has ended."),
            table::text("Completions", "Pods that succeeded, out of those needed."),
            table::text("Duration", "How long the job has run."),
        ])
    }

    fn cell_fields(&self) -> &'static [&'static str] {
        &[
            "metadata.creationTimestamp",
            "metadata.deletionTimestamp",
            "metadata.name",
            "spec.completions",
            "spec.parallelism",
            "spec.selector",
            "spec.template.spec.containers.image",
            "spec.template.spec.containers.name",
            "status",
        ]
    }

    fn cells(&self, job: &Value, now: Timestamp) -> Vec<Value> {
        let first = |kinds: &[&'static str]| {
            kinds.iter().copied().find(|kind| conditions::status(job, kind) == "True")
        };
        let state = first(&["Complete", "Failed"])
            .or(job["metadata"].get("deletionTimestamp").map(|_| "Terminating"))
            .or_else(|| first(&["Suspended", "FailureTarget", "SuccessCriteriaMet"]))
            .unwrap_or("Running");
        let (spec, succeeded) = (&job["spec"], job.at("status.succeeded").int());
        let completions = match (spec["completions"].as_i64(), spec["parallelism"].int()) {
            (Some(needed), _) => format!("{succeeded}/{needed}"),
            (None, parallelism @ 2..) => format!("{succeeded}/1 of {parallelism}"),
            (None, _) => format!("{succeeded}/1"),
        };
        let [start, end] =
            ["status.startTime", "status.completionTime"].map(|it| time::parse(job.at(it).text()));
        let duration = start.map(|start| time::human(end.unwrap_or(now).duration_since(start)));
        let row = row![
            table::name(job),
            state,
            completions,
            duration.unwrap_or_default(),
            age_cell(job, now)
        ];
        template::cells(row, spec)
    }

    fn field_value(&self, job: &Value, _: &str) -> String {
        job.at("status.succeeded").int().to_string()
    }
}

fn validate_generated_selector(spec: Cursor, meta: &Value, errors: &mut FieldErrors) {
    let (labels, selector) = (spec.at("template.metadata.labels"), spec.at("selector"));
    for (key, source) in GENERATED_LABELS {
        let (label, expected) = (labels.key(key), meta[source].text());
        if !label.is_set() {
            errors.required(label, format_args!("must be '{expected}'"));
        } else if label.text() != expected {
            errors.invalid_as(label, labels.value.clone(), format_args!("must be '{expected}'"));
        }
    }
    let generated =
        |key: &str| GENERATED_LABELS.iter().find(|it| it.0 == key).map(|it| meta[it.1].text());
    if LabelSelector::from_object(selector.value).is_ok_and(|it| !it.matches(generated)) {
        errors.invalid(selector, "`selector` not auto-generated");
    }
}

fn validate_change(spec: Cursor, old: &Value, errors: &mut FieldErrors) {
    let (before, completions) = (&old["spec"], spec.at("completions"));
    if !spec::is_indexed(spec.value) {
        errors.immutable(completions, &before["completions"]);
    } else if completions.is_set()
        && ![&before["completions"], &spec.value["parallelism"]].contains(&completions.value)
    {
        errors.invalid(completions, "can only be modified in tandem with spec.parallelism");
    }
    IMMUTABLE.iter().for_each(|field| errors.immutable(spec.at(field), &before[field]));
    let pod = spec.at("template");
    if *pod.value != before["template"]
        && before["suspend"].flag()
        && old.at("status.startTime").is_null()
    {
        let (mut new, mut old) = (pod.value.clone(), before["template"].clone());
        restore(&mut new, &old, &PLACEMENT);
        forget_node_affinity(new.slot("spec"));
        forget_node_affinity(old.slot("spec"));
        errors.immutable(pod.holding(&new), &old);
    } else {
        errors.immutable(pod, &before["template"]);
    }
}
