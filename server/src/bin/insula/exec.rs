//! Runs a command against a server that lasts as long as it does.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use insula::testing::TestServer;
use insula::{Builder, ServiceRoute};
use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use tokio::process::Command;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::failure;
use crate::output::note;

const FORWARDED: [Signal; 6] =
    [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];
/// Linux's `SI_KERNEL`. Other systems never give it, so there every signal is passed on.
const SENT_BY_KERNEL: i32 = 0x80;
// These three are as `env` and `timeout` have them.
const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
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
    crate::log::Options::WARNINGS.install();
    ExitCode::from(serve_and_run(options).await.unwrap_or_else(|error| {
        failure::report(&error);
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
    // A Ctrl-C from before the command existed has not reached it.
    if let Ok(Arrival { signal, .. }) = signals.try_recv() {
        return Ok((128 + signal.as_raw()).try_into()?);
    }
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            let (status, advice) = match error.kind() {
                ErrorKind::NotFound => (NOT_FOUND, "check its name, and PATH"),
                _ => (CANNOT_RUN, "check that it is an executable file"),
            };
            note(&format!("error: cannot run {}: {error}; {advice}", program.display()));
            return Ok(status);
        }
    };
    let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).context("no process")?;
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            Some(Arrival { signal, is_typed }) = signals.recv() => {
                if !(is_typed && getpgid(Some(pid)) == Ok(getpgrp())) {
                    // This fails only if the command has just ended.
                    kill_process(pid, signal).unwrap_or_default();
                }
            }
        }
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(OWN_FAILURE))
}

struct Arrival {
    signal: Signal,
    /// As Ctrl-C is. A terminal sends those to the whole process group.
    is_typed: bool,
}

/// Tokio's signals do not tell who sent them.
fn signals() -> std::io::Result<UnboundedReceiver<Arrival>> {
    let mut caught = SignalsInfo::<WithRawSiginfo>::new(FORWARDED.map(Signal::as_raw))?;
    let (sender, arrivals) = unbounded_channel();
    std::thread::spawn(move || {
        caught.forever().try_for_each(|info| {
            let signal = Signal::from_named_raw(info.si_signo)?;
            let is_typed =
                info.si_code == SENT_BY_KERNEL && [Signal::INT, Signal::QUIT].contains(&signal);
            sender.send(Arrival { signal, is_typed }).ok()
        })
    });
    Ok(arrivals)
}
