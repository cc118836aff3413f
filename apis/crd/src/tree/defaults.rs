//! Fills in defaults, and drops the nulls that a schema does not allow.

use serde_json::Value;

use super::Node;

/// A small object can call for defaults without end: one for each item of a list, and more within
/// those. Filling stops here, when the object is already too large to be stored.
const MOST_BYTES: usize = 4 << 20;

impl Node {
    pub fn apply_defaults(&self, value: &mut Value) {
        self.fill(value, &mut { MOST_BYTES });
    }

    fn fill(&self, value: &mut Value, room: &mut usize) {
        if value.is_null() && !self.nullable {
            *value = self.take_default(0, room).unwrap_or_default();
        }
        match value {
            Value::Object(entries) => {
                for name in &self.defaulted {
                    if *room == 0 {
                        break;
                    } else if !entries.contains_key(name.as_str()) {
                        let default = self.properties[name].take_default(name.len(), room);
                        entries.extend(default.map(|default| (name.to_string(), default)));
                    }
                }
                let mut has_stray_nulls = false;
                for (name, entry) in entries.iter_mut() {
                    if let Some(node) = self.entry(name) {
                        node.fill(entry, room);
                        has_stray_nulls |= entry.is_null() && !node.nullable;
                    }
                }
                if has_stray_nulls {
                    entries.retain(|name, entry| {
                        !entry.is_null() || self.entry(name).is_none_or(|node| node.nullable)
                    });
                }
            }
            Value::Array(items) => {
                if let Some(node) = &self.items {
                    items.iter_mut().for_each(|item| node.fill(item, room));
                }
            }
            _ => {}
        }
    }

    fn take_default(&self, name_bytes: usize, room: &mut usize) -> Option<Value> {
        let (default, bytes) = self.default.as_deref().filter(|_| *room > 0)?;
        *room = room.saturating_sub(name_bytes + bytes);
        Some(default.clone())
    }
}
