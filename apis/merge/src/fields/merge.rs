//! Laying a configuration over the live object.

use std::collections::HashMap;
use std::mem::take;

use insula_apis::json::Json;
use serde_json::Value;

use super::{Shape, Unkeyed};

/// Completes `config` with all of `live` that it does not override.
pub fn fill(shape: Shape, config: &mut Value, live: &Value) -> Result<(), Unkeyed> {
    if let Some(live) = shape.entries(live).filter(|live| !live.is_empty())
        && (config.is_object() || config.is_null())
    {
        let entries = config.make_object();
        for (name, live) in live {
            match entries.get_mut(name) {
                Some(config) => fill(shape.entry(name), config, live)?,
                None => drop(entries.insert(name.clone(), live.clone())),
            }
        }
    } else if let Some(live) = shape.items(live).filter(|live| !live.is_empty()) {
        fill_list(shape, config.make_list(), live)?;
    }
    Ok(())
}

fn fill_list(shape: Shape, config: &mut Vec<Value>, live: &[Value]) -> Result<(), Unkeyed> {
    let mut by_key = HashMap::with_capacity(config.len());
    for (position, item) in config.iter().enumerate() {
        by_key.insert(shape.key(item)?, position);
    }
    let mut matches = vec![0_usize; config.len()];
    let mut positions = Vec::with_capacity(live.len());
    for item in live {
        let position = by_key.get(&shape.key(item)?).copied();
        positions.push(position.inspect(|position| matches[*position] += 1));
    }
    for (item, position) in live.iter().zip(&positions) {
        // Live items that share a key are replaced outright.
        if let Some(position) = position.filter(|position| matches[*position] == 1) {
            fill(shape.element(), &mut config[position], item)?;
        }
    }

    // The configuration's order holds, and the other live items keep their place among the shared
    // ones for as long as both lists agree on what comes next.
    let mut shared = (0..config.len()).filter(|position| matches[*position] > 0).peekable();
    let mut stated = take(config).into_iter();
    let mut placed = 0;
    for (item, position) in live.iter().zip(positions) {
        match position {
            None => config.push(item.clone()),
            Some(position) if shared.next_if_eq(&position).is_some() => {
                config.extend(stated.by_ref().take(position + 1 - placed));
                placed = position + 1;
            }
            Some(_) if shared.peek().is_none() => config.extend(stated.next()),
            Some(_) => {}
        }
    }
    config.extend(stated);
    Ok(())
}
