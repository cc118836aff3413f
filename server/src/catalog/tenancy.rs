//! The Workspace and LogicalCluster kinds. They are written as definitions, as in kcp.

use insula_apis::json::Json;
use insula_apis::name::NameRule;
use insula_apis::{Kind, Rules, Write};
use insula_native::Definition;
use insula_native::schema::{fields, text, texts};
use serde_json::{Value, json};

pub const PHASE_LABEL: &str = "tenancy.kcp.io/phase";
const PHASES: [&str; 7] =
    ["Scheduling", "Initializing", "Ready", "Unavailable", "Inactive", "Terminating", "Deleting"];

pub fn kinds(url: &str) -> [Kind; 2] {
    [(logical_cluster(), "status.URL"), (workspace(), "spec.URL")].map(|(definition, url_field)| {
        let definition = definition.column("Phase", "string", ".status.phase");
        let definition = definition.column("URL", "string", &format!(".{url_field}"));
        let mut kind = definition.stored(Tenancy { url_field, server_url: url.into() });
        kind.conduct.name_rule = NameRule::Label;
        kind
    })
}

/// Adds the phase label, and a URL that follows the server's address.
struct Tenancy {
    url_field: &'static str,
    server_url: String,
}

impl Rules for Tenancy {
    fn prepare(&self, object: &mut Value, _: &Write) {
        if let Some(phase) = object["status"].get("phase").cloned() {
            object.slot("metadata.labels").make_object().insert(PHASE_LABEL.into(), phase);
        }
    }

    fn converts(&self) -> bool {
        true
    }

    fn to_stored(&self, object: &mut Value) {
        if let Some(path) = object.at(self.url_field).text().strip_prefix(&self.server_url) {
            object.set(self.url_field, path.to_owned());
        }
    }

    fn to_served(&self, object: &mut Value) {
        let path = object.at(self.url_field).text();
        if path.starts_with('/') {
            object.set(self.url_field, format!("{}{path}", self.server_url));
        }
    }
}

fn status() -> Value {
    let mut phase = text("Where it is in its life.");
    phase["enum"] = json!(PHASES);
    json!({
        "phase": phase,
        "initializers": texts("The initializers that have yet to finish."),
        "terminators": texts("The terminators that have yet to finish."),
    })
}

fn workspace() -> Definition {
    let selector = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let spec = json!({
        "type": fields(
            "Its type, which cannot change. By default organization under root, and universal elsewhere.",
            json!({"name": text("The type's name."), "path": text("The workspace that holds the type.")}),
        ),
        "location": fields("Which shards may hold it. There is only one.", json!({"selector": selector})),
        "cluster": text("The id of its content. The server sets it."),
        "URL": text("Where clients reach it. The server sets it."),
    });
    Definition::new("Workspace", "workspaces", "An isolated Kubernetes API below this one.")
        .of_kcp("tenancy.kcp.io")
        .short(&["ws"])
        .spec(fields("What kind of workspace it is, and where.", spec))
        .status(status())
        .column("Type", "string", ".spec.type.name")
        .column("Region", "string", ".metadata.labels['region']")
}

fn logical_cluster() -> Definition {
    let strings = |names: &[&str]| {
        names.iter().map(|name| (*name, json!({"type": "string"}))).collect::<Value>()
    };
    let mut creator = strings(&["username", "uid"]);
    creator["groups"] = texts("The creator's groups.");
    let spec = json!({
        "owner": fields(
            "The Workspace that it belongs to.",
            strings(&["apiVersion", "resource", "name", "namespace", "cluster", "uid"]),
        ),
        "createdBy": fields("Who created that Workspace.", creator),
        "initializers": texts("The initializers that it started with."),
        "terminators": texts("The terminators that it started with."),
        "directlyDeletable": {"type": "boolean"},
    });
    let mut status = status();
    status["URL"] = text("Where clients reach it by its id.");
    let description = "A workspace, seen from inside. Each has one, named cluster.";
    Definition::new("LogicalCluster", "logicalclusters", description)
        .of_kcp("core.kcp.io")
        .spec(fields("Where it came from. The server sets all of it.", spec))
        .status(status)
}
