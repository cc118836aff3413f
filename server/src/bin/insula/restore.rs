//! `insula restore`. All that can be checked is checked before anything is written.

use std::fs::{self, File};
use std::io::{BufReader, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use insula::{Clock, StorageError, SystemClock, default_key_file, write_private_file};
use insula_storage::backend::{
    Etcd, Fingerprint, KeyRing, Vacancy, backup, create_private_folder, key_file,
};

use crate::output::{print, progress};

#[derive(clap::Args)]
pub struct Options {
    /// A file made by `insula backup`.
    file: PathBuf,
    /// The data directory to make. One that holds a store is refused.
    #[arg(long, value_name = "DIR", default_value = ".insula")]
    data_dir: PathBuf,
    /// The old server's keys/ folder, to copy into DIR: its Secrets can then be read, and its
    /// kubeconfigs and tokens stay valid. May also be just its encryption key file
    /// [default: what DIR/keys/ already holds]
    #[arg(long, value_name = "PATH")]
    keys: Option<PathBuf>,
    /// A key file that is to stay outside DIR. Give `insula start` the same one.
    #[arg(long, value_name = "FILE")]
    encryption_key_file: Option<PathBuf>,
    #[command(flatten)]
    etcd: crate::etcd::Options,
}

/// The files that the new data directory gets.
struct Keys {
    /// Each one's new path, and its text.
    files: Vec<(PathBuf, String)>,
    /// Where the encryption keys are now, if anywhere.
    key_file: PathBuf,
}

impl Keys {
    fn gather(options: &Options) -> anyhow::Result<Self> {
        let own_key_file = default_key_file(&options.data_dir);
        let mut copies = Vec::new();
        match &options.keys {
            Some(folder) if folder.is_dir() => {
                // The old data directory is easily given in place of its keys/.
                let inner = folder.join("keys");
                let folder = if inner.is_dir() { &inner } else { folder };
                for entry in fs::read_dir(folder).with_context(|| named(folder))? {
                    let entry = entry?;
                    copies.push((entry.path(), own_key_file.with_file_name(entry.file_name())));
                }
                copies.retain(|(from, _)| from.is_file());
                ensure!(
                    !copies.is_empty(),
                    "{} holds no keys; name the old server's keys/ folder",
                    folder.display()
                );
            }
            file => copies.extend(file.clone().map(|file| (file, own_key_file.clone()))),
        }
        let copied = copies.iter().find(|(_, to)| *to == own_key_file).map(|(from, _)| from);
        let key_file = options.encryption_key_file.as_ref().or(copied).unwrap_or(&own_key_file);
        let read = |(from, to): &(PathBuf, PathBuf)| {
            Ok((to.clone(), fs::read_to_string(from).with_context(|| named(from))?))
        };
        let files = copies.iter().map(read).collect::<anyhow::Result<_>>()?;
        Ok(Self { files, key_file: key_file.clone() })
    }

    fn ensure_none_is_replaced(&self) -> anyhow::Result<()> {
        for (path, text) in self.files.iter().filter(|(path, _)| path.exists()) {
            let is_same = fs::read_to_string(path).with_context(|| named(path))? == *text;
            ensure!(
                is_same,
                "{} holds another key, and keys are never overwritten; choose a new --data-dir",
                path.display()
            );
        }
        Ok(())
    }

    /// The keys to read a backup with, if it `needs` any.
    fn ring(&self, needs: Option<Fingerprint>) -> anyhow::Result<KeyRing> {
        if needs.is_none() && !self.key_file.exists() {
            return Ok(KeyRing::ephemeral());
        }
        key_file::read(&self.key_file, needs.as_slice()).map_err(|error| match error {
            StorageError::MissingKey { path, key, problem } => anyhow!(
                "the backup's Secrets need the encryption key with fingerprint {key} from {}: \
                 {problem}; name the old server's keys/ folder with --keys, or its key file with \
                 --encryption-key-file",
                path.display()
            ),
            other => other.into(),
        })
    }

    fn install(&self) -> anyhow::Result<()> {
        for (path, text) in self.files.iter().filter(|(path, _)| !path.exists()) {
            write_private_file(path, text).with_context(|| named(path))?;
        }
        Ok(())
    }
}

fn named(path: &Path) -> String {
    path.display().to_string()
}

/// This blocks.
pub fn run(options: Options) -> anyhow::Result<()> {
    let keys = Keys::gather(&options)?;
    let (etcd, file, data_dir) = (options.etcd.settings(), &options.file, &options.data_dir);
    let unusable = || format!("cannot restore {}", file.display());
    if etcd.is_none() {
        Vacancy::check(data_dir)?;
    }
    keys.ensure_none_is_replaced()?;
    let is_stream = file == "-" || file.exists() && !file.is_file();
    ensure!(!is_stream, "{}: it is read twice, so name a regular file", unusable());
    let mut input = BufReader::new(File::open(file).with_context(unusable)?);
    let summary = backup::verify(&mut input, progress("checked")).with_context(unusable)?;
    input.rewind().with_context(unusable)?;
    let objects = backup::read(input, &keys.ring(summary.key())?).with_context(unusable)?;
    let head = summary.revision_to_restore_at(SystemClock.now());

    let place = match etcd {
        Some(settings) => {
            Etcd::restore(&settings, &keys.key_file, head, &objects)?;
            keys.install()?;
            insula::mark_as_replica(data_dir, &settings)?;
            format!("etcd, with the keys in {}", data_dir.display())
        }
        None => {
            create_private_folder(data_dir).with_context(|| named(data_dir))?;
            let vacancy = Vacancy::claim(data_dir)?;
            keys.install()?;
            key_file::create(&keys.key_file)?;
            vacancy.fill(key_file::read(&keys.key_file, &[])?, head, &objects)?;
            named(data_dir)
        }
    };
    print(&format!("restored {} objects to {place}\n", objects.len()))?;
    if !data_dir.join("keys/ca.key").exists() {
        print("Without the old keys/ folder, old kubeconfigs and tokens will not be accepted.\n")?;
    }
    Ok(())
}
