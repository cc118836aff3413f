//! A real etcd, and a cable to it that can be made to fail.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../hack/etcd-cluster");

/// Its members are killed when it is dropped.
pub struct EtcdCluster {
    pub urls: String,
    folder: TempDir,
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// Sends a signal, such as `STOP`, to a process that the story started.
pub fn signal(process: impl std::fmt::Display, name: &str) -> Result<()> {
    output_of(Command::new("sh").arg("-c").arg(format!("kill -{name} {process}"))).map(drop)
}

/// Gives a new replica's data directory the keys of another.
pub fn copy_keys(from: &Path, to: &Path) -> Result<()> {
    std::fs::create_dir_all(to)?;
    output_of(Command::new("cp").arg("-r").arg(from.join("keys")).arg(to)).map(drop)
}

impl EtcdCluster {
    /// `environment` is that of `hack/etcd-cluster`.
    pub fn start(members: u8, environment: &[(&str, &str)]) -> Result<Self> {
        let (folder, mut up) = (TempDir::new()?, Command::new(SCRIPT));
        up.arg("up").arg(folder.path()).args(["0", &members.to_string()]);
        Ok(Self { urls: output_of(up.envs(environment.iter().copied()))?, folder })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs `stop` or `start` for a member, counted from 1.
    pub fn order(&self, verb: &str, member: u8) -> Result<()> {
        let mut command = Command::new(SCRIPT);
        output_of(command.arg(verb).arg(self.folder.path()).arg(member.to_string())).map(drop)
    }

    pub fn signal(&self, member: u8, name: &str) -> Result<()> {
        signal(std::fs::read_to_string(self.file(&format!("{member}.pid")))?.trim(), name)
    }

    /// Calls the JSON form of etcd's API, such as `kv/range`.
    pub fn ask(&self, method: &str, request: serde_json::Value) -> Result<serde_json::Value> {
        let mut curl = Command::new("curl");
        curl.args(["-s", "--noproxy", "*", "-d", &request.to_string()]);
        Ok(serde_json::from_str(&output_of(curl.arg(format!("{}/v3/{method}", self.urls)))?)?)
    }
}

impl Drop for EtcdCluster {
    fn drop(&mut self) {
        let _ = Command::new(SCRIPT).arg("down").arg(self.folder.path()).status();
    }
}

/// What a [`Cable`] holds back until it is mended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Held {
    Nothing,
    Replies,
    Everything,
}

type Trigger = Box<dyn FnMut(&[u8]) -> Option<Held> + Send>;

/// A proxy for one member.
pub struct Cable {
    pub url: String,
    line: Arc<Line>,
    _proxy: JoinSet<std::io::Result<()>>,
}

struct Line {
    held: watch::Sender<Held>,
    trigger: Mutex<Trigger>,
    carriers: Mutex<JoinSet<std::io::Result<()>>>,
}

impl Drop for Cable {
    fn drop(&mut self) {
        self.sever();
    }
}

impl Line {
    fn carriers(&self) -> MutexGuard<'_, JoinSet<std::io::Result<()>>> {
        self.carriers.lock().expect("nothing panics under this lock")
    }

    async fn carry(
        self: Arc<Self>,
        (mut from, mut to): (OwnedReadHalf, OwnedWriteHalf),
        are_requests: bool,
    ) -> std::io::Result<()> {
        let (mut buffer, mut held) = (vec![0; 64 << 10], self.held.subscribe());
        while let length @ 1.. = from.read(&mut buffer).await? {
            let bytes = &buffer[..length];
            let judge = || self.trigger.lock().expect("triggers do not panic")(bytes);
            if let Some(what) = are_requests.then(judge).flatten() {
                self.held.send_replace(what);
            }
            let passes = |it: &Held| *it == Held::Nothing || (are_requests && *it == Held::Replies);
            held.wait_for(passes).await.map(drop).map_err(std::io::Error::other)?;
            to.write_all(bytes).await?;
        }
        Ok(())
    }
}

impl Cable {
    pub async fn to(etcd: &EtcdCluster) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let (held, trigger) = (watch::Sender::new(Held::Nothing), Box::new(|_: &[u8]| None));
        let line =
            Arc::new(Line { held, trigger: Mutex::new(trigger), carriers: Mutex::default() });
        let (shared, member) = (line.clone(), etcd.urls.replace("http://", ""));
        let mut proxy = JoinSet::new();
        proxy.spawn(async move {
            loop {
                let (near, far) = (listener.accept().await?.0, TcpStream::connect(&member).await?);
                near.set_nodelay(true).and(far.set_nodelay(true))?;
                let (near, far) = (near.into_split(), far.into_split());
                shared.carriers().spawn(shared.clone().carry((near.0, far.1), true));
                shared.carriers().spawn(shared.clone().carry((far.0, near.1), false));
            }
        });
        Ok(Self { url, line, _proxy: proxy })
    }

    pub fn hold(&self, what: Held) {
        self.line.held.send_replace(what);
    }

    /// Lets `trigger` see each piece of a request, and change what is held from that piece on.
    pub fn react(&self, trigger: impl FnMut(&[u8]) -> Option<Held> + Send + 'static) {
        *self.line.trigger.lock().expect("triggers do not panic") = Box::new(trigger);
    }

    /// Ends the connections, with all that they hold, and lets new ones through.
    pub fn sever(&self) {
        self.line.carriers().abort_all();
        self.mend();
    }

    pub fn mend(&self) {
        self.react(|_| None);
        self.hold(Held::Nothing);
    }
}
