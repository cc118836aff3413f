//! The Workspace and LogicalCluster kinds. They are written as definitions, as in kcp.

use insula_apis::json::Json;
use insula_apis::kind::{Column, Conduct};
use insula_apis::name::NameRule;
use insula_apis::time::Timestamp;
use insula_apis::{FieldErrors, Kind, Rules, Write};
use serde_json::{Value, json};

pub const PHASE_LABEL: &str = "tenancy.kcp.io/phase";

pub fn kinds(url: &str) -> [Kind; 2] {
    let kind = |spec: Value, url_field| {
        let mut versions = insula_crd::compile(&spec).expect("our own definitions are valid");
        let base = versions.remove(0);
        Kind {
            rules: Box::new(Tenancy { base: base.rules, url_field, server_url: url.into() }),
            conduct: Conduct { name_rule: NameRule::Label, ..base.conduct },
            ..base
        }
    };
    [kind(logical_cluster(), "status.URL"), kind(workspace(), "spec.URL")]
}

/// Adds to a schema's rules the phase label, and a URL that follows the server's address.
struct Tenancy {
    base: Box<dyn Rules>,
    url_field: &'static str,
    server_url: String,
}

impl Rules for Tenancy {
    fn default(&self, object: &mut Value) {
        self.base.default(object);
    }

    fn prepare(&self, object: &mut Value, _: &Write) {
        if let Some(phase) = object["status"].get("phase").cloned() {
            object.slot("metadata.labels").make_object().insert(PHASE_LABEL.into(), phase);
        }
    }

    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        self.base.validate(object, write, errors);
    }

    fn columns(&self) -> Vec<Column> {
        self.base.columns()
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        self.base.cells(object, now)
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

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn texts(description: &str) -> Value {
    json!({"type": "array", "items": {"type": "string"}, "description": description})
}

fn fields(description: &str, properties: Value) -> Value {
    json!({"type": "object", "description": description, "properties": properties})
}

fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

fn status() -> Value {
    let mut phase = text("Where it is in its life.");
    phase["enum"] = json!([
        "Scheduling",
        "Initializing",
        "Ready",
        "Unavailable",
        "Inactive",
        "Terminating",
        "Deleting"
    ]);
    let mut condition = fields(
        "One aspect of its state.",
        json!({
            "type": text("Which aspect this is."),
            "status": text("True, False or Unknown."),
            "lastTransitionTime": {"type": "string", "format": "date-time"},
            "severity": text("Error, Warning or Info."),
            "reason": text("Why, in one word."),
            "message": text("Why, for people."),
        }),
    );
    condition["required"] = json!(["type", "status"]);
    fields(
        "What the server reports.",
        json!({
            "phase": phase,
            "conditions": {"type": "array", "items": condition},
            "initializers": texts("The initializers that have yet to finish."),
            "terminators": texts("The terminators that have yet to finish."),
        }),
    )
}

fn definition(group: &str, names: Value, mut schema: Value, mut columns: Vec<Value>) -> Value {
    for part in ["properties.spec.default", "properties.status.default"] {
        schema.set(part, json!({}));
    }
    columns.push(column("Age", "date", ".metadata.creationTimestamp"));
    let version = json!({
        "name": "v1alpha1",
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": schema},
    });
    json!({"group": group, "scope": "Cluster", "names": names, "versions": [version]})
}

fn workspace() -> Value {
    let selector = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let spec = fields(
        "What kind of workspace it is, and where.",
        json!({
            "type": fields(
                "Its type, which cannot change. By default organization under root, and universal elsewhere.",
                json!({"name": text("The type's name."), "path": text("The workspace that holds the type.")}),
            ),
            "location": fields("Which shards may hold it. There is only one.", json!({"selector": selector})),
            "cluster": text("The id of its content. The server sets it."),
            "URL": text("Where clients reach it. The server sets it."),
        }),
    );
    definition(
        "tenancy.kcp.io",
        json!({"plural": "workspaces", "kind": "Workspace", "shortNames": ["ws"], "categories": ["kcp"]}),
        fields(
            "An isolated Kubernetes API below this one.",
            json!({"spec": spec, "status": status()}),
        ),
        vec![
            column("Type", "string", ".spec.type.name"),
            column("Region", "string", ".metadata.labels['region']"),
            column("Phase", "string", ".status.phase"),
            column("URL", "string", ".spec.URL"),
        ],
    )
}

fn logical_cluster() -> Value {
    let strings = |names: &[&str]| {
        names.iter().map(|name| (*name, json!({"type": "string"}))).collect::<Value>()
    };
    let mut creator = strings(&["username", "uid"]);
    creator["groups"] = texts("The creator's groups.");
    let spec = fields(
        "Where it came from. The server sets all of it.",
        json!({
            "owner": fields(
                "The Workspace that it belongs to.",
                strings(&["apiVersion", "resource", "name", "namespace", "cluster", "uid"]),
            ),
            "createdBy": fields("Who created that Workspace.", creator),
            "initializers": texts("The initializers that it started with."),
            "terminators": texts("The terminators that it started with."),
            "directlyDeletable": {"type": "boolean"},
        }),
    );
    let mut status = status();
    status["properties"]["URL"] = text("Where clients reach it by its id.");
    definition(
        "core.kcp.io",
        json!({"plural": "logicalclusters", "kind": "LogicalCluster", "categories": ["kcp"]}),
        fields(
            "A workspace, seen from inside. Each has one, named cluster.",
            json!({"spec": spec, "status": status}),
        ),
        vec![column("Phase", "string", ".status.phase"), column("URL", "string", ".status.URL")],
    )
}
