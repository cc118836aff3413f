//! JSONPath in kubectl's dialect, as printer columns use it.

mod parse;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use insula_apis::json::Json;
use serde_json::Value;

/// How many more values may be looked at. Descents and unions multiply what a path finds.
pub struct Room(usize);

impl Default for Room {
    fn default() -> Self {
        Self(200_000)
    }
}

impl Room {
    fn take(&mut self, values: usize) -> Option<()> {
        self.0 = self.0.saturating_sub(values);
        (self.0 > 0).then_some(())
    }
}

pub struct JsonPath(Vec<Step>);

enum Step {
    Field(String),
    /// `.*`
    Children,
    /// `..`
    Descend,
    Index(i64),
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        stride: Option<i64>,
    },
    Union(Vec<JsonPath>),
    /// Keeps the items in which the path finds something that passes the comparison, if any.
    Filter(JsonPath, Option<(String, JsonPath)>),
    Literal(Value),
    /// A bare word, which parses and then fails.
    Word,
}

impl JsonPath {
    /// The first value found. There is none if any step fails, such as an index out of bounds.
    pub fn first<'a>(&'a self, root: &'a Value, room: &mut Room) -> Option<&'a Value> {
        self.find(vec![root], room)?.first().copied()
    }

    fn find<'a>(&'a self, from: Vec<&'a Value>, room: &mut Room) -> Option<Vec<&'a Value>> {
        self.0.iter().try_fold(from, |values, step| {
            room.take(1)?;
            let mut found = Vec::new();
            if let Step::Union(paths) = step {
                for path in paths {
                    found.extend(path.find(values.clone(), room)?);
                }
                return Some(found);
            }
            for value in values {
                let before = found.len();
                step.apply(value, &mut found, room)?;
                room.take(1 + found.len() - before)?;
            }
            Some(found)
        })
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.items().iter().chain(value.entries().map(|(_, entry)| entry))
}

/// Finds every value that has something in it, and gives the number looked at.
fn descend<'a>(value: &'a Value, found: &mut Vec<&'a Value>) -> usize {
    if value.count() > 0 || !value.text().is_empty() {
        found.push(value);
    }
    1 + children(value).map(|child| descend(child, found)).sum::<usize>()
}

impl Step {
    fn apply<'a>(
        &'a self,
        value: &'a Value,
        found: &mut Vec<&'a Value>,
        room: &mut Room,
    ) -> Option<()> {
        let place = |index: i64| {
            usize::try_from(if index < 0 { index + value.count() as i64 } else { index }).ok()
        };
        match self {
            Self::Field(name) => found.extend(value.get(name)),
            Self::Children => found.extend(children(value)),
            Self::Descend => room.take(descend(value, found))?,
            Self::Index(_) | Self::Slice { .. } if value.is_null() => {}
            Self::Index(index) => found.push(value.as_array()?.get(place(*index)?)?),
            Self::Slice { start, end, stride } => {
                let items = value.as_array()?;
                let range = start.map_or(Some(0), place)?..end.map_or(Some(items.len()), place)?;
                let stride = usize::try_from(stride.unwrap_or(1)).ok().filter(|step| *step > 0)?;
                found.extend(items.get(range)?.iter().step_by(stride));
            }
            Self::Filter(left, comparison) => {
                for item in value.as_array()? {
                    room.take(1)?;
                    if passes(item, left, comparison.as_ref(), room)? {
                        found.push(item);
                    }
                }
            }
            Self::Literal(literal) => found.push(literal),
            Self::Union(_) | Self::Word => return None,
        }
        Some(())
    }
}

fn passes(
    item: &Value,
    left: &JsonPath,
    comparison: Option<&(String, JsonPath)>,
    room: &mut Room,
) -> Option<bool> {
    let left = left.find(vec![item], room);
    let Some((operator, right)) = comparison else {
        return Some(left.is_some_and(|found| !found.is_empty()));
    };
    let order = match (left?.as_slice(), right.find(vec![item], room).as_deref()) {
        ([], _) | ([_], Some([])) => return Some(false),
        ([left], Some([right])) => compare(left, right, operator)?,
        _ => return None,
    };
    Some(match operator.as_str() {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => return None,
    })
}

/// Only scalars of one type compare, and an integer is not a float.
fn compare(left: &Value, right: &Value, operator: &str) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) if matches!(operator, "==" | "!=") => {
            Some(left.cmp(right))
        }
        _ if left.is_f64() && right.is_f64() => left.as_f64().partial_cmp(&right.as_f64()),
        _ => Some(left.as_i64()?.cmp(&right.as_i64()?)),
    }
}
