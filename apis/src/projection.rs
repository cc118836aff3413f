//! Reading a few fields of JSON text, and building nothing for the rest.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::{Map, Value};

/// The fields to read of an object, or of each item of a list. If it names none, all are read.
#[derive(Debug, Default)]
pub struct Projection(Vec<(&'static str, Projection)>);

impl Projection {
    /// Takes dotted paths, none of which may lie within another.
    pub fn new(paths: &[&'static str]) -> Self {
        let mut root = Self::default();
        for path in paths {
            path.split('.').fold(&mut root, |Self(fields), name| {
                let index = fields.iter().position(|(known, _)| *known == name);
                match index {
                    Some(index) => &mut fields[index].1,
                    None => &mut fields.push_mut((name, Self::default())).1,
                }
            });
        }
        root
    }

    pub fn is_whole(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if it is no JSON, or if a path leads through a scalar.
    pub fn read(&self, json: &[u8]) -> Option<Value> {
        // Checking the whole text once is faster than checking each string.
        self.deserialize(&mut serde_json::Deserializer::from_str(str::from_utf8(json).ok()?)).ok()
    }
}

impl<'de> DeserializeSeed<'de> for &Projection {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        if self.is_whole() { Value::deserialize(reader) } else { reader.deserialize_any(self) }
    }
}

impl<'de> Visitor<'de> for &Projection {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = source.next_key::<smol_str::SmolStr>()? {
            match self.0.iter().find(|(name, _)| *name == key) {
                Some((name, inner)) => {
                    drop(object.insert((*name).into(), source.next_value_seed(inner)?))
                }
                None => _ = source.next_value::<IgnoredAny>()?,
            }
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_named_fields_are_read_also_within_lists() {
        let text = br#"{"a": [{"b": {"x": 1}, "c": 2}, {"c": 3}], "d": null, "\n": 4, "f": 5}"#;
        let read = |paths| Projection::new(paths).read(text);
        let wanted = json!({"a": [{"b": {"x": 1}}, {}], "d": null, "f": 5});
        assert_eq!(read(&["a.b", "a.absent", "d.e", "f"]), Some(wanted));
        assert_eq!(read(&[]), serde_json::from_slice(text).ok());
        assert_eq!(read(&["f.g"]), None);
    }
}
