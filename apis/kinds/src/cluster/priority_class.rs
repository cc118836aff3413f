use crate::common::prelude::*;

/// The only classes whose names may start with `system-`, and their values. They cannot be deleted.
pub const SYSTEM_CLASSES: [(&str, i64); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];
const HIGHEST_FOR_USERS: i64 = 1_000_000_000;

pub(super) fn kind() -> Kind {
    builtin("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", PriorityClass)
        .short(&["pc"])
        .cluster_scoped()
        .with_generation()
}

struct PriorityClass;

impl Rules for PriorityClass {
    fn default(&self, class: &mut Value) {
        class.set_default("preemptionPolicy", "PreemptLowerPriority");
    }

    fn validate(&self, class: &Value, write: &Write, errors: &mut FieldErrors) {
        if let Some(old) = write.old {
            errors.unchanged("value", class, old, "may not be changed in an update.");
            return errors.all_immutable(class, write, &["preemptionPolicy"]);
        }
        if table::name(class).starts_with("system-") {
            let rule =
                "priority class names with 'system-' prefix are reserved for system use only";
            if let Some(fault) = unlike_system_class(class) {
                errors.forbidden("metadata.name", format_args!("{rule}. error: {fault}"));
            }
        } else if class["value"].int() > HIGHEST_FOR_USERS {
            let rule = "maximum allowed value of a user defined priority is";
            errors.forbidden("value", format_args!("{rule} {HIGHEST_FOR_USERS}"));
        }
        let policies = ["PreemptLowerPriority", "Never"];
        errors.required_one_of(Cursor::root(class).at("preemptionPolicy"), &policies);
    }

    fn columns(&self) -> Vec<Column> {
        let mut columns = table::between([
            table::integer("Value", "The priority of pods in this class."),
            table::boolean("Global-Default", "Whether pods without a class get this one."),
        ]);
        columns.push(table::text("PreemptionPolicy", "Whether its pods may displace others."));
        columns
    }

    fn cells(&self, class: &Value, now: Timestamp) -> Vec<Value> {
        row![
            table::name(class),
            class["value"].int(),
            class["globalDefault"].flag(),
            age_cell(class, now),
            class["preemptionPolicy"].text(),
        ]
    }
}

fn unlike_system_class(class: &Value) -> Option<String> {
    let name = table::name(class);
    match SYSTEM_CLASSES.into_iter().find(|(known, _)| *known == name) {
        None => Some(format!("{name} is not a known system priority class")),
        Some((_, value)) if class["value"] != value => {
            Some(format!("value of {name} PriorityClass must be {value}"))
        }
        Some(_) => class["globalDefault"]
            .flag()
            .then(|| format!("globalDefault of {name} PriorityClass must be false")),
    }
}
