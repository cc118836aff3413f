//! `insula ws`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use insula_apis::cluster::PATH_ANNOTATION;
use insula_apis::json::Json;
use insula_apis::name;
use serde_json::{Value, json};

use crate::client::{self, Client, REQUESTS_AT_ONCE, has_reason, print};
use crate::transfer;

pub const WORKSPACES: &str = "apis/tenancy.kcp.io/v1alpha1/workspaces";
pub const LOGICAL_CLUSTER: &str = "apis/core.kcp.io/v1alpha1/logicalclusters/cluster";

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    server: client::Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Creates a workspace below the current one, and waits up to a minute for its initializers.
    Create {
        /// Its name, or a path that ends in it.
        name: String,
        /// A WorkspaceType: the nearest of this name, such as `team`, or one with its path, such
        /// as `root:platform:shop` [default: what the parent's type says]
        #[arg(long = "type", value_name = "[PATH:]TYPE")]
        type_name: Option<String>,
        /// Then makes it the current workspace.
        #[arg(long)]
        enter: bool,
        /// Succeeds if it already exists.
        #[arg(long)]
        ignore_existing: bool,
    },
    /// Points the kubeconfig at another workspace.
    Use {
        /// `child`, `child:grandchild`, `..`, `:root:team`, `.` for the current one, or `-` for the previous one.
        #[arg(allow_hyphen_values = true)]
        path: String,
    },
    /// Shows a workspace and all those below it.
    Tree {
        #[arg(default_value = ".")]
        path: String,
    },
    /// Saves the current workspace and all below it, as they are at one moment.
    ///
    /// The file has a line of JSON for each object, and holds Secrets in clear, so only you can
    /// read it. You must be allowed to list everything in it: nothing is left out.
    Export {
        /// The file to write or replace, or `-` for standard output.
        file: PathBuf,
        /// Exports this workspace instead.
        #[arg(long, value_name = "PATH", default_value = ".")]
        from: String,
    },
    /// Creates a workspace below the current one from an export: all of it, or nothing.
    ///
    /// The copies get new UIDs, and keep their owners, status and order. Your rights and the
    /// quotas over the new workspace apply.
    Import {
        /// The new workspace's name, or a path that ends in it.
        name: String,
        /// What `insula ws export` wrote, or `-` for standard input.
        file: PathBuf,
        /// The new workspace's type [default: the original's]
        #[arg(long = "type", value_name = "TYPE")]
        type_name: Option<String>,
        /// Only finds out whether it would succeed.
        #[arg(long)]
        dry_run: bool,
    },
}

/// The absolute path of a workspace to create. Even one called root is a child here.
fn resolve_new(current: &str, name: &str) -> anyhow::Result<String> {
    resolve(current, &if name.contains([':', '/']) { name.into() } else { format!(".:{name}") })
}

/// The absolute path that `path` means in the workspace `current`.
fn resolve(current: &str, path: &str) -> anyhow::Result<String> {
    let written = path.replace('/', ":");
    let is_absolute = written.starts_with(':') || written == "root" || written.starts_with("root:");
    let mut names: Vec<_> = current.split(':').collect();
    if is_absolute {
        names.truncate(usize::from(written == ":"));
    }
    for step in written.split(':') {
        match step {
            "" | "." => {}
            ".." if names.len() > 1 => drop(names.pop()),
            ".." => bail!("{path:?} leads above the top workspace"),
            _ if name::is_label(step) => names.push(step),
            _ => bail!(
                "{step:?} is not a workspace name: use up to 63 lower-case letters, digits and inner dashes"
            ),
        }
    }
    Ok(names.join(":"))
}

impl Client {
    /// The lines below a workspace's own in the tree.
    fn branches<'a>(&'a self, workspace: &'a str) -> BoxFuture<'a, anyhow::Result<Vec<String>>> {
        async move {
            let mut list = match self.call(workspace, WORKSPACES, None).await {
                // It was deleted after its parent listed it.
                Err(error) if has_reason(&error, "NotFound") => return Ok(Vec::new()),
                list => list?,
            };
            let children = std::mem::take(list.slot("items").make_list());
            let last = children.len().saturating_sub(1);
            let branch = |(index, child): (usize, Value)| async move {
                let (own, below) =
                    if index == last { ("└── ", "    ") } else { ("├── ", "│   ") };
                let state = if child.at("metadata.deletionTimestamp").is_null() {
                    ""
                } else {
                    " (being deleted)"
                };
                let mut lines = vec![format!("{own}{}{state}", child.at("metadata.name").text())];
                lines.extend(
                    self.branches(child.at("spec.cluster").text())
                        .await?
                        .iter()
                        .map(|it| format!("{below}{it}")),
                );
                anyhow::Ok(lines)
            };
            stream::iter(children.into_iter().enumerate())
                .map(branch)
                .buffered(REQUESTS_AT_ONCE)
                .try_concat()
                .await
        }
        .boxed()
    }

