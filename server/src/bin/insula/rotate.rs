//! `insula rotate-key`.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// The data directory of the server.
    #[arg(long, value_name = "DIR", default_value = ".insula")]
    data_dir: PathBuf,
    /// The file to add the key to [default: DIR/keys/encryption.keys]
    #[arg(long, value_name = "FILE")]
    encryption_key_file: Option<PathBuf>,
}

pub fn run(Options { data_dir, encryption_key_file }: Options) -> anyhow::Result<()> {
    let path = encryption_key_file.unwrap_or_else(|| insula::default_key_file(&data_dir));
    let key = insula::rotate_key(&path)?;
    println!("added the key {key} to {}; the next start re-encrypts Secrets", path.display());
    Ok(())
}
