//! The WorkspaceType kind.

use insula_apis::cluster::CLUSTER_ANNOTATION;
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write, meta};
use insula_native::Definition;
use insula_native::schema::{fields, flag, list, map, one_of, requiring, text, texts, with};
use serde_json::{Value, json};

use crate::tenancy::Duty;

const RESERVED_NAMES: [&str; 2] = ["system", "any"];
const URLS: &str = "status.virtualWorkspaces";
/// Each create of a workspace goes through these lists.
const MOST_ENTRIES: usize = 64;

fn bounded(description: &str, items: Value) -> Value {
    with(list(description, items), "maxItems", MOST_ENTRIES)
}

fn path(description: &str) -> Value {
    let mut path = text(description);
    path["pattern"] = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?(:[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$".into();
    path
}

fn reference(description: &str) -> Value {
    let mut name = text("The type's name.");
    name["pattern"] = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$".into();
    let properties = json!({"name": name, "path": path("The workspace that holds the type.")});
    requiring(&["name"], fields(description, properties))
}

fn limit(description: &str) -> Value {
    let properties = json!({
        "none": flag("Allows none at all."),
        "types": bounded("It must be, or extend, one of these.", reference("An allowed type.")),
    });
    fields(description, properties)
}

fn permissions(noun: &str) -> Value {
    let rule = json!({
        "verbs": texts("What it may do."),
        "apiGroups": texts("The groups of the resources."),
        "resources": texts("What it may do that to."),
        "resourceNames": texts("If given, only the objects of these names."),
        "nonResourceURLs": texts("Paths, in place of resources."),
    });
    let description = format!(
        "What the {noun} may do in a workspace. Without any, it acts as the workspace's creator."
    );
    list(&description, requiring(&["verbs"], fields("A rule, as in a ClusterRole.", rule)))
}

fn spec() -> Value {
    let mut default_child = reference("The type of a child that names none. It is not inherited.");
    default_child["default"] = json!({"name": "universal", "path": "root"});
    let binding = json!({
        "export": text("The APIExport's name."),
        "path": path("The workspace that holds it. By default, that of this type."),
    });
    let lifecycle = one_of(
        &["InitializeOnly", "Maintain"],
        "With Maintain, workspaces also get back missing bindings later.",
    );
    let properties = json!({
        "initializer": flag("A new workspace is not Ready until this type's controller says so."),
        "terminator": flag("A deleted workspace stays whole until this type's controller is done."),
        "extend": fields(
            "The types whose limits, bindings, initializers and terminators also apply.",
            json!({"with": bounded("The types to extend.", reference("A base."))}),
        ),
        "additionalWorkspaceLabels": map(
            "Labels that a new Workspace gets, unless it has them.",
            json!({"type": "string"}),
        ),
        "defaultChildWorkspaceType": default_child,
        "limitAllowedChildren": limit("What a workspace of this type may contain."),
        "limitAllowedParents": limit("Where a workspace of this type may be."),
        "defaultAPIBindings": bounded(
            "The APIs that a new workspace has before it is Ready.",
            requiring(&["export"], fields("An export to bind.", binding)),
        ),
        "defaultAPIBindingLifecycle": lifecycle,
        "initializerPermissions": permissions("initializer"),
        "terminatorPermissions": permissions("terminator"),
    });
    fields("What workspaces of this type get, and where they may be.", properties)
}

pub fn kind(url: &str) -> Kind {
    let entry = json!({"url": text("Its address."), "type": text("initializing or terminating.")});
    let urls = list("Where its controllers find their workspaces.", fields("One URL.", entry));
    Definition::new("WorkspaceType", "workspacetypes", "A kind of workspace.")
        .of_kcp("tenancy.kcp.io")
        .spec(spec())
        .status(json!({"virtualWorkspaces": urls}))
        .stored(WorkspaceType { server_url: url.into() })
}

/// Its URLs follow from the server's address and the type's place, so they are not stored.
struct WorkspaceType {
    server_url: String,
}

impl Rules for WorkspaceType {
    fn validate(&self, object: &Value, _: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(object);
        if RESERVED_NAMES.contains(&root.at("metadata.name").text()) {
            errors.invalid(root.at("metadata.name"), "this name is reserved");
        }
        meta::validate_labels(root.at("spec.additionalWorkspaceLabels"), errors);
        for field in ["spec.limitAllowedChildren", "spec.limitAllowedParents"] {
            let limit = object.at(field);
            if !limit.is_null() && limit["none"].flag() == (limit["types"].count() > 0) {
                errors.invalid(root.at(field), "must have either none: true, or types");
            }
        }
    }

    fn converts(&self) -> bool {
        true
    }

    fn to_stored(&self, object: &mut Value) {
        object.remove_at(URLS);
    }

    fn to_served(&self, object: &mut Value) {
        let (server, meta) = (&self.server_url, &object["metadata"]);
        let (id, name) = (meta["annotations"][CLUSTER_ANNOTATION].text(), meta["name"].text());
        let entry = |Duty { activity, .. }: &Duty| {
            let url = format!("{server}/services/{activity}workspaces/{id}:{name}");
            json!({"type": activity, "url": url})
        };
        let urls = Duty::BOTH.map(entry);
        object.set(URLS, urls.to_vec());
    }
}
