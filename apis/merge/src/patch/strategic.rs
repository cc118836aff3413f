//! Strategic merge patch: a merge patch that merges some lists by key, and takes directives.

use std::collections::HashSet;
use std::mem::take;

use insula_apis::ApiError;
use insula_apis::json::Json;
use insula_apis::schema::{Field, Schema};
use serde_json::{Map, Value};

use super::directives::{
    DELETE_FROM, DIRECTIVE, RETAIN_KEYS, SET_ORDER, check_order, drop_directed, obey_directives,
    retain_keys, subject, unknown_directive,
};
use super::list_order::{MergeKey, Positions, mistyped};
use super::merge::drop_null_entries;
use super::{Effort, rejected};
use crate::go;

/// In list items visited; one with a long key counts as several.
const MOST_EFFORT: usize = 2 << 20;

type Entries = Map<String, Value>;

/// Applies an `application/strategic-merge-patch+json` body to an object of a built-in kind.
pub fn strategic_merge_patch(
    schema: &Schema,
    object: &mut Value,
    patch: Value,
) -> Result<(), ApiError> {
    match patch {
        Value::Object(patch) => {
            let is_secret = crate::is_secret(object);
            let outcome = Patcher(Effort(MOST_EFFORT)).map(schema, object.make_object(), patch);
            outcome.map_err(|error| if is_secret { redacted(error) } else { error })
        }
        Value::Null => Ok(()),
        _ => Err(ApiError::bad_request(go::cannot_unmarshal(&patch, go::A_MAP))),
    }
}

/// Only unclassified errors quote a map or a list, and Go prints both within brackets.
fn redacted(error: ApiError) -> ApiError {
    let unbracketed = error.message.split_once('[').zip(error.message.rsplit_once(']'));
    match unbracketed.filter(|_| error.reason.is_none()) {
        Some(((start, _), (_, end))) => {
            ApiError::unclassified(format_args!("{start}[{}]{end}", crate::REDACTED))
        }
        None => error,
    }
}

struct Patcher(Effort);

impl Patcher {
    fn map(
        &mut self,
        schema: &Schema,
        map: &mut Entries,
        mut patch: Entries,
    ) -> Result<(), ApiError> {
        match patch.get(DIRECTIVE).map(Json::text) {
            None => {}
            Some("replace") => {
                patch.remove(DIRECTIVE);
                *map = patch;
                return Ok(());
            }
            Some("delete") => {
                map.clear();
                return Ok(());
            }
            Some(_) => return Err(unknown_directive(&patch.into())),
        }
        if let Some(retained) = patch.remove(RETAIN_KEYS) {
            retain_keys(map, &patch, &retained)?;
        }
        let orders: Vec<_> =
            patch.keys().filter(|key| key.starts_with(SET_ORDER)).cloned().collect();
        for key in orders {
            let order = list(patch.remove(&key).unwrap_or_default())?;
            let name = subject(&key, SET_ORDER, "setElementOrder")?;
            let items = patch.remove(name).map(list).transpose()?;
            self.ordered_list(field(schema, name)?, map, items, &order)?;
        }
        for (key, value) in patch {
            if key.starts_with(DELETE_FROM) {
                self.delete_from(map, subject(&key, DELETE_FROM, "primitive")?, &value)?;
            } else {
                self.entry(schema, map, key, value)?;
            }
        }
        Ok(())
    }

    fn entry(
        &mut self,
        schema: &Schema,
        map: &mut Entries,
        name: String,
        patch: Value,
    ) -> Result<(), ApiError> {
        match (map.get_mut(&name), patch) {
            (Some(Value::Object(inner)), Value::Object(patch)) => match field(schema, &name)? {
                field if field.patch.replace => *inner = patch,
                field => self.map(&field.schema, inner, patch)?,
            },
            (Some(Value::Array(items)), Value::Array(patch)) => match field(schema, &name)? {
                field if field.patch.merge => drop(self.merge_list(field, items, patch)?),
                _ => *items = patch,
            },
            (_, mut value) => {
                drop_null_entries(&mut value);
                if !value.is_null() && drop_directed(&mut value) {
                    map.insert(name, value);
                } else {
                    map.remove(&name);
                }
            }
        }
        Ok(())
    }

    fn delete_from(
        &mut self,
        map: &mut Entries,
        name: &str,
        doomed: &Value,
    ) -> Result<(), ApiError> {
        match (map.get_mut(name), doomed) {
            (_, Value::Null) => drop(map.remove(name)),
            (Some(Value::Array(items)), Value::Array(doomed)) => {
                self.check_items(MergeKey(None), items, doomed)?;
                let doomed: HashSet<_> = doomed.iter().collect();
                items.retain(|item| item.is_object() || !doomed.contains(item));
            }
            _ => {}
        }
        Ok(())
    }

