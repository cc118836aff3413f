//! `insula backup`.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::{AsyncBufRead, AsyncBufReadExt};
use insula_storage::backend::backup::{self, Summary};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::client::{self, Client};
use crate::output::{print, progress};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Options {
    /// Where to put the backup. A file that is there is replaced, but only by a whole backup.
    file: PathBuf,
    #[command(flatten)]
    server: client::Options,
}

pub async fn run(Options { file, server }: Options) -> anyhow::Result<()> {
    let server = Client::connect(&server).await?;
    let mut stop = crate::stop::Signals::catch()?;
    let summary = tokio::select! {
        saved = save(&server, &file) => saved,
        () = stop.next() => Err(anyhow!("interrupted")),
    };
    let summary = summary.with_context(|| format!("no backup was saved to {}", file.display()))?;
    let (name, Summary { objects, revision, .. }) = (file.display(), &summary);
    print(&format!("saved {objects} objects at revision {revision} to {name}\n"))?;
    print(&match summary.key() {
        Some(key) => format!(
            "Its Secrets are encrypted. It cannot be restored without the encryption key {key}, \
             which is not in it: keep a copy of the server's keys/ folder and key file.\n"
        ),
        None => "It holds no Secret. To keep kubeconfigs and tokens valid after a restore, keep a \
                 copy of the server's keys/ folder.\n"
            .into(),
    })
}

/// The backup gets its name only when it is whole, checked and durable.
async fn save(server: &Client, path: &Path) -> anyhow::Result<Summary> {
    ensure!(path != "-", "a backup cannot go to standard output; name a file");
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    ensure!(!path.exists() || path.is_file(), "that is not a regular file; name one");
    let folder = path.parent().unwrap_or(&path);
    let mut draft = tempfile::Builder::new().prefix(".insula-partial-").tempfile_in(folder)?;
    let summary = receive(server.download("/clusters/root/backup").await?, &mut draft).await?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(folder)?.sync_all()?;
    Ok(summary)
}

/// Copies the bytes to `file`, and checks them on the way.
async fn receive(body: impl AsyncBufRead, file: &mut impl Write) -> anyhow::Result<Summary> {
    let (mut body, (reader, mut checker)) = (pin!(body), io::pipe()?);
    let verdict = spawn_blocking(|| backup::verify(BufReader::new(reader), progress("received")));
    loop {
        let Ok(bytes) = timeout(PATIENCE, body.fill_buf()).await else {
            bail!("the server has sent nothing for {PATIENCE:?}; look at its log, and try again");
        };
        let bytes = bytes.context("the server broke off")?;
        file.write_all(bytes)?;
        // The checker hangs up only when it has a complaint.
        if bytes.is_empty() || checker.write_all(bytes).is_err() {
            break;
        }
        let taken = bytes.len();
        body.consume_unpin(taken);
    }
    drop(checker);
    verdict.await?.context("what the server sent cannot be used")
}
