//! Duck types: what objects of many kinds have in common, as Rust types.
//!
//! A *shape* is any serde type that names only some of an object's fields. [`read`] makes one from
//! an object, and [`edit`] changes the object through one, leaving alone all that it does not name.

#![deny(missing_docs)]

mod overlay;
pub mod shapes;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Fails if the object does not fit the shape. A field that is null counts as absent.
pub fn read<T: DeserializeOwned>(object: &Value) -> serde_json::Result<T> {
    serde_json::from_value(overlay::without_nulls(object))
}

/// Makes in `object` the changes that `change` makes in its shape, and no others.
///
/// A list item keeps its unknown fields as it is changed or moved. Items are told apart by their
/// `name` or else their `type`; without either, by their position, or in a list that grows or
/// shrinks by their content.
pub fn edit<T: DeserializeOwned + Serialize, R>(
    object: &mut Value,
    change: impl FnOnce(&mut T) -> R,
) -> serde_json::Result<R> {
    let mut shape = read::<T>(object)?;
    let before = serde_json::to_value(&shape)?;
    let outcome = change(&mut shape);
    overlay::apply(object, &before, &serde_json::to_value(&shape)?);
    Ok(outcome)
}
