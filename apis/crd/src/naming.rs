//! Which names a definition gets, among the others of its workspace.

use std::collections::HashSet;

use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use serde_json::Value;

use crate::definition::Approval;

/// Holds a deleted definition until its objects are gone.
pub const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

type Claim = fn(&str, &str) -> String;

/// Each field of `names` that must be unique in a group, with the reason given when it is not.
const CLAIMED: [(&str, Claim, &str); 5] = [
    ("plural", resource_claim, "PluralConflict"),
    ("singular", resource_claim, "SingularConflict"),
    ("shortNames", resource_claim, "ShortNamesConflict"),
    ("kind", kind_claim, "KindConflict"),
    ("listKind", kind_claim, "ListKindConflict"),
];

/// The claim on a plural, singular or short name.
fn resource_claim(group: &str, name: &str) -> String {
    format!("resource/{group}/{name}")
}

/// The claim on a kind or a list's kind.
pub fn kind_claim(group: &str, kind: &str) -> String {
    format!("kind/{group}/{kind}")
}

/// The names in a field that holds one or a list.
fn names_in(field: &Value) -> impl Iterator<Item = &str> {
    field.texts().chain(field.as_str()).filter(|name| !name.is_empty())
}

/// What the accepted names of a definition keep from others, each once.
pub fn claims(crd: &Value) -> Vec<String> {
    claims_of(crd.at("spec.group").text(), crd.at("status.acceptedNames"))
}

/// What these `names` keep from others in a group: sorted, and each once.
pub fn claims_of(group: &str, names: &Value) -> Vec<String> {
    let mut claims: Vec<_> = (CLAIMED.iter())
        .flat_map(|(field, claim, _)| names_in(&names[field]).map(move |name| claim(group, name)))
        .collect();
    claims.sort();
    claims.dedup();
    claims
}

/// Accepts each requested name whose claim is not `taken` by another definition, and sets the
/// conditions to match. A settled definition is left as it is.
pub fn settle(crd: &mut Value, taken: impl Fn(&str) -> bool, now: Timestamp) {
    let (group, requested) = (crd.at("spec.group").text(), crd.at("spec.names"));
    let mut accepted = crd.at("status.acceptedNames").clone();
    let mut conflict = None;
    for (field, claim, reason) in CLAIMED {
        let held: HashSet<_> = names_in(&accepted[field]).collect();
        let refusals: Vec<_> = names_in(&requested[field])
            .filter(|name| !held.contains(name) && taken(&claim(group, name)))
            .map(|name| format!("{name:?} is already in use"))
            .collect();
        match refusals.as_slice() {
            [] => accepted.set(field, requested[field].clone()),
            all => conflict = Some((reason, insula_apis::aggregate(all))),
        }
    }
    accepted.set("categories", requested["categories"].clone());
    crd.set("status.acceptedNames", accepted);

    let (reason, message) =
        conflict.clone().unwrap_or(("NoConflicts", "no conflicts found".into()));
    let holds = conflict.is_none();
    Condition { kind: "NamesAccepted", holds, reason, message: &message }.set_on(crd, now);
    // A kind that is being served stays so, under the names it had.
    if !is_established(crd) {
        let (reason, message) = match conflict {
            None => ("InitialNamesAccepted", "the initial names have been accepted"),
            Some(_) => ("NotAccepted", "not all names are accepted"),
        };
        Condition { kind: "Established", holds, reason, message }.set_on(crd, now);
    }
    if let Some((approval, message)) = Approval::of(crd) {
        let (kind, holds) =
            ("KubernetesAPIApprovalPolicyConformant", approval == Approval::Approved);
        Condition { kind, holds, reason: approval.reason(), message: &message }.set_on(crd, now);
    }
}

pub fn is_established(crd: &Value) -> bool {
    let mut conditions = crd.at("status.conditions").items().iter();
    conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}

/// Sets the condition that the first DELETE of a definition replies with.
pub fn mark_terminating(crd: &mut Value, now: Timestamp) {
    let message =
        "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon";
    Condition { kind: "Terminating", holds: true, reason: "InstanceDeletionPending", message }
        .set_on(crd, now);
}

/// Sets the condition of a deleted definition whose objects are held up.
pub fn mark_emptying(crd: &mut Value, now: Timestamp) {
    let (reason, message) =
        ("InstanceDeletionInProgress", "CustomResource deletion is in progress");
    Condition { kind: "Terminating", holds: true, reason, message }.set_on(crd, now);
}

#[cfg(test)]
mod tests {
    use insula_apis::time::SignedDuration;
    use serde_json::json;

    use super::*;
    use crate::crd_kind;
    use crate::testing::{NOW, definition, write};

    fn created() -> Value {
        write(&crd_kind(), definition(json!({"type": "string"})), None, "").unwrap()
    }

    fn reasons(crd: &Value) -> Vec<&str> {
        crd.at("status.conditions").items().iter().map(|it| it["reason"].text()).collect()
    }

    #[test]
    fn a_conflict_holds_a_definition_back_until_the_name_is_free() {
        let (mut crd, kind) = (created(), kind_claim("example.com", "Widget"));
        settle(&mut crd, |claim| claim == kind, NOW);
        assert_eq!(reasons(&crd), ["KindConflict", "NotAccepted"]);
        assert!(!is_established(&crd) && !claims(&crd).contains(&kind));
        assert!(claims(&crd).contains(&resource_claim("example.com", "widgets")));

        settle(&mut crd, |_| false, NOW);
        assert_eq!(reasons(&crd), ["NoConflicts", "InitialNamesAccepted"]);
        assert!(is_established(&crd) && claims(&crd).contains(&kind));

        let settled = crd.clone();
        settle(&mut crd, |_| false, NOW + SignedDuration::from_hours(1));
        assert_eq!(crd, settled);
    }

    #[test]
    fn a_later_conflict_leaves_a_kind_served_under_its_old_names() {
        let mut crd = created();
        settle(&mut crd, |_| false, NOW);
        let held = claims(&crd);
        crd.set("spec.names.shortNames", json!(["w", "wi"]));
        settle(&mut crd, |claim| claim == resource_claim("example.com", "w"), NOW);
        mark_terminating(&mut crd, NOW);
        let expected = ["ShortNamesConflict", "InitialNamesAccepted", "InstanceDeletionPending"];
        assert_eq!(reasons(&crd), expected);
        assert_eq!(claims(&crd), held);
    }
}
