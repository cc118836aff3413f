//! PodDisruptionBudget.

use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell, scalar_text};
use insula_apis::name::NameRule;
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write, meta};
use serde_json::Value;

use super::rollout;
use crate::common::{Build, Checks, builtin, table};
use crate::pod::validation::{non_negative, present};
use crate::row;

const BOUNDS: [&str; 2] = ["minAvailable", "maxUnavailable"];

pub fn kind() -> Kind {
    let kind = builtin("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", Budget);
    kind.short(&["pdb"]).with_status().with_generation().conduct(|conduct| {
        conduct.name_rule = NameRule::PathSegment;
        conduct.requires_version = true;
        conduct.takes_any_finalizer = true;
    })
}

struct Budget;

impl Rules for Budget {
    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(object);
        let (spec, status) = (root.at("spec"), root.at("status"));
        if write.subresource == "status" {
            errors.conditions(status.at("conditions"));
            let counts = ["disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"];
            return non_negative(status, &counts, errors);
        }
        if present(&spec, &BOUNDS).count() > 1 {
            errors.invalid(spec, "minAvailable and maxUnavailable cannot be both set");
        }
        present(&spec, &BOUNDS).for_each(|bound| rollout::validate_share(bound, errors));
        meta::validate_selector(spec.at("selector"), errors);
        errors.one_of_if_set(
            spec.at("unhealthyPodEvictionPolicy"),
            &["AlwaysAllow", "IfHealthyBudget"],
        );
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::text("Min Available", "How many pods must stay available."),
            table::text("Max Unavailable", "How many pods may be unavailable."),
            table::integer("Allowed Disruptions", "How many pods may be evicted now."),
        ])
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let [least, most] =
            BOUNDS.map(|bound| table::or(scalar_text(&object["spec"][bound]), "N/A"));
        let allowed = object.at("status.disruptionsAllowed").int();
        row![table::name(object), least, most, allowed, age_cell(object, now)]
    }
}
