//! The store's files: a lock, a format version, the fingerprints of the keys that it needs, and
//! sled opened so that it survives power cuts.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::StorageError;
use crate::backend::files::{at, write_private_file};
use crate::backend::{Fingerprint, KeyRing, key_file};

const FORMAT: u32 = 1;
const FINGERPRINTS: &str = "fingerprints";
/// With values of at most 64 KiB, no page then grows into a blob file, which sled never syncs.
const SEGMENT_BYTES: usize = 8 << 20;
/// Reads come from the store's memory, so sled needs only the two ends of the log.
const CACHE_BYTES: u64 = 8 << 20;

pub struct Folder {
    pub db: sled::Db,
    pub keys: KeyRing,
    needed_keys: Vec<Fingerprint>,
    path: PathBuf,
    db_file: File,
    /// Last, so that it is released only after sled has closed.
    _lock: File,
}

fn sync(path: &Path) -> Result<(), StorageError> {
    File::open(path).and_then(|file| file.sync_all()).map_err(at(path))
}

fn from_sled(path: &Path, error: sled::Error) -> StorageError {
    match error {
        sled::Error::Io(error) => at(path)(error),
        other => StorageError::Damaged { path: path.join("db"), problem: other.to_string() },
    }
}

impl Folder {
    pub fn open(data_dir: &Path, key_path: &Path) -> Result<Self, StorageError> {
        let lock = lock(data_dir)?;
        let (path, format) = (data_dir.join("store"), data_dir.join("format"));
        // The format is recorded last, so without it nothing was ever acknowledged.
        let established = check_format(&format)?;
        if established && !path.join("db").exists() {
            let problem = "the file is missing".into();
            return Err(StorageError::Damaged { path: path.join("db"), problem });
        }
        let mut needed_keys = read_fingerprints(&path.join(FINGERPRINTS))?;
        if !established && needed_keys.is_empty() {
            key_file::create(key_path)?;
        }
        // Before anything is written: a refusal leaves the store as it was.
        let keys = key_file::read(key_path, &needed_keys)?;
        if !needed_keys.contains(&keys.current()) {
            needed_keys.push(keys.current());
            record_fingerprints(&path.join(FINGERPRINTS), &needed_keys)?;
        }
        remove_unfinished_snapshots(&path).map_err(at(&path))?;
        let config = sled::Config::new()
            .path(&path)
            .segment_size(SEGMENT_BYTES)
            .cache_capacity(CACHE_BYTES)
            .mode(sled::Mode::LowSpace)
            .flush_every_ms(Some(500));
        let db = config.open().map_err(|error| from_sled(&path, error))?;
        let db_file = File::open(path.join("db")).map_err(at(&path))?;
        let folder = Self { db, keys, needed_keys, path, db_file, _lock: lock };
        if !established {
            folder.sync()?;
            sync(&folder.path.join("conf"))?;
            sync(&folder.path)?;
            write_private_file(&format, &format!("{FORMAT}\n")).map_err(at(&format))?;
            sync(&data_dir.join(".."))?;
        }
        Ok(folder)
    }

    /// Records that nothing live is encrypted with any key but the current one.
    pub fn release_old_keys(&mut self) -> Result<(), StorageError> {
        if self.needed_keys == [self.keys.current()] {
            return Ok(());
        }
        self.needed_keys = vec![self.keys.current()];
        // What a killed process wrote may have been read back without ever having been synced.
        self.sync()?;
        record_fingerprints(&self.path.join(FINGERPRINTS), &self.needed_keys)
    }

    /// sled's own flush only starts the write-out on Linux.
    pub fn sync(&self) -> Result<(), StorageError> {
        self.db.flush().map_err(|error| self.error(error))?;
        self.db_file.sync_data().map_err(at(&self.path))
    }

    pub fn error(&self, error: sled::Error) -> StorageError {
        from_sled(&self.path, error)
    }

    pub fn damaged(&self, problem: String) -> StorageError {
        StorageError::Damaged { path: self.path.join("db"), problem }
    }
}

/// Creates `data_dir`, and keeps other processes out of it for as long as the result is open.
pub fn lock(data_dir: &Path) -> Result<File, StorageError> {
    fs::create_dir_all(data_dir).map_err(at(data_dir))?;
    let path = data_dir.join("lock");
    let file = File::options().create(true).append(true).open(&path).map_err(at(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StorageError::InUse { path: data_dir.into() }),
        Err(TryLockError::Error(error)) => Err(at(&path)(error)),
    }
}

/// Whether a format is recorded. One that this version cannot read is an error.
fn check_format(path: &Path) -> Result<bool, StorageError> {
    let Some(text) = read_if_present(path)? else { return Ok(false) };
    match text.trim().parse() {
        Ok(FORMAT) => Ok(true),
        Ok(found) if found > FORMAT => {
            Err(StorageError::NewerFormat { path: path.into(), found, supported: FORMAT })
        }
        _ => Err(StorageError::Damaged {
            path: path.into(),
            problem: format!("it should hold a format version, such as {FORMAT}"),
        }),
    }
}

fn read_if_present(path: &Path) -> Result<Option<String>, StorageError> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).map_err(at(path)),
    }
}

fn read_fingerprints(path: &Path) -> Result<Vec<Fingerprint>, StorageError> {
    let text = read_if_present(path)?.unwrap_or_default();
    text.split_whitespace().map(str::parse).collect::<Result<_, _>>().map_err(|_| {
        let problem = "it should list the fingerprints of encryption keys".into();
        StorageError::Damaged { path: path.into(), problem }
    })
}

fn record_fingerprints(path: &Path, keys: &[Fingerprint]) -> Result<(), StorageError> {
    let text: String = keys.iter().map(|key| format!("{key}\n")).collect();
    write_private_file(path, &text).map_err(at(path))
}

/// A kill during start-up leaves one behind, and sled then reports corruption for ever.
fn remove_unfinished_snapshots(store: &Path) -> io::Result<()> {
    fs::create_dir_all(store)?;
    for entry in fs::read_dir(store)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
