//! `insula ws create`.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use insula_apis::json::Json;
use serde_json::{Value, json};

use super::WORKSPACES;
use crate::client::{Client, has_reason};
use crate::output::{note, print};

const PATIENCE: Duration = Duration::from_secs(60);

pub async fn run(
    server: &Client,
    path: &str,
    type_name: Option<String>,
    ignore_existing: bool,
) -> anyhow::Result<()> {
    let (parent, name) = path.rsplit_once(':').context("give the name of the new workspace")?;
    let mut workspace = json!({"apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace"});
    workspace.set("metadata.name", name);
    if let Some(type_name) = type_name {
        let (path, name) = type_name.rsplit_once(':').unwrap_or(("", &type_name));
        workspace.set("spec.type.name", name.to_lowercase());
        workspace
            .set("spec.type.path", Some(path.trim_start_matches(':')).filter(|it| !it.is_empty()));
    }
    match server.call(parent, WORKSPACES, Some(workspace)).await {
        Err(error) if ignore_existing && has_reason(&error, "AlreadyExists") => {
            print(&format!("Workspace {name:?} already exists.\n"))
        }
        Err(error) if error.to_string().contains("is forbidden: workspace type") => bail!(
            "{error}; give --type one that `kubectl get workspacetypes` lists, here or further up"
        ),
        created => {
            let ready = await_initializers(server, parent, created?).await?;
            let [home, kind] = ["spec.type.path", "spec.type.name"].map(|it| ready.at(it).text());
            print(&format!("Workspace {name:?} (type {home}:{kind}) is ready to use.\n"))
        }
    }
}

async fn await_initializers(
    server: &Client,
    parent: &str,
    mut workspace: Value,
) -> anyhow::Result<Value> {
    let name = workspace.at("metadata.name").text().to_owned();
    let (deadline, mut announced) = (Instant::now() + PATIENCE, String::new());
    while workspace.at("status.phase") == "Initializing" {
        let pending = Vec::from_iter(workspace.at("status.initializers").texts()).join(", ");
        ensure!(
            Instant::now() < deadline,
            "workspace {name:?} exists, but still waits for {pending}; are their controllers running?"
        );
        if pending != announced {
            note(&format!("Workspace {name:?} waits for {pending}..."));
            announced = pending;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
        workspace = server.call(parent, &format!("{WORKSPACES}/{name}"), None).await?;
    }
    match workspace.at("status.phase").text() {
        "Ready" => Ok(workspace),
        phase => bail!(
            "workspace {name:?} was created, but is now {phase}; `kubectl describe workspace {name}` says why"
        ),
    }
}
