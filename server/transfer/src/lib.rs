//! What `insula ws export` writes and `insula ws import` reads.
//!
//! An export is lines of JSON: a [`Header`], an [`Entry`] for each object in the order of creation,
//! and a last line with their number and a checksum. [`Renaming`] makes the objects of a copy refer
//! to each other rather than to their originals.

mod file;
mod renaming;

pub use file::{Entry, Export, Header, MEDIA_TYPE, MOST_BYTES, MOST_OBJECTS, Unreadable, Writer};
pub use renaming::Renaming;
