//! The Workspace, LogicalCluster and Shard kinds. They are written as definitions, as in kcp.

use insula_apis::json::Json;
use insula_apis::name::NameRule;
use insula_apis::{Kind, Rules, Write, metadata};
use insula_native::schema::{fields, label_selector, map, one_of, quantities, text, texts};
use insula_native::{Definition, ServerUrl};
use insula_workspace_controller::phase::{self, PHASE_LABEL, TERMINATORS_FINALIZER};
use serde_json::{Value, json};

use crate::tenancy::{Duty, mark_bound_by_default};

const PHASES: [&str; 7] =
    ["Scheduling", "Initializing", "Ready", "Unavailable", "Inactive", "Terminating", "Deleting"];
const SHARD_URLS: [&str; 3] = ["spec.baseURL", "spec.externalURL", "spec.virtualWorkspaceURL"];

pub fn kinds(url: &str) -> [Kind; 4] {
    let tenancy = |definition: Definition, url_field, prepare| {
        let definition = definition.column("Phase", "string", ".status.phase");
        let definition = definition.column("URL", "string", &format!(".{url_field}"));
        definition.stored(Tenancy { url_field, server_url: ServerUrl(url.into()), prepare })
    };
    let kinds = [
        tenancy(logical_cluster(), "status.URL", prepare_cluster as fn(&mut Value, &Write)),
        tenancy(workspace(), "spec.URL", prepare_workspace),
        super::workspace_type::kind(url),
        shard().stored(Shard { server_url: url.into() }),
    ];
    kinds.map(|mut kind| {
        kind.conduct.name_rule = NameRule::Label;
        kind
    })
}

fn prepare_workspace(workspace: &mut Value, _: &Write) {
    if let Some(phase) = workspace["status"].get("phase").cloned() {
        metadata::set_label(workspace, PHASE_LABEL, phase);
    }
}

/// Derives anew all that follows from the pending names, so that no edit can get around them.
fn prepare_cluster(cluster: &mut Value, write: &Write) {
    for duty in Duty::BOTH {
        let list = format!("status.{}", duty.list);
        if write.old.is_none() {
            cluster.set(&list, cluster["spec"][duty.list].clone());
        } else if cluster.at(&list).count() == 0 {
            cluster.remove_at(&list);
        }
        duty.relabel(cluster);
    }
    mark_bound_by_default(cluster);
    if let Some(old) = write.old {
        cluster.set("status.URL", old.at("status.URL").clone());
    }
    if Duty::TERMINATE.pending(cluster).next().is_some() {
        metadata::add_finalizer(cluster, TERMINATORS_FINALIZER);
    } else {
        metadata::drop_finalizer(cluster, TERMINATORS_FINALIZER);
    }
    phase::settle(cluster, write.now);
}

/// Keeps a URL that follows the server's address.
struct Tenancy {
    url_field: &'static str,
    server_url: ServerUrl,
    prepare: fn(&mut Value, &Write),
}

impl Rules for Tenancy {
    fn prepare(&self, object: &mut Value, write: &Write) {
        (self.prepare)(object, write);
    }

    fn converts(&self) -> bool {
        true
    }

    fn to_stored(&self, object: &mut Value) {
        self.server_url.strip(object, self.url_field);
    }

    fn to_served(&self, object: &mut Value) {
        self.server_url.prepend(object, self.url_field);
    }
}

/// The one shard is this server, wherever it is now.
struct Shard {
    server_url: String,
}

impl Rules for Shard {
    fn converts(&self) -> bool {
        true
    }

    fn to_stored(&self, shard: &mut Value) {
        shard.set("spec", json!({}));
    }

    fn to_served(&self, shard: &mut Value) {
        SHARD_URLS.iter().for_each(|field| shard.set(field, self.server_url.as_str()));
    }
}

fn shard() -> Definition {
    let spec = json!({
        "baseURL": text("Where other shards reach it."),
        "externalURL": text("Where clients reach it."),
        "virtualWorkspaceURL": text("Where its /services/ URLs are."),
    });
    Definition::new("Shard", "shards", "A server that holds workspaces. The only one is in root.")
        .of_kcp("core.kcp.io")
        .spec(fields("Its addresses. The server sets them.", spec))
        .status(json!({"capacity": quantities("What it can hold.")}))
        .column("Region", "string", ".metadata.labels['region']")
        .column("URL", "string", ".spec.baseURL")
        .column("External URL", "string", ".spec.externalURL")
}

fn status() -> Value {
    json!({
        "phase": one_of(&PHASES, "Where it is in its life."),
        "initializers": texts("The initializers that have yet to finish."),
        "terminators": texts("The terminators that have yet to finish."),
    })
}

fn workspace() -> Definition {
    let selector = label_selector("It has to match the Shard root.");
    let spec = json!({
        "type": fields(
            "Its type, which cannot change. By default the defaultChildWorkspaceType of the parent's type.",
            json!({"name": text("The type's name."), "path": text("The workspace that holds the type. By default the nearest that has one of this name.")}),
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
    creator["extra"] = map("What else was known of the creator.", texts("The values of one key."));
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
