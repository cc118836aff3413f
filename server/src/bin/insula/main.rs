//! The command line.

mod backup;
mod client;
mod compact;
mod data_dir;
mod etcd;
mod exec;
mod explain;
mod kubeconfig;
mod log;
mod restore;
mod rotate;
mod security;
mod start;
mod syncer;
mod top;
mod transfer;
mod usage;
mod ws;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One Kubernetes-compatible API server for very many isolated workspaces.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Runs the server, and prints `ready <url> <kubeconfig path>` once it can serve.
    Start(Box<start::Options>),
    /// Runs a command against a throwaway server, and exits with its status.
    Exec(exec::Options),
    /// Makes, enters and shows workspaces, through your kubeconfig.
    Ws(ws::Options),
    /// Shows every quota that binds the current workspace, its ancestors' included.
    Usage(usage::Options),
    /// Shows the tenants that hold or ask for the most. It is for the server's operators.
    ///
    /// A tenant is a top-level workspace with all below it. Requests in `root` and outside
    /// workspaces count toward their user. To see who keeps the server busy: insula top --sort-by cpu
    Top(top::Options),
    /// Shows what owns what, or what a deletion would take.
    Graph(explain::GraphOptions),
    /// Shows what holds up a deletion, down to the finalizers at fault.
    Why(explain::WhyOptions),
    /// Runs the pods that are placed on a SyncTarget on a real cluster.
    Syncer(syncer::Options),
    /// Saves every workspace of a running server to one file, as of one moment.
    Backup(backup::Options),
    /// Makes a new store from a backup. It never overwrites one.
    Restore(restore::Options),
    /// Shrinks the store of a stopped server to what is live.
    Compact(data_dir::Options),
    /// Adds a new key for Secrets on disk, and keeps the old ones.
    RotateKey(data_dir::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Start(options) => start::run(*options).await,
        Command::Exec(options) => return exec::run(options).await,
        Command::Usage(options) => usage::run(options).await,
        Command::Top(options) => top::run(options).await,
        Command::Ws(options) => ws::run(options).await,
        Command::Graph(options) => explain::graph(options).await,
        Command::Why(options) => explain::why(options).await,
        Command::Syncer(options) => syncer::run(options).await,
        Command::Backup(options) => backup::run(options).await,
        Command::Restore(options) => tokio::task::block_in_place(|| restore::run(options)),
        Command::Compact(options) => compact::run(options),
        Command::RotateKey(options) => rotate::run(options),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
