//! The binary as a child process.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use insula_e2e::*;

/// `insula start`. Dropping it sends SIGKILL.
pub struct Process {
    child: Child,
    pub address: String,
    pub kubeconfig: PathBuf,
}

pub fn insula(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_insula"));
    // Nothing of the developer's own, such as a kubeconfig or a proxy.
    command.args(words.split_whitespace()).env_clear().env("HOME", "/nonexistent");
    command
}

pub fn start_command(data_dir: &Path, address: &str) -> Command {
    let mut command = insula("start --listen");
    command.arg(address).arg("--data-dir").arg(data_dir);
    command
}

/// What a command prints, if it succeeds.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// What a command complains of, if it fails in an orderly way.
pub fn complaint_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.code() == Some(1) && output.stdout.is_empty(), "{output:?}");
    Ok(String::from_utf8(output.stderr)?)
}

/// A file as Windows PowerShell saves it.
pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

impl Process {
    pub fn start(data_dir: &Path) -> Result<Self> {
        Self::start_at(data_dir, "127.0.0.1:0")
    }

    pub fn start_at(data_dir: &Path, address: &str) -> Result<Self> {
        Self::spawn(start_command(data_dir, address).stderr(Stdio::null()))
    }

    pub fn spawn(command: &mut Command) -> Result<Self> {
        let child = command.stdout(Stdio::piped()).spawn()?;
        let mut process = Self { child, address: String::new(), kubeconfig: PathBuf::new() };
        let mut line = String::new();
        BufReader::new(process.child.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
        let words = line.strip_prefix("ready https://").and_then(|rest| rest.split_once(' '));
        let (address, kubeconfig) = words.with_context(|| format!("it printed {line:?}"))?;
        (process.address, process.kubeconfig) = (address.into(), kubeconfig.trim_end().into());
        Ok(process)
    }

    pub async fn root(&self) -> Result<Workspace> {
        Workspace::connect(&std::fs::read_to_string(&self.kubeconfig)?, "root").await
    }

    /// A command with the administrator's kubeconfig.
    pub fn command(&self, words: &str) -> Command {
        let mut command = insula(words);
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    pub fn run(&self, words: &str) -> Result<String> {
        output_of(&mut self.command(words))
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        signal(self.child.id(), name)
    }

    /// Sends SIGTERM, and returns the exit code.
    pub async fn terminate(mut self) -> Result<Option<i32>> {
        self.signal("TERM")?;
        let exit = async || self.child.try_wait()?.context("it is still running");
        Ok(eventually("the server has exited", exit).await?.code())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
