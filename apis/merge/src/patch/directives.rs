//! The keys of a strategic merge patch that start with `$`.

use std::collections::HashSet;

use insula_apis::ApiError;
use insula_apis::json::Json;
use serde_json::{Map, Value};

use super::list_order::MergeKey;
use crate::go;

pub const DIRECTIVE: &str = "$patch";
pub const RETAIN_KEYS: &str = "$retainKeys";
pub const SET_ORDER: &str = "$setElementOrder";
pub const DELETE_FROM: &str = "$deleteFromPrimitiveList";

/// Takes the directives out of a list's patch, deletes what they say, and tells whether the rest
/// of the patch replaces the list.
pub fn obey_directives(
    key: MergeKey,
    items: &mut Vec<Value>,
    patch: &mut Vec<Value>,
) -> Result<bool, ApiError> {
    let (mut doomed, mut replaces) = (HashSet::new(), false);
    for item in patch.extract_if(.., |item| item.get(DIRECTIVE).is_some()) {
        match item[DIRECTIVE].text() {
            "delete" => drop(doomed.insert(key.of(&item)?.clone())),
            "replace" => replaces = true,
            "merge" => {
                return Err(ApiError::unclassified(
                    "merging lists cannot yet be specified in the patch",
                ));
            }
            _ => return Err(unknown_directive(&item)),
        }
    }
    items.retain(|item| !key.find(item).is_some_and(|identity| doomed.contains(identity)));
    Ok(replaces)
}

pub fn retain_keys(
    map: &mut Map<String, Value>,
    patch: &Map<String, Value>,
    retained: &Value,
) -> Result<(), ApiError> {
    let names: HashSet<_> = retained.items().iter().filter_map(Value::as_str).collect();
    let allowed = |(key, value): (&String, &Value)| {
        let is_directive = key.starts_with(DELETE_FROM) || key.starts_with(SET_ORDER);
        value.is_null() || is_directive || names.contains(key.as_str())
    };
    if !retained.is_array() || !patch.iter().all(allowed) {
        return Err(ApiError::bad_request("invalid patch format of retainKeys"));
    }
    map.retain(|name, _| names.contains(name.as_str()));
    Ok(())
}

/// The items of a patch must appear in its `$setElementOrder`, in the same order.
pub fn check_order(key: MergeKey, patch: &[Value], order: &[Value]) -> Result<(), ApiError> {
    if order.is_empty() {
        return Ok(());
    }
    let mut rest = order.iter();
    for item in patch.iter().filter(|item| item[DIRECTIVE] != "delete") {
        let found = match item.get(DIRECTIVE) {
            _ if rest.len() == 0 => false,
            Some(_) => true,
            None => {
                let identity = key.of(item)?;
                rest.any(|listed| key.find(listed) == Some(identity))
            }
        };
        if !found {
            let (patch, order) = (go::plain(&patch.into()), go::plain(&order.into()));
            return Err(ApiError::unclassified(format_args!(
                "The order in patch list:\n{patch}\n doesn't match {SET_ORDER} list:\n{order}\n"
            )));
        }
    }
    Ok(())
}

/// Removes the maps that hold a `$patch` from a value that has nothing to merge with. False if
/// the value is itself one.
pub fn drop_directed(value: &mut Value) -> bool {
    match value {
        Value::Object(entries) if entries.contains_key(DIRECTIVE) => return false,
        Value::Object(entries) => entries.retain(|_, value| drop_directed(value)),
        Value::Array(items) => items.retain_mut(drop_directed),
        _ => {}
    }
    true
}

/// The field that a key such as `$setElementOrder/ports` is about.
pub fn subject<'k>(key: &'k str, directive: &str, list: &str) -> Result<&'k str, ApiError> {
    let name = key.strip_prefix(directive).and_then(|rest| rest.strip_prefix('/'));
    name.ok_or_else(|| ApiError::bad_request(format_args!("invalid patch format of {list} list")))
}

pub fn unknown_directive(map: &Value) -> ApiError {
    let (directive, map) = (go::plain(&map[DIRECTIVE]), go::plain(map));
    ApiError::unclassified(format_args!("unknown patch type: {directive} in map: {map}"))
}
