//! What the log must hold, noted outside it.
//!
//! sled takes damage for the torn end of its log, and silently drops all that follows. So each
//! commit, once it is durable, overwrites this one line. The line is not synced: after a power cut
//! it may be behind the log, but it is never ahead.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::backend::files::{at, read_if_present, write_private_file};
use crate::{Revision, StorageError};

#[derive(Clone, Copy, Default)]
pub struct Mark {
    /// The last one acknowledged; zero in a new store.
    pub revision: Revision,
    /// How many there were at that revision.
    pub objects: u64,
    /// The end of a later batch that was refused, but may have reached the log; otherwise zero.
    pub refused: Revision,
}

pub struct MarkFile {
    path: PathBuf,
    file: File,
}

impl Mark {
    pub fn at(revision: Revision, objects: u64) -> Self {
        Self { revision, objects, refused: Revision(0) }
    }

    pub fn read(path: &Path) -> Result<Option<Self>, StorageError> {
        let parse = |line: String| {
            let mut numbers = line.split(' ').map(|word| word.parse().ok());
            let [revision, objects, refused] = [(); 3].map(|()| numbers.next().flatten());
            let mark =
                Self { refused: Revision(refused?), ..Self::at(Revision(revision?), objects?) };
            (mark.line() == line).then_some(mark)
        };
        let damaged = || StorageError::damaged(path, "its checksum is wrong");
        read_if_present(path)?.map(|line| parse(line).ok_or_else(damaged)).transpose()
    }

    /// Always of the same length, so that writing it takes no new room on the disk.
    fn line(&self) -> String {
        let numbers =
            format!("{:020} {:020} {:020}", self.revision.0, self.objects, self.refused.0);
        format!("{numbers} {:08x}\n", crc32fast::hash(numbers.as_bytes()))
    }
}

impl MarkFile {
    /// Stores `mark` durably.
    pub fn create(path: PathBuf, mark: Mark) -> Result<Self, StorageError> {
        write_private_file(&path, &mark.line()).map_err(at(&path))?;
        Ok(Self { file: File::options().write(true).open(&path).map_err(at(&path))?, path })
    }

    pub fn note(&self, mark: Mark) -> Result<(), StorageError> {
        self.file.write_all_at(mark.line().as_bytes(), 0).map_err(at(&self.path))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}
