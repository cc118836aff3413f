//! JSON Patch in Kubernetes' dialect. It departs from RFC 6902 in most operations: indices may be
//! negative, an absent entry reads as null and can be replaced, and `value` may be left out.

use std::borrow::Cow;

use insula_apis::json::Json;
use insula_apis::{ApiError, Reason};
use serde_json::{Map, Value};

use super::{Effort, rejected};
use crate::{DEEPEST, go};

const MOST_OPERATIONS: usize = 10_000;
const MOST_COPIED_BYTES: usize = 3 << 20;
/// In list items shifted and bytes measured.
const MOST_EFFORT: usize = 64 << 20;

/// Applies an `application/json-patch+json` body.
pub fn json_patch(object: &mut Value, patch: Value) -> Result<(), ApiError> {
    let operations = operations(patch)?;
    if operations.len() > MOST_OPERATIONS {
        let limit = format!("The allowed maximum operations in a JSON patch is {MOST_OPERATIONS}");
        let message = format_args!("Request entity too large: {limit}, got {}", operations.len());
        return Err(ApiError::new(Reason::RequestEntityTooLarge, message));
    }
    let mut editor = Editor { object, copied: 0, effort: Effort(MOST_EFFORT) };
    operations.into_iter().try_for_each(|operation| editor.run(operation))
}

fn operations(patch: Value) -> Result<Vec<Value>, ApiError> {
    let refuse = |value, target: &str| {
        let cause = go::cannot_unmarshal(value, target);
        Err(ApiError::bad_request(format_args!("error decoding patch: {cause}")))
    };
    if !patch.is_array() && !patch.is_null() {
        return refuse(&patch, "value of type []handlers.jsonPatchOp");
    }
    for operation in patch.items().iter().filter(|operation| !operation.is_null()) {
        if !operation.is_object() {
            return refuse(operation, "value of type handlers.jsonPatchOp");
        }
        let mistyped = |name: &&str| !operation[name].is_string() && !operation[name].is_null();
        if let Some(name) = ["op", "path", "from"].into_iter().find(mistyped) {
            let target = format!("struct field jsonPatchOp.{name} of type string");
            return refuse(&operation[name], &target);
        }
    }
    Ok(if let Value::Array(operations) = patch { operations } else { Vec::new() })
}

struct Editor<'a> {
    object: &'a mut Value,
    copied: usize,
    effort: Effort,
}

impl Editor<'_> {
    fn run(&mut self, mut operation: Value) -> Result<(), ApiError> {
        let value = operation.remove_at("value").unwrap_or_default();
        let pointer = |name| {
            operation[name]
                .as_str()
                .ok_or_else(|| rejected(format_args!("an operation lacks {name}")))
        };
        let path = pointer("path")?;
        match pointer("op")? {
            "add" => {
                fit(&value, path)?;
                self.add(path, value)
            }
            "remove" => self.remove(path).map(drop),
            "replace" => {
                fit(&value, path)?;
                self.replace(path, value)
            }
            "move" => {
                let from = pointer("from")?;
                let moved = self.remove(from)?;
                if depth_of(path) > depth_of(from) {
                    self.effort.spend(fit(&moved, path)?)?;
                }
                self.add(path, moved)
            }
            "copy" => {
                let copy = place(self.object, pointer("from")?)?.read()?.clone();
                self.copied += fit(&copy, path)?;
                if self.copied > MOST_COPIED_BYTES {
                    return Err(rejected(format_args!("copies exceed {MOST_COPIED_BYTES} bytes")));
                }
                self.add(path, copy)
            }
            "test" => {
                let found = match path {
                    "" => &*self.object,
                    _ => place(self.object, path)?.read()?,
                };
                let failed = || rejected(format_args!("testing value {path} failed"));
                go::same(found, &value).then_some(()).ok_or_else(failed)
            }
            other => Err(rejected(format_args!("unknown operation {other:?}"))),
        }
    }

    fn add(&mut self, path: &str, value: Value) -> Result<(), ApiError> {
        match place(self.object, path)? {
            Place::Entry(entries, name) => drop(entries.insert(name.into(), value)),
            Place::Item(items, "-") => items.push(value),
            Place::Item(items, token) => {
                let index = index(token, items.len() + 1)?;
                self.effort.spend(items.len() - index)?;
                items.insert(index, value);
            }
        }
        Ok(())
    }

    fn remove(&mut self, path: &str) -> Result<Value, ApiError> {
        match place(self.object, path)? {
            Place::Entry(entries, name) => entries.remove(&*name).ok_or_else(|| missing(path)),
            Place::Item(items, token) => {
                let index = index(token, items.len())?;
                self.effort.spend(items.len() - index)?;
                Ok(items.remove(index))
            }
        }
    }

    fn replace(&mut self, path: &str, value: Value) -> Result<(), ApiError> {
        if path.is_empty() && value.is_object() {
            *self.object = value;
            return Ok(());
        }
        match place(self.object, path)? {
            Place::Entry(entries, name) => drop(entries.insert(name.into(), value)),
            Place::Item(items, token) => {
                let index = index(token, items.len())?;
                items[index] = value;
            }
        }
        Ok(())
    }
}

