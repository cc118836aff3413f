//! JSON, with a note of each duplicate key.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::{Builder, MAX_DEPTH, Parsed, TOO_DEEP};
use crate::schema::trail::Trail;

/// Invalid UTF-8 and lone surrogates, which Go would replace, are refused.
pub fn parse(input: &[u8]) -> Result<Parsed, String> {
    let mut builder = Builder::new(input);
    let value = build(input, &mut builder, 0)?;
    Ok(builder.finish(value))
}

/// Parses a value that lies `depth` levels down in its document.
pub(super) fn build(input: &[u8], builder: &mut Builder, depth: usize) -> Result<Value, String> {
    // Checking the whole text once is faster than checking each string.
    let text = str::from_utf8(input).map_err(|error| error.to_string())?;
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = Node { builder, trail: &Trail::Root, depth }.deserialize(&mut reader);
    value.and_then(|value| reader.end().map(|()| value)).map_err(|error| match error.is_eof() {
        true => "unexpected end of JSON input".into(),
        false => error.to_string(),
    })
}

struct Node<'a> {
    builder: &'a mut Builder,
    trail: &'a Trail<'a>,
    depth: usize,
}

impl Node<'_> {
    fn depth_inside<E: de::Error>(&self) -> Result<usize, E> {
        if self.depth < MAX_DEPTH { Ok(self.depth + 1) } else { Err(E::custom(TOO_DEEP)) }
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let (depth, mut items) = (self.depth_inside()?, Vec::new());
        loop {
            let trail = &Trail::Index(self.trail, items.len());
            match source.next_element_seed(Node { builder: self.builder, trail, depth })? {
                Some(item) => items.push(item),
                None => return Ok(items.into()),
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let (depth, mut object) = (self.depth_inside()?, Map::new());
        while let Some(key) = source.next_key::<String>()? {
            let trail = &Trail::Key(self.trail, &key);
            let value = source.next_value_seed(Node { builder: self.builder, trail, depth })?;
            self.builder
                .insert(&mut object, self.trail, (key, value))
                .map_err(de::Error::custom)?;
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_last_duplicate_wins_and_each_is_reported_once() {
        let parsed = parse(br#"{"a": 1, "b": [null, {"c": "x", "c": -1.5}], "a": 2, "a": true}"#);
        let value = json!({"a": true, "b": [null, {"c": -1.5}]});
        assert_eq!(parsed, Ok(Parsed { value, duplicates: vec!["b[1].c".into(), "a".into()] }));
    }

    #[test]
    fn malformed_text_is_refused() {
        assert_eq!(parse(b"{\"a\":").unwrap_err(), "unexpected end of JSON input");
        assert!(parse(b"{} {}").unwrap_err().starts_with("trailing characters"));
        assert!(parse(b"\"\xff\"").unwrap_err().starts_with("invalid utf-8"));
    }

    #[test]
    fn depth_and_the_number_of_objects_are_limited() {
        let nested = |depth| parse(("[".repeat(depth) + &"]".repeat(depth)).as_bytes());
        assert!(nested(MAX_DEPTH).is_ok());
        assert!(nested(MAX_DEPTH + 1).unwrap_err().starts_with(TOO_DEEP));
        let many = format!("[{}0]", r#"{"":0},"#.repeat(150_001));
        assert!(parse(many.as_bytes()).unwrap_err().contains("too many objects"));
    }
}
