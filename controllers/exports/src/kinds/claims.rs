//! Permission claims, as exports and bindings state them.

use std::collections::HashSet;

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem, meta, name};
use insula_native::schema::{
    fields, flag, label_selector, list, one_of, requiring, text, texts, with,
};
use serde_json::{Value, json};

use crate::claim::claimed_by;

/// Of an export's resources, and of the claims of an export or a binding.
const MOST_ITEMS: usize = 1000;

pub fn bounded_list(description: &str, items: Value) -> Value {
    with(list(description, items), "maxItems", MOST_ITEMS)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Made,
    Answered,
    Applied,
}

pub fn schema(description: &str, stage: Stage, is_older: bool) -> Value {
    let mut required = vec!["resource"];
    let mut claim = json!({
        "group": text("The API group, which is empty for the core group."),
        "resource": text("The plural name, such as configmaps."),
        "identityHash": text("The identity of the export that defines it, unless it is built in."),
    });
    if stage == Stage::Answered {
        claim["state"] = one_of(&["Accepted", "Rejected"], "Whether the provider may.");
        required.push("state");
    }
    if is_older {
        let place =
            json!({"name": text("By default, any."), "namespace": text("By default, any.")});
        claim["all"] = flag("Takes in every object.");
        claim["resourceSelector"] =
            list("Takes in only these.", fields("Where objects are.", place));
    } else {
        let mut selector = label_selector("Which objects. A binding's cannot change.");
        selector["properties"]["matchAll"] = flag("Takes in every object.");
        claim[if stage == Stage::Made { "defaultSelector" } else { "selector" }] = selector;
        claim["verbs"] = texts("What may be done with them; * is anything.");
        claim["verbs"]["minItems"] = 1.into();
        required.push("verbs");
    }
    bounded_list(description, requiring(&required, fields("A claim on one resource.", claim)))
}

/// Takes an export or a binding in its stored version.
pub fn validate(object: &Value, old: Option<&Value>, errors: &mut FieldErrors) {
    const PATH: &str = "spec.permissionClaims";
    let (claims, mut seen) = (Cursor::named(PATH, object.at(PATH)), HashSet::new());
    for claim in claims.items() {
        let (group, plural) = (claim.field("group"), claim.field("resource"));
        errors.invalid_each(plural, name::rfc1035_label(plural.text()));
        if !group.text().is_empty() {
            errors.invalid_each(group, name::subdomain(group.text()));
        }
        let resource = claimed_by(claim.value);
        let mut earlier = old.into_iter().flat_map(|old| old.at(PATH).items());
        let selector = claim.field("selector");
        match earlier.find(|it| it["resource"] == *plural.value && claimed_by(it) == resource) {
            Some(earlier)
                if earlier["selector"].is_object() && earlier["selector"] != *selector.value =>
            {
                errors.add_with(
                    Problem::Invalid,
                    selector,
                    "object",
                    "Permission claim selector is immutable",
                );
            }
            _ if claim.value["state"] == "Accepted" && !selector.is_set() => {
                errors.required(selector, "set matchAll, matchLabels or matchExpressions");
            }
            _ => {}
        }
        for selector in
            [selector, claim.field("defaultSelector")].into_iter().filter_map(Cursor::set)
        {
            validate_selector(selector, errors);
        }
        if !seen.insert(resource) {
            errors.duplicate(plural);
        }
    }
}

fn validate_selector(selector: Cursor, errors: &mut FieldErrors) {
    meta::validate_selector(selector, errors);
    let tests = selector.field("matchLabels").count() + selector.field("matchExpressions").count();
    if selector.field("matchAll").flag() != (tests == 0) {
        let why = "either \"matchAll\", or \"matchLabels\" and \"matchExpressions\", must be set";
        errors.add_with(Problem::Invalid, selector, "object", why);
    }
}

pub fn validate_older(object: &Value, errors: &mut FieldErrors) {
    let claims = Cursor::named("spec.permissionClaims", object.at("spec.permissionClaims"));
    for claim in claims.items() {
        if claim.field("all").flag() != (claim.field("resourceSelector").count() == 0) {
            let why = "either \"all\" or \"resourceSelector\" must be set";
            errors.add_with(Problem::Invalid, claim, "object", why);
        }
    }
}
