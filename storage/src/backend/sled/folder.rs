//! One folder of sled's, opened so that it survives power cuts.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::StorageError;
use crate::backend::files::{at, sync};

/// With values of at most 64 KiB, no page then grows into a blob file, which sled never syncs.
pub const SEGMENT_BYTES: usize = 8 << 20;
/// Reads come from the store's memory, so sled needs only the two ends of the log.
const CACHE_BYTES: u64 = 8 << 20;

pub struct Folder {
    pub db: sled::Db,
    pub db_file: File,
    /// Of that file.
    path: PathBuf,
}

fn from_sled(path: &Path, error: sled::Error) -> StorageError {
    match error {
        sled::Error::Io(error) => at(path)(original_of(&error).unwrap_or(error)),
        other => StorageError::damaged(path, other),
    }
}

/// sled passes an error between its threads as the text of its `Debug` form.
fn original_of(copy: &io::Error) -> Option<io::Error> {
    let code = copy.to_string().strip_prefix("Os { code: ")?.split(',').next()?.parse().ok()?;
    Some(io::Error::from_raw_os_error(code))
}

impl Folder {
    pub fn open(folder: &Path) -> Result<Self, StorageError> {
        let path = folder.join("db");
        check_small_files(folder)?;
        await_release(&path);
        let config = sled::Config::new()
            .path(folder)
            .segment_size(SEGMENT_BYTES)
            .cache_capacity(CACHE_BYTES)
            .mode(sled::Mode::LowSpace)
            .flush_every_ms(Some(500));
        let db = config.open().map_err(|error| from_sled(&path, error))?;
        sync(&folder.join("conf"))?;
        sync(folder)?;
        Ok(Self { db, db_file: File::open(&path).map_err(at(&path))?, path })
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
        StorageError::damaged(&self.path, problem)
    }
}

/// Linux keeps pages that it failed to write, and serves them as if they were on disk.
pub fn forget_cached_pages(folder: &Path) -> io::Result<()> {
    let _file = File::open(folder.join("db"))?;
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(&_file, 0, None, rustix::fs::Advice::DontNeed)?;
    Ok(())
}

/// sled's threads can keep the file locked for a moment after it was closed.
fn await_release(db: &Path) {
    let is_locked = || File::open(db).is_ok_and(|file| file.try_lock().is_err());
    for _ in (0..200).take_while(|_| is_locked()) {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// sled would say of these only that something is corrupt, and would go on saying so of a snapshot
/// or a `conf` that a kill during start-up left unfinished.
fn check_small_files(folder: &Path) -> Result<(), StorageError> {
    fs::create_dir_all(folder).map_err(at(folder))?;
    let is_new = !folder.join("db").metadata().is_ok_and(|db| db.len() > 0);
    for entry in fs::read_dir(folder).map_err(at(folder))? {
        let path = entry.map_err(at(folder))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Each ends in a CRC of all that comes before its trailer.
        let trailer = match &*name {
            name if name.ends_with(".generating") || (name == "conf" && is_new) => {
                fs::remove_file(&path).map_err(at(&path))?;
                continue;
            }
            name if name.starts_with("snap.") => 12,
            "conf" => 4,
            _ => continue,
        };
        let bytes = fs::read(&path).map_err(at(&path))?;
        let content = &bytes[..bytes.len().saturating_sub(trailer)];
        if content.is_empty() || !bytes.ends_with(&crc32fast::hash(content).to_le_bytes()) {
            return Err(StorageError::damaged(&path, "its checksum is wrong"));
        }
    }
    Ok(())
}
