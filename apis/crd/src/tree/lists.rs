//! What makes the items of sets and keyed lists the same, and the rule that none repeats.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use insula_apis::json::Json;
use insula_apis::schema::ListType;
use insula_apis::{Cursor, FieldErrors, Problem};
use serde_json::Value;
use smol_str::SmolStr;

use super::Node;

/// Up to this length, comparing every pair is quicker than hashing.
const SHORT_LIST: usize = 8;

/// An item, compared by its key fields, or as a whole if there are none.
#[derive(Clone, Copy)]
pub struct Identity<'a> {
    pub item: &'a Value,
    pub keys: &'a [SmolStr],
}

impl<'a> Identity<'a> {
    fn parts(self) -> impl Iterator<Item = Option<&'a Value>> {
        let whole = self.keys.is_empty().then_some(Some(self.item));
        self.keys.iter().map(|key| self.item.get(key.as_str())).chain(whole)
    }

    fn shown(self) -> Value {
        let field = |key: &SmolStr| Some((key.to_string(), self.item.get(key.as_str())?.clone()));
        match self.keys {
            [] => self.item.clone(),
            keys => Value::Object(keys.iter().filter_map(field).collect()),
        }
    }
}

impl PartialEq for Identity<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.parts().eq(other.parts())
    }
}

impl Eq for Identity<'_> {}

impl Hash for Identity<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts().for_each(|part| part.hash(state));
    }
}

impl Node {
    /// Visits the value and all within it, but only through the nodes that are `wanted`.
    pub(super) fn visit(
        &self,
        at: Cursor,
        wanted: fn(&Node) -> bool,
        visit: &mut impl FnMut(&Node, Cursor),
    ) {
        if !wanted(self) {
            return;
        }
        visit(self, at);
        if let Some(node) = &self.items {
            at.items().for_each(|item| node.visit(item, wanted, visit));
        }
        if let Some(node) = &self.additional {
            at.entries().for_each(|(_, entry)| node.visit(entry, wanted, visit));
        }
        for (name, field) in at.fields() {
            if let Some(node) = self.property(name) {
                node.visit(field, wanted, visit);
            }
        }
    }

    pub fn validate_uniqueness(&self, at: Cursor, errors: &mut FieldErrors) {
        self.visit(at, |node| node.holds_unique_lists, &mut |node, list| match &node.list_type {
            ListType::Atomic => {}
            ListType::Set => refuse_repeats(list, &[], errors),
            ListType::Map(keys) => {
                match list.items().find(|item| item.is_set() && !item.value.is_object()) {
                    Some(item) => {
                        errors.invalid(item, "must be an object for an array of list-type map");
                    }
                    None => refuse_repeats(list, keys, errors),
                }
            }
        });
    }
}

/// Blames the second appearance of each item, and no later one.
fn refuse_repeats(list: Cursor, keys: &[SmolStr], errors: &mut FieldErrors) {
    let items = list.value.items();
    let mut counts = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        let identity = Identity { item, keys };
        let earlier = if items.len() <= SHORT_LIST {
            items[..index].iter().filter(|item| identity == Identity { item, keys }).count()
        } else {
            *counts.entry(identity).and_modify(|count| *count += 1).or_insert(0)
        };
        if earlier == 1 {
            errors.add_with(Problem::Duplicate, list.index(index), identity.shown(), "");
        }
    }
}