/// A container, and the token that names something in it.
enum Place<'v, 'p> {
    Entry(&'v mut Map<String, Value>, Cow<'p, str>),
    Item(&'v mut Vec<Value>, &'p str),
}

impl<'v, 'p> Place<'v, 'p> {
    fn within(container: &'v mut Value, token: &'p str) -> Option<Self> {
        match container {
            Value::Object(entries) => Some(Self::Entry(entries, unescape(token))),
            Value::Array(items) => Some(Self::Item(items, token)),
            _ => None,
        }
    }

    fn enter(self) -> Option<&'v mut Value> {
        match self {
            Self::Entry(entries, name) => entries.get_mut(&*name),
            Self::Item(items, token) => index(token, items.len()).ok().map(|at| &mut items[at]),
        }
    }

    fn read(self) -> Result<&'v Value, ApiError> {
        match self {
            Self::Entry(entries, name) => Ok(entries.get(&*name).unwrap_or(&Value::Null)),
            Self::Item(items, token) => Ok(&items[index(token, items.len())?]),
        }
    }
}

/// Whatever precedes the first slash is ignored.
fn place<'v, 'p>(object: &'v mut Value, path: &'p str) -> Result<Place<'v, 'p>, ApiError> {
    let mut tokens = path.split('/').skip(1);
    let first = tokens.next().and_then(|token| Place::within(object, token));
    let descend = |place: Place<'v, 'p>, token| Place::within(place.enter()?, token);
    first.and_then(|first| tokens.try_fold(first, descend)).ok_or_else(|| missing(path))
}

fn unescape(token: &str) -> Cow<'_, str> {
    if token.contains('~') {
        token.replace("~1", "/").replace("~0", "~").into()
    } else {
        token.into()
    }
}

fn index(token: &str, count: usize) -> Result<usize, ApiError> {
    let from_start = |index: isize| if index < 0 { count } else { 0 }.checked_add_signed(index);
    let index = token.parse().ok().and_then(from_start).filter(|index| *index < count);
    index.ok_or_else(|| rejected(format_args!("invalid index {token:?}")))
}

fn missing(path: &str) -> ApiError {
    rejected(format_args!("the object has no path {path:?}"))
}

fn depth_of(path: &str) -> usize {
    path.matches('/').count()
}

/// About how many bytes `value` takes as JSON, provided that it does not nest too deep at `path`.
fn fit(value: &Value, path: &str) -> Result<usize, ApiError> {
    fn size(value: &Value, room: usize) -> Option<usize> {
        let inner = |value| size(value, room - 1).map(|bytes| bytes + 1);
        match value {
            Value::Array(_) | Value::Object(_) if room == 0 => None,
            Value::Array(items) => items.iter().try_fold(2, |sum, item| Some(sum + inner(item)?)),
            Value::Object(entries) => entries
                .iter()
                .try_fold(2, |sum, (name, value)| Some(sum + name.len() + 3 + inner(value)?)),
            Value::String(text) => Some(text.len() + 2),
            _ => Some(4),
        }
    }
    size(value, DEEPEST.saturating_sub(depth_of(path)))
        .ok_or_else(|| rejected(format_args!("the result nests more than {DEEPEST} levels deep")))
}
