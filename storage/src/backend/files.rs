//! Small files that must survive a power cut and stay private.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::StorageError;

pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> StorageError {
    move |error| StorageError::Io { path: path.into(), error }
}

pub(super) fn sync(path: &Path) -> Result<(), StorageError> {
    fs::File::open(path).and_then(|file| file.sync_all()).map_err(at(path))
}

pub(super) fn read_if_present(path: &Path) -> Result<Option<String>, StorageError> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(|bytes| Some(String::from_utf8_lossy(&bytes).into())).map_err(at(path)),
    }
}

/// Removes a file or a whole folder, if there is one.
pub(super) fn remove(path: &Path) -> Result<(), StorageError> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(at(path)),
    }
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Replaces a file atomically and durably with one that only its owner can read.
pub fn write_private_file(path: &Path, text: &str) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    create_private_folder(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    fs::File::open(folder)?.sync_all()
}
