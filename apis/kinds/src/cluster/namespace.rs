use insula_apis::meta::{FOREGROUND_FINALIZER, ORPHAN_FINALIZER};

use crate::common::prelude::*;

const FINALIZER: &str = "kubernetes";

pub fn kind() -> Kind {
    builtin("v1", "Namespace", "namespaces", Namespace)
        .short(&["ns"])
        .cluster_scoped()
        .with_status()
        .subresource("finalize", &["update"])
        .selectable(&["status.phase"])
        .conduct(|conduct| {
            conduct.name_rule = NameRule::Label;
            conduct.returns_deleted = true;
            conduct.refuses_delete_collection = true;
        })
}

struct Namespace;

impl Rules for Namespace {
    fn default(&self, namespace: &mut Value) {
        label_with_name(namespace);
        namespace.set_default("status.phase", "Active");
    }

    fn prepare(&self, namespace: &mut Value, write: &Write) {
        match (write.old, write.subresource) {
            (None, _) => {
                namespace.set("status.phase", "Active");
                let finalizers = namespace.slot("spec.finalizers").make_list();
                if !finalizers.iter().any(|finalizer| finalizer == FINALIZER) {
                    finalizers.push(FINALIZER.into());
                }
            }
            (_, "finalize") => keep(namespace, "status", write),
            _ => keep(namespace, "spec", write),
        }
        // A generated name was not known when the defaults ran.
        if name::is_label(table::name(namespace)) {
            label_with_name(namespace);
        }
    }

    fn validate(&self, namespace: &Value, write: &Write, errors: &mut FieldErrors) {
        let finalizers = Cursor::named("spec.finalizers", namespace.at("spec.finalizers"));
        for finalizer in finalizers.items() {
            let blamed = if write.old.is_some() { finalizer } else { finalizers };
            errors.named_as(blamed, finalizer.text(), finalizer_name);
        }
        if write.subresource == "status" {
            let (expected, state) = match namespace.at("metadata.deletionTimestamp") {
                Value::Null => ("Active", "empty"),
                _ => ("Terminating", "not empty"),
            };
            let phase = Cursor::named("status.Phase", namespace.at("status.phase"));
            if phase.text() != expected {
                let detail =
                    format_args!("may only be '{expected}' if `deletionTimestamp` is {state}");
                errors.invalid(phase, detail);
            }
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::text("Status", "Whether the namespace is active or terminating.")])
    }

    fn cells(&self, namespace: &Value, now: Timestamp) -> Vec<Value> {
        row![table::name(namespace), namespace.at("status.phase").text(), age_cell(namespace, now)]
    }
}

fn label_with_name(namespace: &mut Value) {
    let name = table::name(namespace).to_owned();
    if !name.is_empty() {
        let labels = namespace.slot("metadata.labels").make_object();
        labels.insert("kubernetes.io/metadata.name".into(), name.into());
    }
}

fn finalizer_name(text: &str) -> name::Complaints {
    let mut found = name::qualified(text);
    if !text.contains('/') && ![FINALIZER, ORPHAN_FINALIZER, FOREGROUND_FINALIZER].contains(&text) {
        found.push("name is neither a standard finalizer name nor is it fully qualified".into());
    }
    found
}
