//! The parameters of paths and operations.

use serde_json::{Value, json};

use super::Dialect;

/// A query parameter's name, type, description, and the verbs that take it.
const QUERY: [(&str, &str, &str, &[&str]); 17] = [
    ("allowWatchBookmarks", "boolean", "Lets a watch send BOOKMARK events.", LIST),
    ("continue", "string", "The token from the previous page of a list.", COLLECTION),
    ("dryRun", "string", "With All, the request is checked but changes nothing.", CHANGE),
    ("fieldManager", "string", "Who comes to own the fields that are written.", WRITE),
    ("fieldSelector", "string", "Keeps the objects whose fields match.", COLLECTION),
    (
        "fieldValidation",
        "string",
        "For unknown or duplicate fields: Ignore, Warn or Strict.",
        WRITE,
    ),
    ("force", "boolean", "Lets an apply take fields from other managers.", &["patch"]),
    ("gracePeriodSeconds", "integer", "How long the object has to shut down.", DELETE),
    ("labelSelector", "string", "Keeps the objects whose labels match.", COLLECTION),
    ("limit", "integer", "The most objects that one page holds.", COLLECTION),
    ("orphanDependents", "boolean", "Deprecated: use propagationPolicy.", DELETE),
    ("propagationPolicy", "string", "For dependents: Orphan, Background or Foreground.", DELETE),
    ("resourceVersion", "string", "The version to read at, or to watch from.", COLLECTION),
    ("resourceVersionMatch", "string", "Either Exact or NotOlderThan.", COLLECTION),
    ("sendInitialEvents", "boolean", "Starts a watch with the existing objects.", COLLECTION),
    ("timeoutSeconds", "integer", "How long the request may last.", COLLECTION),
    ("watch", "boolean", "Streams changes in place of a list.", LIST),
];
const LIST: &[&str] = &["list"];
const COLLECTION: &[&str] = &["list", "deletecollection"];
const DELETE: &[&str] = &["delete", "deletecollection"];
const WRITE: &[&str] = &["create", "update", "patch"];
const CHANGE: &[&str] = &["create", "update", "patch", "delete", "deletecollection"];

pub(super) fn of_verb(verb: &str, dialect: Dialect) -> Vec<Value> {
    let taken = QUERY.iter().filter(|(.., verbs)| verbs.contains(&verb));
    taken.map(|(name, kind, about, _)| parameter(name, "query", kind, about, dialect)).collect()
}

pub(super) fn of_path(path: &str, dialect: Dialect) -> Vec<Value> {
    [("name", "The object's name."), ("namespace", "The namespace.")]
        .into_iter()
        .filter(|(name, _)| path.contains(&format!("{{{name}}}")))
        .map(|(name, about)| parameter(name, "path", "string", about, dialect))
        .chain([parameter(
            "pretty",
            "query",
            "string",
            "With true, the reply is indented.",
            dialect,
        )])
        .collect()
}

fn parameter(name: &str, place: &str, kind: &str, about: &str, dialect: Dialect) -> Value {
    let mut parameter = json!({"name": name, "in": place, "description": about});
    if place == "path" {
        parameter["required"] = true.into();
    }
    let typed = if dialect == Dialect::V2 { &mut parameter } else { &mut parameter["schema"] };
    typed["type"] = kind.into();
    typed["uniqueItems"] = true.into();
    parameter
}
