//! Reads the files that people write.

use std::path::Path;
use std::{fs, io};

use crate::StartError;

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark. The mark is not part of it.
pub fn read_text_file(path: &Path) -> io::Result<String> {
    let bytes = fs::read(path)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err(io::Error::other("it is not text; save it as UTF-8"));
    }
    Ok(text.into_owned())
}

/// Reads and parses a file that the operator named. Errors name it too.
pub fn read_file<T, E: ToString>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T, StartError> {
    let text =
        read_text_file(path).map_err(|error| StartError::File { path: path.into(), error })?;
    parse(&text).map_err(|why| unusable(path, &why.to_string()))
}

pub fn unusable(path: &Path, why: &str) -> StartError {
    StartError::File { path: path.into(), error: io::Error::other(why) }
}
