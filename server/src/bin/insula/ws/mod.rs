//! `insula ws`.

mod create;
mod path;
mod tree;

use std::path::PathBuf;

use insula_apis::cluster::PATH_ANNOTATION;
use insula_apis::json::Json;

use self::path::{resolve, resolve_new};
use crate::client::{self, Client, has_reason};
use crate::output::print;
use crate::{help, transfer};

pub const WORKSPACES: &str = "apis/tenancy.kcp.io/v1alpha1/workspaces";
pub const LOGICAL_CLUSTER: &str = "apis/core.kcp.io/v1alpha1/logicalclusters/cluster";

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
    #[command(after_help = help::WS_CREATE)]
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
    #[command(after_help = help::WS_USE)]
    Use {
        /// `child`, `child:grandchild`, `..`, `:root:team`, `.` for the current one, or `-` for the previous one.
        #[arg(allow_hyphen_values = true)]
        path: String,
    },
    /// Shows a workspace and all those below it.
    #[command(after_help = help::WS_TREE)]
    Tree {
        /// The workspace to start from.
        #[arg(default_value = ".")]
        path: String,
    },
    /// Saves the current workspace and all below it, as they are at one moment.
    ///
    /// The file has a line of JSON for each object, and holds Secrets in clear, so only you can
    /// read it. You must be allowed to list everything in it: nothing is left out.
    #[command(after_help = help::WS_EXPORT)]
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
    #[command(after_help = help::WS_IMPORT)]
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

pub async fn run(options: Options) -> anyhow::Result<()> {
    let server = &Client::connect(&options.server).await?;
    let here = server.here.workspace();
    match options.command {
        Command::Create { name, type_name, enter: and_enter, ignore_existing } => {
            let path = resolve_new(here, &name)?;
            create::run(server, &path, type_name, ignore_existing).await?;
            if and_enter { enter(server, &path).await } else { Ok(()) }
        }
        Command::Use { path } if path == "-" => {
            enter(server, server.settings.previous()?.workspace()).await
        }
        Command::Use { path } => enter(server, &resolve(here, &path)?).await,
        Command::Tree { path } => tree::run(server, &resolve(here, &path)?).await,
        Command::Export { file, from } => {
            transfer::export(server, &resolve(here, &from)?, &file).await
        }
        Command::Import { name, file, type_name, dry_run } => {
            let path = resolve_new(here, &name)?;
            transfer::import(server, &path, &file, type_name.as_deref(), dry_run).await
        }
    }
}

async fn enter(server: &Client, workspace: &str) -> anyhow::Result<()> {
    let Description { path, type_name } = describe(server, workspace).await?;
    let destination = server.here.moved_to(&path);
    if destination != server.here {
        server.settings.switch_to(destination)?;
    }
    let detail = type_name.map(|name| format!(" (type {name})")).unwrap_or_default();
    print(&format!("Current workspace is '{path}'{detail}.\n"))
}

struct Description {
    path: String,
    type_name: Option<String>,
}

/// Fails unless the workspace exists and the user may enter it.
async fn describe(server: &Client, workspace: &str) -> anyhow::Result<Description> {
    match server.call(workspace, LOGICAL_CLUSTER, None).await {
        Ok(cluster) => {
            let annotation = |key| cluster.at("metadata.annotations")[key].text().to_owned();
            let type_name = Some(annotation("internal.tenancy.kcp.io/type"));
            Ok(Description { path: annotation(PATH_ANNOTATION), type_name })
        }
        // Those who may enter can all use discovery, but not all read the LogicalCluster.
        Err(error) if has_reason(&error, "Forbidden") => {
            server.call(workspace, "api", None).await?;
            Ok(Description { path: workspace.into(), type_name: None })
        }
        Err(error) => Err(error),
    }
}
