//! YAML as Kubernetes reads it: the first document, with YAML 1.1's scalars, turned into JSON.

mod print;
mod scalar;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use granit_parser::{Event, Options, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Value};

pub use print::print;

use super::{Builder, MAX_DEPTH, Parsed, TOO_DEEP, json};
use crate::schema::shorten_numbers;
use crate::schema::trail::Trail;

/// What anchors and aliases may copy in all: the bytes of their strings, and this much a node.
const COPY_BUDGET: usize = 8 << 20;
const NODE_COST: usize = 64;

/// An empty document is null.
pub fn parse(input: &[u8]) -> Result<Parsed, String> {
    let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    if input.trim_ascii_start().starts_with(b"{")
        && let Ok(mut parsed) = json::parse(input)
    {
        shorten_numbers(&mut parsed.value);
        return Ok(parsed);
    }
    read(input).map_err(|problem| format!("yaml: {problem}"))
}

fn read(input: &[u8]) -> Result<Parsed, String> {
    let text = str::from_utf8(input).map_err(|error| error.to_string())?;
    let mut options = Options::default();
    options.set_emit_comments(false);
    options.block_scalar_eof_without_line_feed = true;
    let mut reader = Reader {
        events: Parser::new_from_str_with_options(text, options),
        builder: Builder::new(input),
        anchors: HashMap::new(),
        copy_budget: COPY_BUDGET,
    };
    let value = match reader.next()? {
        Event::StreamEnd { .. } => Value::Null,
        first => reader.node(first, &Trail::Root, 0)?,
    };
    Ok(reader.builder.finish(value))
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    builder: Builder,
    anchors: HashMap<usize, Value>,
    copy_budget: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>, String> {
        loop {
            match self.events.next_event().ok_or("unexpected end of input")? {
                Ok((Event::StreamStart { .. } | Event::DocumentStart { .. }, _)) => {}
                Ok((event, _)) => return Ok(event),
                Err(error) => return Err(error.to_string()),
            }
        }
    }

    fn node(&mut self, first: Event, trail: &Trail, depth: usize) -> Result<Value, String> {
        let anchor = first.anchor_id();
        let value = match first {
            Event::Scalar { value, style, tag, .. } => scalar::read(&value, style, tag.as_deref())?,
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id).ok_or("an anchor contains itself")?;
                return copy(target, depth, &mut self.copy_budget);
            }
            _ if depth == MAX_DEPTH => return Err(TOO_DEEP.into()),
            Event::SequenceStart { .. } => self.sequence(trail, depth + 1)?,
            Event::MappingStart { .. } => self.mapping(trail, depth + 1)?,
            _ => return Err("did not find expected node content".into()),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, copy(&value, depth, &mut self.copy_budget)?);
        }
        Ok(value)
    }

    fn sequence(&mut self, trail: &Trail, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                first => items.push(self.node(first, &Trail::Index(trail, items.len()), depth)?),
            }
        }
    }

    fn mapping(&mut self, trail: &Trail, depth: usize) -> Result<Value, String> {
        // Merged entries are kept apart, because overriding one does not make a duplicate.
        let (mut object, mut merged) = (Map::new(), Map::new());
        loop {
            let first = self.next()?;
            if matches!(first, Event::MappingEnd { .. }) {
                break;
            }
            let merges = matches!(first.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match self.node(first, trail, depth)? {
                Value::String(key) => key,
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                _ => return Err("a map's key must be a string, a number or a boolean".into()),
            };
            let first = self.next()?;
            let value = self.node(first, &Trail::Key(trail, &key), depth)?;
            if !merges {
                self.builder.insert(&mut object, trail, (key, value))?;
                continue;
            }
            // As upstream has it, a merge overrides the keys written before it.
            for (key, value) in entries_to_merge(value)? {
                object.remove(&key);
                merged.insert(key, value);
            }
        }
        if merged.is_empty() {
            return Ok(object.into());
        }
        merged.extend(object);
        Ok(merged.into())
    }
}

/// The entries of one map or of a list of maps, with those that win last.
fn entries_to_merge(value: Value) -> Result<Vec<(String, Value)>, &'static str> {
    let sources = if let Value::Array(sources) = value { sources } else { vec![value] };
    let mut entries = Vec::new();
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            return Err("map merge requires map or sequence of maps as the value");
        };
        entries.extend(source);
    }
    Ok(entries)
}

fn copy(value: &Value, depth: usize, budget: &mut usize) -> Result<Value, String> {
    charge(value, 0, depth, budget)?;
    Ok(value.clone())
}

fn charge(value: &Value, key: usize, depth: usize, budget: &mut usize) -> Result<(), &'static str> {
    let cost = NODE_COST + key + value.as_str().map_or(0, str::len);
    *budget = budget.checked_sub(cost).ok_or("document contains excessive aliasing")?;
    match value {
        Value::Array(_) | Value::Object(_) if depth == MAX_DEPTH => Err(TOO_DEEP),
        Value::Array(items) => items.iter().try_for_each(|item| charge(item, 0, depth + 1, budget)),
        Value::Object(entries) => {
            entries.iter().try_for_each(|(key, entry)| charge(entry, key.len(), depth + 1, budget))
        }
        _ => Ok(()),
    }
}
