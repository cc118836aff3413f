//! Which item is which in a strategic merge patch, and where each ends up.

use std::collections::HashMap;

use insula_apis::ApiError;
use serde_json::Value;

use crate::go;

/// The field that tells a list's items apart. Without one, an item is its own identity.
#[derive(Clone, Copy)]
pub struct MergeKey<'a>(pub Option<&'a str>);

/// Where each identity first appears in a list.
pub type Positions = HashMap<Value, usize>;

impl MergeKey<'_> {
    /// An item's identity, which is a scalar.
    pub fn find(self, item: &Value) -> Option<&Value> {
        let identity = self.0.map_or(Some(item), |key| item.get(key));
        identity.filter(|identity| !identity.is_object() && !identity.is_array())
    }

    pub fn of(self, item: &Value) -> Result<&Value, ApiError> {
        self.find(item).ok_or_else(|| match self.0 {
            Some(key) if item.is_object() => ApiError::unclassified(format_args!(
                "map: {} does not contain declared merge key: {key}",
                go::plain(item)
            )),
            Some(_) => mistyped("map[string]interface {}", item),
            None => mistyped("scalar", item),
        })
    }

    pub fn positions(self, items: &[Value]) -> Positions {
        let identities = items.iter().enumerate().rev();
        identities.filter_map(|(at, item)| Some((self.find(item)?.clone(), at))).collect()
    }

    /// Puts the items that the patch names in its order. Each of the others stays ahead of the
    /// first named item that it used to precede.
    pub fn arrange(
        self,
        items: Vec<Value>,
        wanted: &Positions,
        before: &Positions,
    ) -> Result<Vec<Value>, ApiError> {
        let mut arranged = Vec::with_capacity(items.len());
        let (mut named, mut others) = (Vec::new(), Vec::new());
        for item in items {
            let identity = self.of(&item)?;
            let was = before.get(identity).copied();
            match wanted.get(identity) {
                Some(rank) => named.push((*rank, was, item)),
                None => others.push((was, item)),
            }
        }
        named.sort_by_key(|(rank, ..)| *rank);
        others.sort_by_key(|(was, _)| *was);
        let mut others = others.into_iter().peekable();
        for (_, was, item) in named {
            while let Some((_, other)) =
                others.next_if(|(other, _)| other.is_some() && *other < was)
            {
                arranged.push(other);
            }
            arranged.push(item);
        }
        arranged.extend(others.map(|(_, other)| other));
        Ok(arranged)
    }
}

pub fn mistyped(expected: &str, found: &Value) -> ApiError {
    let found = go::type_name(found);
    ApiError::unclassified(format_args!("expected a {expected}, but received a {found}"))
}
