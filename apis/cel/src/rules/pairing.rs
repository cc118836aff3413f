//! Which part of the old object corresponds to a part of the new one.

use std::collections::HashMap;

use insula_apis::json::Json;
use serde_json::Value;

use crate::shape::{Form, Identity, Shape};

/// What is known of a value's past.
#[derive(Clone, Copy)]
pub enum Past<'v> {
    /// It is new, or it is in a list without keys that has changed.
    None,
    /// It is in a list without keys that has not changed.
    Unchanged,
    Value(&'v Value),
    /// It is a schema's default, which is paired with itself but excuses no failure.
    Default(&'v Value),
}

impl<'v> Past<'v> {
    pub fn value(self) -> Option<&'v Value> {
        match self {
            Self::Value(old) | Self::Default(old) => Some(old).filter(|old| !old.is_null()),
            Self::None | Self::Unchanged => None,
        }
    }

    /// The past of a part of this value, which `find` looks for in the old one.
    pub fn part(self, find: impl FnOnce(&'v Value) -> Option<&'v Value>) -> Self {
        match self {
            Self::Value(old) => find(old).map_or(Self::None, Self::Value),
            Self::Default(old) => find(old).map_or(Self::None, Self::Default),
            Self::None | Self::Unchanged => self,
        }
    }

    /// The past of each item of `list`, which has no keys.
    pub fn of_unkeyed_items(self, list: &Value) -> Self {
        match self {
            Self::Value(old) if old == list => Self::Unchanged,
            other => other.part(|_| None),
        }
    }

    /// Whether `value` is as it was, so that rules added since do not bind it.
    pub fn excuses(self, value: &Value, shape: &Shape) -> bool {
        match self {
            Self::Value(old) => is_unchanged(value, old, shape),
            Self::Unchanged => true,
            Self::None | Self::Default(_) => false,
        }
    }
}

/// The items of a map list, by their keys.
pub struct KeyedItems<'v, 'k> {
    names: &'k [String],
    items: HashMap<Vec<&'v Value>, &'v Value>,
}

impl<'v, 'k> KeyedItems<'v, 'k> {
    pub fn new(list: Option<&'v Value>, names: &'k [String]) -> Self {
        // In reverse, so that the first of several items with one key is kept.
        let items = list.into_iter().flat_map(|list| list.items().iter().rev());
        Self { names, items: items.filter_map(|item| Some((key(item, names)?, item))).collect() }
    }

    pub fn counterpart(&self, item: &'v Value) -> Option<&'v Value> {
        self.items.get(&key(item, self.names)?).copied()
    }
}

fn key<'v>(item: &'v Value, names: &[String]) -> Option<Vec<&'v Value>> {
    names.iter().map(|name| item.get(name)).collect()
}

/// The order of a map list does not count. A field that the schema lacks always counts as changed.
fn is_unchanged(new: &Value, old: &Value, shape: &Shape) -> bool {
    match (new, old, &shape.form) {
        (Value::Array(items), Value::Array(before), Form::List(shape, Identity::Keys(names))) => {
            let keyed = KeyedItems::new(Some(old), names);
            let same =
                |item| keyed.counterpart(item).is_some_and(|old| is_unchanged(item, old, shape));
            items.len() == before.len() && items.iter().all(same)
        }
        (Value::Object(entries), Value::Object(before), form) => {
            let same = |(name, value): (&String, _)| {
                let pair =
                    before.get(name).zip(shape.entry(name)).filter(|_| !matches!(form, Form::Any));
                pair.is_some_and(|(old, shape)| is_unchanged(value, old, shape))
            };
            entries.len() == before.len() && entries.iter().all(same)
        }
        _ => new == old,
    }
}
