//! The store's files: a lock, a format version, and sled opened so that it survives power cuts.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::StorageError;

const FORMAT: u32 = 1;
/// With values of at most 64 KiB, no page then grows into a blob file, which sled never syncs.
const SEGMENT_BYTES: usize = 8 << 20;
/// Reads come from the store's memory, so sled needs only the two ends of the log.
const CACHE_BYTES: u64 = 8 << 20;

pub struct Folder {
    pub db: sled::Db,
    path: PathBuf,
    db_file: File,
    /// Last, so that it is released only after sled has closed.
    _lock: File,
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StorageError {
    move |error| StorageError::Io { path: path.into(), error }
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
    pub fn open(data_dir: &Path) -> Result<Self, StorageError> {
        let lock = lock(data_dir)?;
        let (path, format) = (data_dir.join("store"), data_dir.join("format"));
        // The format is recorded last, so without it nothing was ever acknowledged.
        let established = check_format(&format)?;
        if established && !path.join("db").exists() {
            let problem = "the file is missing".into();
            return Err(StorageError::Damaged { path: path.join("db"), problem });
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
        let folder = Self { db, path, db_file, _lock: lock };
        if !established {
            folder.sync()?;
            sync(&folder.path.join("conf"))?;
            sync(&folder.path)?;
            record_format(&format).map_err(at(&format))?;
            sync(data_dir)?;
            sync(&data_dir.join(".."))?;
        }
        Ok(folder)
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
    let file = File::create(&path).map_err(at(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StorageError::InUse { path: data_dir.into() }),
        Err(TryLockError::Error(error)) => Err(at(&path)(error)),
    }
}

/// Whether a format is recorded. One that this version cannot read is an error.
fn check_format(path: &Path) -> Result<bool, StorageError> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        text => text.map_err(at(path))?,
    };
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

fn record_format(path: &Path) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    writeln!(file, "{FORMAT}")?;
    file.sync_all()?;
    fs::rename(draft, path)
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
