//! The data directory: its lock, its format, the keys that it needs, and the replacement of its
//! store as a whole.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::folder::{Folder, SEGMENT_BYTES};
use super::log::Log;
use super::mark::{Mark, MarkFile};
use crate::backend::files::{at, read_if_present, remove, sync, write_private_file};
use crate::backend::{Fingerprint, KeyRing, journal, key_file};
use crate::{Object, Revision, StorageError};

const FORMAT_VERSION: u32 = 1;
const FORMAT: &str = "format";
const HEAD: &str = "head";
const STORE: &str = "store";
const NEXT_STORE: &str = "store.rewriting";
const FORMER_STORE: &str = "store.replaced";
const RESTORING: &str = "restoring";
const FINGERPRINTS: &str = "fingerprints";
/// Any of these shows that a directory has, or has had, a store.
const TRACES: [&str; 4] = [FORMAT, HEAD, STORE, FORMER_STORE];

pub struct Directory {
    path: PathBuf,
    pub keys: KeyRing,
    needed_keys: Vec<Fingerprint>,
    _lock: File,
}

/// A data directory that is set aside for a restore. Until that has finished, nothing opens it.
pub struct Vacancy {
    path: PathBuf,
    lock: File,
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

pub fn holds_store(data_dir: &Path) -> bool {
    TRACES.iter().any(|name| data_dir.join(name).exists())
}

/// The size of the store's files, as far as they can be seen.
pub fn bytes_on_disk(data_dir: &Path) -> u64 {
    let entries = data_dir.join(STORE).read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|file| file.len()).sum()
}

impl Directory {
    /// Also gives what the store must hold. That is unknown for one that has no `head` file.
    pub fn open(data_dir: &Path, key_path: &Path) -> Result<(Self, Option<Mark>), StorageError> {
        let (lock, store) = (lock(data_dir)?, data_dir.join(STORE));
        if data_dir.join(RESTORING).exists() {
            return Err(StorageError::HalfRestored { path: data_dir.into() });
        }
        // The format is recorded last, so without it nothing was ever acknowledged.
        let has_format = check_format(&data_dir.join(FORMAT))?;
        let mark = Mark::read(&data_dir.join(HEAD))?;
        let is_established = has_format || mark.is_some_and(|mark| mark.revision != Revision(0));
        finish_replacement(data_dir)?;
        if is_established && !store.join("db").exists() {
            return Err(StorageError::damaged(&store.join("db"), "the file is missing"));
        }
        let mut needed_keys = read_fingerprints(&store)?;
        if !is_established && needed_keys.is_empty() {
            key_file::create(key_path)?;
        }
        // Before anything is written: a refusal leaves the store as it was.
        let keys = key_file::read(key_path, &needed_keys)?;
        // If the list was lost, only loading can tell whether these are the right keys.
        let is_list_lost = is_established && needed_keys.is_empty();
        if !is_list_lost && !needed_keys.contains(&keys.current()) {
            needed_keys.push(keys.current());
            record_fingerprints(&store, &needed_keys)?;
        }
        let mark = mark.or((!is_established).then(Mark::default));
        Ok((Self { path: data_dir.into(), keys, needed_keys, _lock: lock }, mark))
    }

    pub fn store(&self) -> PathBuf {
        self.path.join(STORE)
    }

    /// Records that the store durably holds this much, and nothing under an old key.
    pub fn establish(&mut self, mark: Mark) -> Result<MarkFile, StorageError> {
        if self.needed_keys != [self.keys.current()] {
            record_fingerprints(&self.store(), &[self.keys.current()])?;
            self.needed_keys = vec![self.keys.current()];
        }
        let (mark_file, format) =
            (MarkFile::create(self.path.join(HEAD), mark)?, self.path.join(FORMAT));
        if !format.exists() {
            write_private_file(&format, &format!("{FORMAT_VERSION}\n")).map_err(at(&format))?;
            sync(&self.path.join(".."))?;
        }
        Ok(mark_file)
    }

    /// Whether the log could grow by a segment. Short of that, it would fail again at once.
    pub fn probe_room(&self) -> Result<(), StorageError> {
        let end = self.store().join("db").metadata().map_or(0, |db| db.len());
        let probe = |file: File| {
            file.write_all_at(&vec![1; SEGMENT_BYTES], end)?;
            file.sync_data()
        };
        tempfile::tempfile_in(&self.path).and_then(probe).map_err(at(&self.path))
    }

