//! `insula rotate-key`.

use crate::data_dir::Options;

pub fn run(options: Options) -> anyhow::Result<()> {
    let path = options.key_file();
    let key = insula::rotate_key(&path)?;
    println!("added the key {key} to {}; the next start re-encrypts Secrets", path.display());
    Ok(())
}
