//! Reading and editing JSON the way Go code reads structs: what is absent is a zero value.

use serde_json::{Map, Value};

static NULL: Value = Value::Null;

/// Paths are field names joined by dots. Index the value itself for keys that contain one.
pub trait Json {
    fn at(&self, path: &str) -> &Value;
    /// The value at `path`, if there is one.
    fn at_mut(&mut self, path: &str) -> Option<&mut Value>;
    /// The value at `path`, made null if absent; what leads to it is made an object.
    fn slot(&mut self, path: &str) -> &mut Value;
    fn remove_at(&mut self, path: &str) -> Option<Value>;
    /// Stores `value` at `path`, or removes the field if `value` is null.
    fn set(&mut self, path: &str, value: impl Into<Value>);
    /// Stores `value` at `path` unless something other than null is there.
    fn set_default(&mut self, path: &str, value: impl Into<Value>);
    /// This value as an object, replacing it with an empty one if it is anything else.
    fn make_object(&mut self) -> &mut Map<String, Value>;
    /// This value as a list, replacing it with an empty one if it is anything else.
    fn make_list(&mut self) -> &mut Vec<Value>;
    fn text(&self) -> &str;
    fn int(&self) -> i64;
    fn flag(&self) -> bool;
    /// The number of items or entries.
    fn count(&self) -> usize;
    fn items(&self) -> &[Value];
    /// The items of the list at `path`; none if it is absent.
    fn items_mut(&mut self, path: &str) -> &mut [Value];
    fn texts(&self) -> impl Iterator<Item = &str>;
    fn entries(&self) -> impl Iterator<Item = (&str, &Value)>;
}

/// Paths are short, and `str::split` is made for long texts.
fn names(path: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(path);
    std::iter::from_fn(move || {
        let path = rest?;
        let dot = path.bytes().position(|byte| byte == b'.');
        rest = dot.map(|dot| &path[dot + 1..]);
        Some(&path[..dot.unwrap_or(path.len())])
    })
}

impl Json for Value {
    fn at(&self, path: &str) -> &Value {
        names(path).try_fold(self, |value, name| value.get(name)).unwrap_or(&NULL)
    }

    fn at_mut(&mut self, path: &str) -> Option<&mut Value> {
        names(path).try_fold(self, |value, name| value.get_mut(name))
    }

    fn slot(&mut self, path: &str) -> &mut Value {
        names(path).fold(self, |value, name| {
            let fields = value.make_object();
            // `entry` would allocate the key even when it is already there.
            if !fields.contains_key(name) {
                return fields.entry(name).or_insert(Value::Null);
            }
            &mut fields[name]
        })
    }

    fn remove_at(&mut self, path: &str) -> Option<Value> {
        let (parent, name) = match path.rsplit_once('.') {
            Some((parent, name)) => (self.at_mut(parent)?, name),
            None => (self, path),
        };
        parent.as_object_mut()?.remove(name)
    }

    fn set(&mut self, path: &str, value: impl Into<Value>) {
        match value.into() {
            Value::Null => drop(self.remove_at(path)),
            value => *self.slot(path) = value,
        }
    }

    fn set_default(&mut self, path: &str, value: impl Into<Value>) {
        let slot = self.slot(path);
        if slot.is_null() {
            *slot = value.into();
        }
    }

    fn make_object(&mut self) -> &mut Map<String, Value> {
        if !self.is_object() {
            *self = Value::Object(Map::new());
        }
        self.as_object_mut().expect("it was just made an object")
    }

    fn make_list(&mut self) -> &mut Vec<Value> {
        if !self.is_array() {
            *self = Value::Array(Vec::new());
        }
        self.as_array_mut().expect("it was just made a list")
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn int(&self) -> i64 {
        self.as_i64().unwrap_or_default()
    }

    fn flag(&self) -> bool {
        self.as_bool().unwrap_or_default()
    }

    fn count(&self) -> usize {
        self.as_object().map_or(self.items().len(), Map::len)
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn items_mut(&mut self, path: &str) -> &mut [Value] {
        self.at_mut(path).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().map(Json::text)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }
}

/// The type that Go decodes a value into, as upstream's errors name it.
pub fn go_type(value: &Value) -> &'static str {
    match value {
        Value::Null => "<nil>",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_i64() => "int64",
        Value::Number(_) => "float64",
        Value::String(_) => "string",
        Value::Array(_) => "[]interface {}",
        Value::Object(_) => "map[string]interface {}",
    }
}

/// JSON's own name for the type of a value.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "bool",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A float as Go's `%g` prints it: `0.5`, `1e+06`.
pub fn go_float(float: f64) -> String {
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, it)| Some((digits, it.parse().ok()?))) {
        Some((_, -4..6_i32)) => float.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if float.is_nan() => scientific,
        None => if float > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
    }
}

/// JSON text with the three characters escaped that Go escapes for HTML's sake.
pub fn escape_html(json: &str) -> String {
    json.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026")
}