    /// Puts a new store with just these objects in the place of the old one, which must be closed.
    /// After a crash, one of the two is there whole.
    pub fn replace_store<'a>(
        &self,
        head: Revision,
        objects: impl Iterator<Item = &'a Object>,
    ) -> Result<(), StorageError> {
        finish_replacement(&self.path)?;
        let (store, next) = (self.store(), self.path.join(NEXT_STORE));
        remove(&next)?;
        if let Err(error) = self.write_store(&next, head, objects) {
            return remove(&next).and(Err(error));
        }
        if store.exists() {
            rename(&self.path, STORE, FORMER_STORE)?;
        }
        rename(&self.path, NEXT_STORE, STORE)?;
        finish_replacement(&self.path)
    }

    fn write_store<'a>(
        &self,
        folder: &Path,
        head: Revision,
        objects: impl Iterator<Item = &'a Object>,
    ) -> Result<(), StorageError> {
        let (mut log, mut entries) = (Log::open(Folder::open(folder)?)?, Vec::new());
        for object in objects {
            journal::put_again(object, &self.keys, &mut entries);
            if entries.len() > 1 {
                log.write([(head, &entries.remove(0))], 0)?;
            }
        }
        // Even without objects, an entry has to carry the revision.
        if head != Revision(0) {
            log.write([(head, &entries.pop().unwrap_or_default())], 0)?;
        }
        log.folder.sync()?;
        record_fingerprints(folder, &[self.keys.current()])
    }
}

impl Vacancy {
    /// Refuses a directory that holds a store, other than the remains of a restore.
    pub fn check(data_dir: &Path) -> Result<(), StorageError> {
        match holds_store(data_dir) && !data_dir.join(RESTORING).exists() {
            true => Err(StorageError::Occupied { place: data_dir.display().to_string() }),
            false => Ok(()),
        }
    }

    pub fn claim(data_dir: &Path) -> Result<Self, StorageError> {
        let (lock, sign) = (lock(data_dir)?, data_dir.join(RESTORING));
        Self::check(data_dir)?;
        write_private_file(&sign, "").map_err(at(&sign))?;
        TRACES.iter().try_for_each(|name| remove(&data_dir.join(name)))?;
        Ok(Self { path: data_dir.into(), lock })
    }

    /// Makes the store. The objects keep their revisions.
    pub fn fill(
        self,
        keys: KeyRing,
        head: Revision,
        objects: &[Object],
    ) -> Result<(), StorageError> {
        let Self { path, lock } = self;
        let mut directory = Directory { path, keys, needed_keys: Vec::new(), _lock: lock };
        directory.replace_store(head, objects.iter())?;
        directory.establish(Mark::at(head, objects.len() as u64))?;
        remove(&directory.path.join(RESTORING))?;
        sync(&directory.path)
    }
}

fn rename(data_dir: &Path, from: &str, to: &str) -> Result<(), StorageError> {
    fs::rename(data_dir.join(from), data_dir.join(to)).map_err(at(&data_dir.join(from)))?;
    sync(data_dir)
}

/// The old store is moved aside only when the next one is whole.
fn finish_replacement(data_dir: &Path) -> Result<(), StorageError> {
    let has = |name| data_dir.join(name).exists();
    if !has(STORE) && has(FORMER_STORE) && has(NEXT_STORE) {
        rename(data_dir, NEXT_STORE, STORE)?;
    }
    let spent = [NEXT_STORE, FORMER_STORE].into_iter().filter(|_| has(STORE));
    spent.map(|name| data_dir.join(name)).try_for_each(|path| remove(&path))
}

/// Whether a format is recorded. One that this version cannot read is an error.
fn check_format(path: &Path) -> Result<bool, StorageError> {
    let Some(text) = read_if_present(path)? else { return Ok(false) };
    match text.trim().parse() {
        Ok(FORMAT_VERSION) => Ok(true),
        Ok(found) if found > FORMAT_VERSION => {
            Err(StorageError::NewerFormat { path: path.into(), found, supported: FORMAT_VERSION })
        }
        _ => Err(StorageError::damaged(
            path,
            format_args!("it should hold a format version, such as {FORMAT_VERSION}"),
        )),
    }
}

fn read_fingerprints(store: &Path) -> Result<Vec<Fingerprint>, StorageError> {
    let path = store.join(FINGERPRINTS);
    let text = read_if_present(&path)?.unwrap_or_default();
    text.split_whitespace().map(str::parse).collect::<Result<_, _>>().map_err(|()| {
        let why =
            "it should list the fingerprints of encryption keys, and is made again if deleted";
        StorageError::damaged(&path, why)
    })
}

fn record_fingerprints(store: &Path, keys: &[Fingerprint]) -> Result<(), StorageError> {
    let (path, text) = (store.join(FINGERPRINTS), keys.iter().map(|key| format!("{key}\n")));
    write_private_file(&path, &text.collect::<String>()).map_err(at(&path))
}
