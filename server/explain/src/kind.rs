//! The GraphReview kind.

use insula_apis::Kind;
use insula_native::Definition;
use insula_native::schema::{count, fields, list, text, texts};
use serde_json::{Value, json};

pub const PLURAL: &str = "graphreviews";

pub fn flag(description: &str) -> Value {
    json!({"type": "boolean", "description": description})
}

fn choice(description: &str, words: &[&str]) -> Value {
    json!({"type": "string", "description": description, "enum": words})
}

pub fn kind() -> Kind {
    let description = "Asks how objects hang together. It is not stored, and shows callers only \
        what they may get or list.";
    let spec = json!({
        "question": choice(
            "Owners (the default): what owns or binds the object, and what it owns or binds. IfDeleted: what its \
             deletion would take. Why: what holds up its deletion.",
            &["Owners", "IfDeleted", "Why"],
        ),
        "kind": text("The object's kind as kubectl takes it, such as cm or deployments.apps."),
        "name": text("The object's name. Without an object, Owners and Why show all of that."),
        "namespace": text("The object's namespace, or the only one to show."),
        "propagationPolicy": choice(
            "For IfDeleted. The default is Background.",
            &["Background", "Foreground", "Orphan"],
        ),
    });
    let edge = json!({
        "from": count("The position of the owner, container or binding among the nodes."),
        "to": count("The position of the dependent, content, subject or sink."),
        "type": text("Owns, Contains, or from a SinkBinding Binds and SendsTo. More may be added."),
        "blocks": flag("The reference has blockOwnerDeletion."),
    });
    Definition::new("GraphReview", PLURAL, description)
        .cluster_scoped()
        .spec(fields("The question.", spec))
        .status(json!({
            "nodes": list("The objects, starting with the one that was asked about.", node()),
            "edges": list("How they hang together.", fields("One relation.", edge)),
            "truncated": flag("There is more than one answer can hold."),
            "summary": texts("What the answer comes to, in sentences."),
        }))
        .review()
}

fn node() -> Value {
    let hold = json!({
        "finalizer": text("Its name, if it is a finalizer."),
        "terminator": text("Its name, if it is a workspace's terminator."),
        "manager": text("The field manager that set it, if that is recorded."),
    });
    let node = json!({
        "hidden": flag("It stands for objects that the caller may not read, and has no other field."),
        "workspace": text("Its workspace's path from this one, if it is below."),
        "apiVersion": text("The version in which it is stored."),
        "kind": text("Its kind."),
        "namespace": text("Its namespace."),
        "name": text("Its name."),
        "uid": text("Its UID."),
        "problem": text("For an owner, subject or sink that is named but not found: Absent, UnknownKind or \
            InvalidNamespace."),
        "ready": text("The status of its Ready condition."),
        "reason": text("The reason of its Ready condition, unless that is True."),
        "message": text("The start of that condition's message, likewise."),
        "deletionTimestamp": text("Set if it is being deleted."),
        "gracePeriodSeconds": count("It stays for this long, until its deletionTimestamp."),
        "heldBy": list(
            "Its finalizers, apart from those that the server removes itself.",
            fields("One finalizer.", hold),
        ),
        "fate": text("For IfDeleted: Deleted, Orphaned, or Kept by another owner."),
        "remarks": texts("All that is notable about it, in words."),
    });
    fields("One object.", node)
}
