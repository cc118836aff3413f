//! `insula compact`.

use insula_storage::backend::Sled;

use crate::client::print;
use crate::data_dir::Options;

pub fn run(options: Options) -> anyhow::Result<()> {
    let log = options.data_dir.join("store/db");
    let mebibytes = || log.metadata().map_or(0.0, |it| it.len() as f64 / f64::from(1 << 20));
    let before = mebibytes();
    Sled::compact(&options.data_dir, &options.key_file())?;
    print(&format!("compacted {} from {before:.1} MiB to {:.1} MiB\n", log.display(), mebibytes()))
}