    /// The workspace's canonical path and its type.
    async fn describe(&self, workspace: &str) -> anyhow::Result<(String, String)> {
        let cluster = match self.call(workspace, LOGICAL_CLUSTER, None).await {
            Err(error) if has_reason(&error, "NotFound") => {
                bail!(
                    "workspace {workspace:?} not found; `insula ws tree :root` shows those that exist"
                )
            }
            cluster => cluster?,
        };
        let annotation = |key| cluster.at("metadata.annotations")[key].text().to_owned();
        Ok((annotation(PATH_ANNOTATION), annotation("internal.tenancy.kcp.io/type")))
    }

    async fn await_initializers(
        &self,
        parent: &str,
        mut workspace: Value,
    ) -> anyhow::Result<Value> {
        let name = workspace.at("metadata.name").text().to_owned();
        let (deadline, mut announced) = (Instant::now() + PATIENCE, String::new());
        while workspace.at("status.phase") == "Initializing" {
            let pending = Vec::from_iter(workspace.at("status.initializers").texts()).join(", ");
            if Instant::now() > deadline {
                bail!(
                    "workspace {name:?} exists, but still waits for {pending}; are their controllers running?"
                );
            }
            if pending != announced {
                eprintln!("Workspace {name:?} waits for {pending}...");
                announced = pending;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
            workspace = self.call(parent, &format!("{WORKSPACES}/{name}"), None).await?;
        }
        match workspace.at("status.phase").text() {
            "Ready" => Ok(workspace),
            phase => bail!("workspace {name:?} was created, but is now {phase}"),
        }
    }

    async fn create(
        &self,
        path: &str,
        type_name: Option<String>,
        ignore_existing: bool,
    ) -> anyhow::Result<()> {
        let (parent, name) = path.rsplit_once(':').context("give the name of the new workspace")?;
        let mut workspace = json!({"apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace", "metadata": {"name": name}});
        if let Some(type_name) = type_name {
            let (path, name) = type_name.rsplit_once(':').unwrap_or(("", &type_name));
            workspace.set("spec.type.name", name.to_lowercase());
            workspace.set(
                "spec.type.path",
                Some(path.trim_start_matches(':')).filter(|it| !it.is_empty()),
            );
        }
        match self.call(parent, WORKSPACES, Some(workspace)).await {
            Err(error) if ignore_existing && has_reason(&error, "AlreadyExists") => {
                println!("Workspace {name:?} already exists.")
            }
            created => {
                let kind = self.await_initializers(parent, created?).await?["spec"]["type"].take();
                println!(
                    "Workspace {name:?} (type {}:{}) is ready to use.",
                    kind["path"].text(),
                    kind["name"].text()
                );
            }
        }
        Ok(())
    }
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let server = Client::connect(&options.server).await?;
    let (settings, here) = (&server.settings, server.settings.current()?);
    let destination = match options.command {
        Command::Create { name, type_name, enter, ignore_existing } => {
            let path = resolve_new(here.workspace(), &name)?;
            server.create(&path, type_name, ignore_existing).await?;
            if !enter {
                return Ok(());
            }
            path
        }
        Command::Use { path } if path == "-" => settings.previous()?.workspace().to_owned(),
        Command::Use { path } => resolve(here.workspace(), &path)?,
        Command::Export { file, from } => {
            return transfer::export(&server, &resolve(here.workspace(), &from)?, &file).await;
        }
        Command::Import { name, file, type_name, dry_run } => {
            let path = resolve_new(here.workspace(), &name)?;
            return transfer::import(&server, &path, &file, type_name.as_deref(), dry_run).await;
        }
        Command::Tree { path } => {
            let (top, _) = server.describe(&resolve(here.workspace(), &path)?).await?;
            let lines = server.branches(&top).await?;
            let text: String =
                [&top].into_iter().chain(&lines).flat_map(|line| [line, "\n"]).collect();
            return print(&text);
        }
    };
    let (path, type_name) = server.describe(&destination).await?;
    let destination = here.moved_to(&path);
    if destination != here {
        settings.switch_to(destination)?;
    }
    println!("Current workspace is '{path}' (type {type_name}).");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn paths_are_relative_unless_they_start_at_the_top() {
        let from_team = |path| resolve("root:org:team", path).ok();
        for (path, expected) in [
            ("app", "root:org:team:app"),
            ("..", "root:org"),
            ("../other:app", "root:org:other:app"),
            (":root:x", "root:x"),
            ("root:x", "root:x"),
            (":", "root"),
            (".", "root:org:team"),
        ] {
            assert_eq!(from_team(path).as_deref(), Some(expected), "{path}");
        }
        assert_eq!([from_team("..:..:.."), from_team("Bad")], [None, None]);
    }
}