    fn ordered_list(
        &mut self,
        field: &Field,
        map: &mut Entries,
        patch: Option<Vec<Value>>,
        order: &[Value],
    ) -> Result<(), ApiError> {
        let key = MergeKey(field.patch.merge_key.as_deref());
        let original = map.remove(field.name.as_str()).map(list).transpose()?;
        if original.is_none() && patch.is_none() {
            return Ok(());
        }
        let patched = patch.as_deref().unwrap_or_default();
        check_order(key, patched, order)?;
        if self.check_items(key, original.as_deref().unwrap_or_default(), patched)?.is_none() {
            return Err(ApiError::unclassified("no elements in any of the given slices"));
        }
        let (items, before) = match (original, patch) {
            (Some(mut items), Some(patch)) if field.patch.merge => {
                let before = self.merge_list(field, &mut items, patch)?;
                (items, before)
            }
            (Some(items), patch) => {
                let before = key.positions(&items);
                (patch.unwrap_or(items), before)
            }
            (None, patch) => {
                let mut items = patch.unwrap_or_default();
                items.retain_mut(drop_directed);
                (items, Positions::new())
            }
        };
        order.iter().try_for_each(|item| key.of(item).map(drop))?;
        let items = key.arrange(items, &key.positions(order), &before)?;
        map.insert(field.name.to_string(), items.into());
        Ok(())
    }

    /// Merges into a list, and returns the former positions that `$setElementOrder` goes by.
    fn merge_list(
        &mut self,
        field: &Field,
        items: &mut Vec<Value>,
        mut patch: Vec<Value>,
    ) -> Result<Positions, ApiError> {
        let key = MergeKey(field.patch.merge_key.as_deref());
        let of_maps = self.check_items(key, items, &patch)?.is_some_and(Value::is_object);
        if of_maps && key.0.is_none() {
            let message = format_args!("cannot merge lists without merge key for {}", field.name);
            return Err(ApiError::unclassified(message));
        }
        let former_count = items.len();
        if obey_directives(key, items, &mut patch)? {
            let before = key.positions(items);
            let own = key.positions(&patch);
            *items = key.arrange(patch, &Positions::new(), &own)?;
            return Ok(before);
        }
        if !of_maps {
            let mut seen = HashSet::new();
            items.retain(|item| seen.insert(item.clone()));
        }
        let (wanted, before) = (key.positions(&patch), key.positions(items));
        let mut current = before.clone();
        let schema = field.schema.element.as_deref().unwrap_or(&field.schema);
        for item in patch {
            let at = *current.entry(key.of(&item)?.clone()).or_insert(items.len());
            match (items.get_mut(at), item) {
                (Some(Value::Object(map)), Value::Object(patch)) => self.map(schema, map, patch)?,
                (Some(_), _) => {}
                (None, item) => items.push(item),
            }
        }
        *items = key.arrange(take(items), &wanted, &before)?;
        // Upstream edits the list in place, so new items that fill the room left by deleted ones
        // count as having been there.
        current.retain(|_, at| *at < former_count);
        Ok(current)
    }

    /// Returns one of the items, having checked that all are of one type other than lists.
    fn check_items<'v>(
        &mut self,
        key: MergeKey,
        items: &'v [Value],
        patch: &'v [Value],
    ) -> Result<Option<&'v Value>, ApiError> {
        self.0.spend(
            items.iter().map(|item| 1 + key.find(item).map_or(0, |id| id.text().len() / 64)).sum(),
        )?;
        let mut all = items.iter().chain(patch);
        let Some(first) = all.next() else { return Ok(None) };
        if first.is_array() {
            return Err(rejected("lists of lists are not supported"));
        }
        if first.is_null() || all.any(|item| go::type_name(item) != go::type_name(first)) {
            let (items, patch) = (go::plain(&items.into()), go::plain(&patch.into()));
            let message = format_args!("list element types are not identical: [{items} {patch}]");
            return Err(ApiError::unclassified(message));
        }
        Ok(Some(first))
    }
}

fn field<'s>(schema: &'s Schema, name: &str) -> Result<&'s Field, ApiError> {
    schema.field(name).ok_or_else(|| {
        ApiError::unclassified(match schema.element {
            Some(_) => {
                "merging an object in json but data type is not struct, instead is: map".into()
            }
            None => format!("unable to find api field in struct for the json field {name:?}"),
        })
    })
}

fn list(value: Value) -> Result<Vec<Value>, ApiError> {
    match value {
        Value::Array(items) => Ok(items),
        other => Err(mistyped("[]interface {}", &other)),
    }
}
