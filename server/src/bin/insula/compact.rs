//! `insula compact`.

use std::path::PathBuf;

use insula_storage::backend::Sled;

use crate::client::print;

#[derive(clap::Args)]
pub struct Options {
    /// The data directory of a server that is stopped.
    #[arg(long, value_name = "DIR", default_value = ".insula")]
    data_dir: PathBuf,
    /// The keys that encrypt its Secrets [default: DIR/keys/encryption.keys]
    #[arg(long, value_name = "FILE")]
    encryption_key_file: Option<PathBuf>,
}

pub fn run(Options { data_dir, encryption_key_file }: Options) -> anyhow::Result<()> {
    let key_file = encryption_key_file.unwrap_or_else(|| insula::default_key_file(&data_dir));
    let log = data_dir.join("store/db");
    let mebibytes = || log.metadata().map_or(0.0, |it| it.len() as f64 / f64::from(1 << 20));
    let before = mebibytes();
    Sled::compact(&data_dir, &key_file)?;
    print(&format!("compacted {} from {before:.1} MiB to {:.1} MiB\n", log.display(), mebibytes()))
}
