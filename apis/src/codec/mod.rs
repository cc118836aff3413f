//! The encodings that request bodies arrive in. Each parser yields JSON for `Schema::decode`.

pub mod json;
pub mod protobuf;
pub mod yaml;

use serde_json::map::Entry;
use serde_json::{Map, Value};

use crate::schema::trail::{Findings, Trail};

/// How deep lists and objects may nest. It stays below serde_json's limit of 128, so that an object
/// can be read back even from inside a review.
pub(crate) const MAX_DEPTH: usize = 125;

pub(crate) const TOO_DEEP: &str = "exceeded max depth";

#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub value: Value,
    /// The paths of keys that appear more than once. The last value wins.
    pub duplicates: Vec<String>,
}

/// Fills the objects of one document.
struct Builder {
    duplicates: Findings,
    /// An object takes hundreds of bytes of memory however few it took on the wire.
    objects_left: usize,
}

impl Builder {
    fn new(input: &[u8]) -> Self {
        Self { duplicates: Findings::default(), objects_left: (input.len() / 20).max(150_000) }
    }

    /// Accounts for an object that is about to get an entry.
    fn grow(&mut self, object: &Map<String, Value>) -> Result<(), &'static str> {
        let left = self.objects_left.checked_sub(object.is_empty().into());
        self.objects_left = left.ok_or("the document has too many objects")?;
        Ok(())
    }

    fn insert(
        &mut self,
        object: &mut Map<String, Value>,
        trail: &Trail,
        (key, value): (String, Value),
    ) -> Result<(), &'static str> {
        self.grow(object)?;
        match object.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(value)),
            Entry::Occupied(mut entry) => {
                self.duplicates.add(&Trail::Key(trail, entry.key()));
                entry.insert(value);
            }
        }
        Ok(())
    }

    fn finish(self, value: Value) -> Parsed {
        Parsed { value, duplicates: self.duplicates.paths }
    }
}
