//! Which fields a write changes.

use std::mem::take;

use serde_json::{Map, Value};

use super::{Fields, Shape, Unkeyed, set, step};
use crate::go;

#[derive(Default)]
pub struct Changes {
    /// Added or modified.
    pub written: Fields,
    pub removed: Fields,
}

/// What happened to a field itself, apart from those below it.
#[derive(Clone, Copy, Default)]
struct Fate {
    written: bool,
    removed: bool,
}

/// Compares two objects, leaving out untracked fields. What is unchanged allocates nothing.
pub fn diff(shape: Shape, old: &Value, new: &Value) -> Result<Changes, Unkeyed> {
    compare(shape, Some(old), Some(new)).map(|(_, below)| below)
}

fn compare(
    shape: Shape,
    old: Option<&Value>,
    new: Option<&Value>,
) -> Result<(Fate, Changes), Unkeyed> {
    let entries = [old, new].map(|side| shape.entries(side?).filter(|map| !map.is_empty()));
    let items = [old, new].map(|side| shape.items(side?).filter(|list| !list.is_empty()));
    let mut below = Changes::default();
    let modified = match (entries, items) {
        ([None, None], [None, None]) => old.zip(new).is_some_and(|(old, new)| !go::same(old, new)),
        ([None, None], [before, after]) => {
            below.compare_items(shape, before.unwrap_or_default(), after.unwrap_or_default())?;
            false
        }
        ([before, after], _) => {
            below.compare_entries(
                shape,
                before.unwrap_or(&set::NONE),
                after.unwrap_or(&set::NONE),
            )?;
            let is_no_map = |side: &Value| !side.is_object() && !side.is_null();
            old.is_some_and(is_no_map) || new.is_some_and(is_no_map)
        }
    };
    let fate = Fate { written: old.is_none() || modified, removed: new.is_none() };
    Ok((if shape.is_metadata() { Fate::default() } else { fate }, below))
}

impl Changes {
    fn record(&mut self, step: impl FnOnce() -> String, (fate, below): (Fate, Self)) {
        let writes = fate.written || !below.written.is_empty();
        if fate.removed || !below.removed.is_empty() {
            let step = step();
            set::attach(&mut self.written, || step.clone(), fate.written, below.written);
            set::attach(&mut self.removed, || step, fate.removed, below.removed);
        } else if writes {
            set::attach(&mut self.written, step, fate.written, below.written);
        }
    }

    fn compare_entries(
        &mut self,
        shape: Shape,
        old: &Map<String, Value>,
        new: &Map<String, Value>,
    ) -> Result<(), Unkeyed> {
        let mut visit = |name: &str, old: Option<&Value>, new: Option<&Value>| {
            let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
            if !(shape.is_untracked(name) || old.is_some_and(is_scalar) && old == new) {
                self.record(|| step::field(name), compare(shape.entry(name), old, new)?);
            }
            Ok(())
        };
        // Both maps usually list the same names in the same order, which saves looking them up.
        let mut in_step = old.iter().peekable();
        let mut kept = 0;
        for (name, value) in new {
            let next = in_step.next_if(|(next, _)| *next == name).map(|(_, before)| before);
            let before = next.or_else(|| old.get(name));
            kept += usize::from(before.is_some());
            visit(name, before, Some(value))?;
        }
        if kept < old.len() {
            for (name, before) in in_step.filter(|(name, _)| !new.contains_key(*name)) {
                visit(name, Some(before), None)?;
            }
        }
        Ok(())
    }

    fn compare_items(&mut self, shape: Shape, old: &[Value], new: &[Value]) -> Result<(), Unkeyed> {
        if go::same_items(old, new) {
            return Ok(());
        }
        let mut keyed = Vec::with_capacity(old.len() + new.len());
        for (position, item) in old.iter().chain(new).enumerate() {
            keyed.push((shape.key(item)?, position, item));
        }
        keyed.sort_unstable_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        for group in keyed.chunk_by_mut(|a, b| a.0 == b.0) {
            let key = take(&mut group[0].0);
            let (before, after) = group.split_at(group.partition_point(|item| item.1 < old.len()));
            // Items that share a key count as one value with no fields of its own.
            let only =
                [before, after].map(|side| if let [item] = side { Some(item.2) } else { None });
            let (mut fate, below) = match only {
                [None, None] => Default::default(),
                [old, new] => compare(shape.element(), old, new)?,
            };
            if before.len() > 1 && after.len() > 1 {
                fate.written = before.len() != after.len()
                    || before.iter().zip(after).any(|(a, b)| !go::same(a.2, b.2));
            } else {
                fate.removed |= before.len() > 1;
                fate.written |= after.len() > 1;
            }
            self.record(|| key, (fate, below));
        }
        Ok(())
    }
}
