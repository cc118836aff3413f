use std::collections::{BTreeSet, HashSet};

use insula_apis::quantity::Quantity;

use crate::common::prelude::*;
use crate::common::resources;

const LISTS: [&str; 5] = ["max", "min", "maxLimitRequestRatio", "default", "defaultRequest"];

/// A list and what messages call it.
type Bound = (&'static str, &'static str);
const MIN: Bound = ("min", "min");
const MAX: Bound = ("max", "max");
const DEFAULT: Bound = ("default", "default");
const REQUEST: Bound = ("defaultRequest", "default request");

/// Pairs in which the first may not exceed the second, and the list that is blamed if it does.
const ORDERS: [(Bound, Bound, Bound); 6] = [
    (MIN, MAX, MIN),
    (MIN, REQUEST, REQUEST),
    (REQUEST, MAX, REQUEST),
    (REQUEST, ("default", "default limit"), REQUEST),
    (MIN, DEFAULT, DEFAULT),
    (DEFAULT, MAX, DEFAULT),
];

pub fn kind() -> Kind {
    builtin("v1", "LimitRange", "limitranges", LimitRange)
        .short(&["limits"])
        .conduct(|conduct| conduct.creates_on_update = true)
}

struct LimitRange;

impl Rules for LimitRange {
    fn default(&self, range: &mut Value) {
        for limit in range.items_mut("spec.limits") {
            LISTS.iter().for_each(|list| resources::round_up(limit.at_mut(list)));
            if limit["type"] != "Container" {
                continue;
            }
            for (from, to) in [(MAX, DEFAULT), (DEFAULT, REQUEST), (MIN, REQUEST)] {
                let Value::Object(amounts) = limit[from.0].clone() else { continue };
                for (resource, amount) in amounts {
                    limit.slot(to.0).make_object().entry(resource).or_insert(amount);
                }
            }
        }
    }

    fn validate(&self, range: &Value, _: &Write, errors: &mut FieldErrors) {
        let mut seen = HashSet::new();
        for limit in Cursor::root(range).at("spec.limits").items() {
            errors.named(limit.at("type"), type_name);
            errors.unique(limit.at("type"), &mut seen);
            validate_limit(limit, errors);
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::plain_columns()
    }

    fn cells(&self, range: &Value, _: Timestamp) -> Vec<Value> {
        table::plain_cells(range)
    }
}

fn type_name(text: &str) -> name::Complaints {
    let mut found = name::qualified(text);
    let standard = matches!(text, "Pod" | "Container" | "PersistentVolumeClaim");
    if found.is_empty() && !text.contains('/') && !standard {
        found.push("must be a standard limit type or fully qualified".into());
    }
    found
}

fn validate_limit(limit: Cursor, errors: &mut FieldErrors) {
    let subject = limit.at("type").text();
    let (lists, refused) = LISTS.split_at(if subject == "Pod" { 3 } else { LISTS.len() });
    for list in refused.iter().filter_map(|list| limit.at(list).set()) {
        errors.forbidden(list, "may not be specified when `type` is 'Pod'");
    }
    let bounds_storage = limit.at("min.storage").is_set() || limit.at("max.storage").is_set();
    if subject == "PersistentVolumeClaim" && !bounds_storage {
        let detail =
            "either minimum or maximum storage value is required, but neither was provided";
        errors.required(limit.at("limits"), detail);
    }
    let rule = match subject {
        "Pod" | "Container" => resources::container_name,
        _ => resources::any_name,
    };
    let mut named = BTreeSet::new();
    for list in lists.iter().map(|list| limit.at(list)) {
        for (resource, amount) in list.entries() {
            errors.named_as(amount, resource, rule);
            named.insert(resource);
        }
    }
    named.into_iter().for_each(|resource| validate_amounts(limit, lists, resource, errors));
}

fn validate_amounts(limit: Cursor, lists: &[&str], resource: &str, errors: &mut FieldErrors) {
    let amount = |list: &str| {
        limit.value[list].get(resource).filter(|_| lists.contains(&list)).map(Quantity::of)
    };
    let mut blame =
        |list: &str, detail: String| errors.invalid(limit.at(list).key(resource), detail);
    for ((low_list, low_name), (high_list, high_name), (blamed, _)) in ORDERS {
        if let (Some(low), Some(high)) = (amount(low_list), amount(high_list))
            && low > high
        {
            blame(
                blamed,
                format!("{low_name} value {low} is greater than {high_name} value {high}"),
            );
        }
    }
    if let Some(ratio) = amount("maxLimitRequestRatio") {
        if ratio < Quantity::whole(1) {
            blame("maxLimitRequestRatio", format!("ratio {ratio} is less than 1"));
        }
        if let (Some(min), Some(max)) = (amount("min"), amount("max")) {
            let widest = max.nanos as f64 / min.nanos as f64;
            if ratio.nanos as f64 / 1e9 > widest {
                let detail = format!("ratio {ratio} is greater than max/min = {widest:.6}");
                blame("maxLimitRequestRatio", detail);
            }
        }
    }
    if let (Some(default), Some(request)) = (amount("default"), amount("defaultRequest"))
        && default != request
        && !resources::may_overcommit(resource)
    {
        let rule = format_args!("must equal to defaultRequest value {request} in {resource}");
        blame("defaultRequest", format!("default value {default} {rule}"));
    }
}
