//! The command line.

mod backup;
mod client;
mod completion;
mod data_dir;
mod etcd;
mod exec;
mod explain;
mod failure;
mod help;
mod kubeconfig;
mod log;
mod output;
mod restore;
mod security;
mod start;
mod stop;
mod syncer;
mod top;
mod transfer;
mod usage;
mod values;
mod ws;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One Kubernetes-compatible API server for very many isolated workspaces.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = help::INSULA)]
enum Command {
    /// Runs the server, and prints `ready <url> <kubeconfig path>` once it can serve.
    #[command(after_help = help::START)]
    Start(Box<start::Options>),
    /// Runs a command against a throwaway server, and exits with its status.
    #[command(after_help = help::EXEC)]
    Exec(exec::Options),
    /// Makes, enters and shows workspaces, through your kubeconfig.
    #[command(after_help = help::WS)]
    Ws(ws::Options),
    /// Shows every quota that binds the current workspace, its ancestors' included.
    #[command(after_help = help::USAGE)]
    Usage(usage::Options),
    /// Shows the tenants that hold or ask for the most. It is for the server's operators.
    #[command(after_help = help::TOP)]
    Top(top::Options),
    /// Shows what owns what, or what a deletion would take.
    #[command(after_help = help::GRAPH)]
    Graph(explain::GraphOptions),
    /// Shows what holds up a deletion, down to the finalizers at fault.
    #[command(after_help = help::WHY)]
    Why(explain::WhyOptions),
    /// Runs the pods that are placed on a SyncTarget on a real cluster.
    #[command(after_help = help::SYNCER)]
    Syncer(syncer::Options),
    /// Saves every workspace of a running server to one file, as of one moment.
    #[command(after_help = help::BACKUP)]
    Backup(backup::Options),
    /// Makes a new store from a backup. It never overwrites one.
    #[command(after_help = help::RESTORE)]
    Restore(restore::Options),
    /// Shrinks the store of a stopped server to what is live.
    #[command(after_help = help::COMPACT)]
    Compact(data_dir::Options),
    /// Adds a new key for Secrets on disk, and keeps the old ones.
    #[command(after_help = help::ROTATE_KEY)]
    RotateKey(data_dir::Options),
    /// Prints the script with which a shell completes insula's commands and flags.
    #[command(after_help = help::COMPLETION)]
    Completion(completion::Options),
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
        Command::Compact(options) => data_dir::compact(options),
        Command::RotateKey(options) => data_dir::rotate_key(options),
        Command::Completion(options) => completion::run(options),
    };
    outcome.inspect_err(failure::report).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
