//! Runs a command against a server that lasts as long as it does.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use futures_util::{Stream, StreamExt, stream};
use insula::testing::TestServer;
use insula::{Builder, ServiceRoute};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;

const FORWARDED: [Signal; 6] =
    [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];
// These three are as `env` and `timeout` have them.
const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
#[command(after_help = "\
The command gets KUBECONFIG, for the workspace root as its administrator. Webhooks may reach loopback.
The exit status is the command's, or 128 + N if signal N ended it. 127 means that it was not found,
126 that it cannot be run, and 125 that the server could not start.

Examples:
  insula exec -- kubectl apply -f manifests/
  USE_EXISTING_CLUSTER=true insula exec -- go test ./...")]
pub struct Options {
    /// Installs the CustomResourceDefinitions in this file or folder first. Can be repeated.
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// Where a webhook's Service runs. The workspace may be *. Can be repeated.
    #[arg(long, value_name = "WORKSPACE/NAMESPACE/NAME=HOST:PORT")]
    webhook_service: Vec<ServiceRoute>,
    /// The program to run, and its arguments.
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub async fn run(options: Options) -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(Level::WARN).init();
    ExitCode::from(serve_and_run(options).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        OWN_FAILURE
    }))
}

async fn serve_and_run(options: Options) -> anyhow::Result<u8> {
    // Caught from the start, so that none ends this process before it has cleaned up.
    let mut signals = signals()?;
    let folder = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    let server = TestServer::with(|builder| {
        let builder = builder.listen(([127, 0, 0, 1], 0).into()).root_by_default();
        options.webhook_service.into_iter().fold(builder, Builder::webhook_services)
    });
    let server = server.await?;
    insula::testing::install_crd_files(&server.client("root"), options.crds).await?;
    let place = std::path::absolute(folder.path())?;
    let kubeconfig = place.join("kubeconfig");
    insula::write_private_file(&kubeconfig, server.kubeconfig())?;

    let (program, arguments) = options.command.split_first().context("no command")?;
    let mut command = Command::new(program);
    // kubectl would leave a cache in the home folder for each port.
    command.args(arguments).env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", place.join("cache"));
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            eprintln!("error: cannot run {}: {error}", program.display());
            return Ok(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN });
        }
    };
    let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).context("no process")?;
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            // This fails only if the command has just ended.
            Some(signal) = signals.next() => kill_process(pid, signal).unwrap_or_default(),
        }
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(OWN_FAILURE))
}

fn signals() -> std::io::Result<impl Stream<Item = Signal> + Unpin> {
    let arrivals_of = |which: Signal| {
        let mut arrivals = signal(SignalKind::from_raw(which.as_raw()))?;
        Ok(stream::poll_fn(move |context| arrivals.poll_recv(context)).map(move |()| which))
    };
    FORWARDED.into_iter().map(arrivals_of).collect::<Result<Vec<_>, _>>().map(stream::select_all)
}
