//! `insula compact` and `insula rotate-key`, which work on a server's files.

use std::path::PathBuf;

use anyhow::ensure;
use insula_storage::backend::{Sled, holds_store};

use crate::output::print;

#[derive(clap::Args)]
pub struct Options {
    /// The data directory of the server.
    #[arg(long, value_name = "DIR", default_value = ".insula")]
    data_dir: PathBuf,
    /// The keys that encrypt its Secrets [default: DIR/keys/encryption.keys]
    #[arg(long, value_name = "FILE")]
    encryption_key_file: Option<PathBuf>,
}

impl Options {
    fn key_file(&self) -> PathBuf {
        self.encryption_key_file.clone().unwrap_or_else(|| insula::default_key_file(&self.data_dir))
    }
}

pub fn compact(options: Options) -> anyhow::Result<()> {
    let folder = &options.data_dir;
    ensure!(
        holds_store(folder),
        "{} holds no store; name the server's data directory with --data-dir",
        folder.display()
    );
    let log = folder.join("store/db");
    let mebibytes = || log.metadata().map_or(0.0, |it| it.len() as f64 / f64::from(1 << 20));
    let before = mebibytes();
    Sled::compact(folder, &options.key_file())?;
    print(&format!("compacted {} from {before:.1} MiB to {:.1} MiB\n", log.display(), mebibytes()))
}

pub fn rotate_key(options: Options) -> anyhow::Result<()> {
    let file = options.key_file();
    let name = file.display();
    ensure!(
        !matches!(file.try_exists(), Ok(false)),
        "there is no {name}; give the same --data-dir or --encryption-key-file as `insula start` has"
    );
    let key = insula::rotate_key(&file)?;
    print(&format!("added the key {key} to {name}; the next start re-encrypts Secrets\n"))
}
