//! The flags of the commands that work on a server's files.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// The data directory of the server.
    #[arg(long, value_name = "DIR", default_value = ".insula")]
    pub data_dir: PathBuf,
    /// The keys that encrypt its Secrets [default: DIR/keys/encryption.keys]
    #[arg(long, value_name = "FILE")]
    encryption_key_file: Option<PathBuf>,
}

impl Options {
    pub fn key_file(&self) -> PathBuf {
        self.encryption_key_file.clone().unwrap_or_else(|| insula::default_key_file(&self.data_dir))
    }
}
