//! Requests, limits and claims, of containers and of the pod as a whole.

use std::collections::BTreeSet;
use std::fmt;

use foldhash::HashSet;
use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use insula_apis::{Cursor, FieldErrors, Problem, name};
use serde_json::{Value, json};

use super::forbid;
use crate::common::{Checks, resources};
use crate::pod::resources::{COMPUTE, aggregate, is_pod_level};
use crate::pod::{is_windows, name_of};

/// The names in `spec.resourceClaims`. They print as the advice for a name that is not among them.
pub struct Claims<'v>(BTreeSet<&'v str>);

impl<'v> Claims<'v> {
    pub fn of(spec: &'v Value) -> Self {
        let names = spec["resourceClaims"].items().iter().map(name_of);
        Self(names.filter(|name| !name.is_empty()).collect())
    }
}

impl fmt::Display for Claims<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("must be one of the names in pod.spec.resourceClaims")?;
        if self.0.is_empty() {
            return f.write_str(" which is empty");
        }
        // Bounded, since every bad reference repeats it.
        let mut shown = self.0.iter().take(32).enumerate();
        shown.try_for_each(|(i, name)| write!(f, "{} {name:.63}", if i == 0 { ':' } else { ',' }))
    }
}

pub fn of_container(stated: Cursor, claims: &Claims, errors: &mut FieldErrors) {
    validate(stated, claims, errors, |resource, at, errors| {
        resources::validate_name(resource, at, resources::container_name, errors);
    });
}

pub fn of_pod(spec: Cursor, claims: &Claims, errors: &mut FieldErrors) {
    if let Some(overhead) = spec.at("overhead").set() {
        of_container(overhead.holding(&json!({"limits": overhead.value})), claims, errors);
    }
    let Some(stated) = spec.at("resources").set() else { return };
    if is_windows(spec.value) {
        return errors.forbidden(stated, "may not be set for a windows pod");
    }
    forbid(stated, &["claims"], "claims may not be set for Resources at pod-level", errors);
    validate(stated, claims, errors, |resource, at, errors| {
        if !resources::any_name(resource).is_empty() {
            resources::validate_name(resource, at, resources::any_name, errors);
        } else if !is_pod_level(resource) {
            errors.one_of(at.holding(&resource.into()), &["cpu", "hugepages-", "memory"]);
        }
    });
    for side in ["requests", "limits"] {
        let of_pod = stated.at(side);
        for (resource, needed) in aggregate(spec.value, side) {
            let at = of_pod.key(resource);
            let is_reserved = side == "requests" || resources::is_huge_pages(resource);
            if is_reserved && at.is_set() && needed > Quantity::of(at.value) {
                let rule = "must be greater than or equal to aggregate container";
                errors.invalid(at, format_args!("{rule} {side} of {needed}"));
            }
        }
    }
    for (index, container) in spec.value["containers"].items().iter().enumerate() {
        for (resource, limit) in container.at("resources.limits").entries() {
            let most = stated.value["limits"].get(resource).map(Quantity::of);
            if let Some(most) = most.filter(|most| Quantity::of(limit) > *most) {
                let field = format_args!("{stated}.containers[{index}][{resource}].limits");
                let detail = format_args!("must be less than or equal to pod limits of {most}");
                errors.invalid_as(field, limit.text(), detail);
            }
        }
    }
}

fn validate(
    stated: Cursor,
    claims: &Claims,
    errors: &mut FieldErrors,
    check_name: impl Fn(&str, Cursor, &mut FieldErrors),
) {
    let (limits, requests) = (stated.at("limits"), stated.at("requests"));
    let (mut has_compute, mut has_huge_pages) = (false, false);
    for (resource, at) in limits.entries().chain(requests.entries()) {
        check_name(resource, at, errors);
        resources::validate_amount(resource, at, errors);
        has_compute |= COMPUTE.contains(&resource);
        if let Some(size) = resource.strip_prefix("hugepages-") {
            has_huge_pages = true;
            let size =
                size.parse::<Quantity>().ok().filter(|size| size.nanos > 0 && size.is_whole());
            if size.is_none_or(|size| Quantity::of(at.value).ceiling() % size.ceiling() != 0) {
                let amount = at.text();
                errors.invalid(
                    at,
                    format_args!("{amount} is not positive integer multiple of {resource}"),
                );
            }
        }
    }
    for (resource, request) in requests.value.entries() {
        let (requested, overcommits) = (Quantity::of(request), resources::may_overcommit(resource));
        let (relation, limit) = match limits.value.get(resource).map(Quantity::of) {
            Some(limit) if !overcommits && requested != limit => ("equal to", limit),
            Some(limit) if requested > limit => ("less than or equal to", limit),
            None if !overcommits => {
                errors.required(limits, "Limit must be set for non overcommitable resources");
                continue;
            }
            _ => continue,
        };
        let detail = format_args!("must be {relation} {resource} limit of {limit}");
        errors.invalid(requests.holding(request), detail);
    }
    if has_huge_pages && !has_compute {
        errors.forbidden(stated, "HugePages require cpu or memory");
    }
    claim_references(stated.at("claims"), claims, errors);
}

/// A claim is used whole, or by requests that differ.
fn claim_references(references: Cursor, claims: &Claims, errors: &mut FieldErrors) {
    let (mut names, mut uses) = (HashSet::default(), HashSet::default());
    for reference in references.items() {
        let (name, request) = (reference.at("name").text(), reference.at("request"));
        if name.is_empty() {
            errors.required(reference, "");
            continue;
        }
        let repeated = uses.contains(&(name, "")) || {
            errors.named_if_any(request, name::label);
            let is_new_name = names.insert(name);
            !uses.insert((name, request.text())) || !is_new_name && !request.is_set()
        };
        if repeated {
            let shown = format!("{name}/{}", request.text());
            errors.add_with(Problem::Duplicate, reference, shown.trim_end_matches('/'), "");
        }
        if !claims.0.contains(name) {
            errors.add_with(Problem::NotFound, reference, name, claims);
        }
    }
}
