//! Pairs the parts of an update with their old values. A part that has not changed may go on
//! breaking a schema that was tightened after it was written.

use std::collections::HashMap;

use insula_apis::json::Json;
use insula_apis::schema::ListType;
use serde_json::Value;

use super::Node;
use super::lists::Identity;

impl Node {
    /// Finds the old item that goes with a new one. Only keyed lists have such pairs.
    pub(super) fn pair_items<'a>(
        &'a self,
        old: Option<&'a Value>,
    ) -> impl Fn(&'a Value) -> Option<&'a Value> {
        let index = match (&self.list_type, old) {
            (ListType::Map(keys), Some(old)) => {
                // Backwards, so that the first of several with one key is kept.
                let items = old.items().iter().rev().map(|item| (Identity { item, keys }, item));
                Some((keys, items.collect::<HashMap<_, _>>()))
            }
            _ => None,
        };
        move |item| {
            let (keys, index) = index.as_ref()?;
            let is_keyed = keys.iter().all(|key| !item[key.as_str()].is_null());
            index.get(&Identity { item, keys }).copied().filter(|_| is_keyed)
        }
    }

    /// The order of a keyed list does not count. A field that the schema does not name always
    /// counts as changed.
    pub(super) fn is_unchanged(&self, new: &Value, old: &Value) -> bool {
        match (new, old, &self.items) {
            (Value::Object(new), Value::Object(old), _) => {
                new.len() == old.len()
                    && new.iter().all(|(name, new)| {
                        let pair = self.entry(name).zip(old.get(name));
                        pair.is_some_and(|(node, old)| node.is_unchanged(new, old))
                    })
            }
            (Value::Array(items), Value::Array(old_items), Some(node))
                if matches!(self.list_type, ListType::Map(_)) =>
            {
                let old_of = self.pair_items(Some(old));
                items.len() == old_items.len()
                    && (items.iter())
                        .all(|item| old_of(item).is_some_and(|old| node.is_unchanged(item, old)))
            }
            _ => new == old,
        }
    }
}
