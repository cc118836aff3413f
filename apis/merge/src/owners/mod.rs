//! Who owns which fields, as `metadata.managedFields` records it.

mod apply;
mod conflict;
mod entry;
mod last_applied;
mod nulls;
mod scale;
#[cfg(test)]
mod tests;
mod update;

use std::borrow::Cow;

use insula_apis::Kind;
use insula_apis::kind::group_version;
use insula_apis::schema::{self, Schema};
use insula_apis::time::Timestamp;
use serde_json::{Map, Value};

pub use apply::apply;
pub use scale::{apply_scale, record_scale};
pub use update::{keep_times_if_unchanged, record_update};

use crate::fields::diff::{Changes, diff};
use crate::fields::{Fields, Shape, Unkeyed, set};
use entry::Entry;

/// Who writes, through what, and when.
#[derive(Clone, Copy, Debug)]
pub struct Manager<'a> {
    /// The `fieldManager` parameter, or else the start of the user agent.
    pub name: &'a str,
    /// Empty for the object itself.
    pub subresource: &'a str,
    pub now: Timestamp,
}

/// Puts back the `managedFields` of `before` if those of `object` have been made unreadable, and
/// returns whether it did.
pub fn restore_malformed_owners(before: &Value, object: &mut Value) -> bool {
    let (was, is) = (entry::stored(before), entry::stored(object));
    let is_malformed = was != is && entry::read(is.to_vec()).is_none();
    if is_malformed {
        entry::take(object);
        entry::store(object, entry::trusted(was.to_vec()));
    }
    is_malformed
}

/// The type of object that a request writes: a kind's own, or its `Scale`.
#[derive(Clone, Copy)]
struct Target<'a> {
    api_version: &'a str,
    kind: &'a str,
    schema: &'a Schema,
    custom: bool,
    /// Fields that the request cannot change, and so does not come to own.
    reset: &'a [&'a str],
}

impl<'a> Target<'a> {
    fn new(kind: &'a Kind, manager: &Manager) -> Self {
        Self {
            api_version: &kind.api_version,
            kind: &kind.name,
            schema: &kind.schema,
            custom: kind.conduct.custom,
            reset: if kind.has_status { kind.rules.reset_fields(manager.subresource) } else { &[] },
        }
    }

    fn shape(self) -> Shape<'a> {
        Shape::root(self.schema)
    }

    /// The live object, or else the blank one that a create starts from.
    fn or_blank(self, live: Option<&Value>) -> Cow<'_, Value> {
        match live {
            Some(live) => Cow::Borrowed(live),
            None if self.custom => Cow::Owned(Map::new().into()),
            None => Cow::Owned(self.schema.empty_value()),
        }
    }

    fn exclude_reset(self, fields: &mut Fields) {
        self.reset.iter().for_each(|path| set::exclude(fields, path));
    }

    fn changes(self, old: &Value, new: &Value) -> Result<Changes, Unkeyed> {
        let mut changes = diff(self.shape(), old, new)?;
        self.exclude_reset(&mut changes.written);
        self.exclude_reset(&mut changes.removed);
        Ok(changes)
    }

    /// Adapts entries that were written for another schema. Those of another version of the kind
    /// are taken to name the same paths; those of another group, as Events have, are dropped.
    fn adopt(self, entries: &mut Vec<Entry>) {
        entries.retain(|entry| {
            let version = entry.api_version();
            self.custom
                || version == self.api_version
                || (group_version(version).0 == group_version(self.api_version).0
                    && schema::builtin(version, self.kind).is_some())
        });
        for entry in entries {
            set::follow_schema(self.shape(), entry.fields_mut());
        }
    }
}
