//! The file that holds a [`KeyRing`].

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::files::{at, write_private_file};
use super::{Fingerprint, KeyRing, StorageError};

const HEADING: &str = "\
# The keys that insula encrypts Secrets with: one a line, 32 bytes in base64. The last is current.
# Keep a copy. Without them, neither the store nor its backups can be read.
";

/// Makes the file with one key, unless something is there already.
pub fn create(path: &Path) -> Result<(), StorageError> {
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    write_private_file(path, &format!("{HEADING}{}\n", KeyRing::new_line())).map_err(at(path))
}

/// Reads a ring that must have the `needed` keys.
pub fn read(path: &Path, needed: &[Fingerprint]) -> Result<KeyRing, StorageError> {
    let ring = fs::read(path).and_then(|bytes| parse(&String::from_utf8_lossy(&bytes)));
    let is_missing = |key: &&Fingerprint| !ring.as_ref().is_ok_and(|ring| ring.contains(**key));
    match needed.iter().find(is_missing) {
        None => ring.map_err(at(path)),
        Some(&key) => {
            let problem =
                ring.map_or_else(|error| error.to_string(), |_| "it lacks that key".into());
            Err(StorageError::MissingKey { path: path.into(), key, problem })
        }
    }
}

/// Adds a new current key, and keeps the rest of the file, its owner and a link to it as they are.
pub fn rotate(path: &Path) -> Result<Fingerprint, StorageError> {
    let rotated = path.canonicalize().and_then(|path| {
        // The file is replaced, so it is its folder that keeps two rotations apart.
        let folder = File::open(path.parent().unwrap_or(&path))?;
        folder.lock()?;
        let (old, _before) = (fs::read_to_string(&path)?, path.metadata()?);
        parse(&old)?;
        let end = if old.contains("\r\n") { "\r\n" } else { "\n" };
        let new = format!("{}{end}{}{end}", old.trim_end(), KeyRing::new_line());
        write_private_file(&path, &new)?;
        #[cfg(unix)]
        std::os::unix::fs::chown(&path, Some(std::os::unix::fs::MetadataExt::uid(&_before)), None)?;
        Ok(parse(&new)?.current())
    });
    rotated.map_err(at(path))
}

fn parse(text: &str) -> io::Result<KeyRing> {
    KeyRing::parse(text).map_err(io::Error::other)
}
