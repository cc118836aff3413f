//! Compact JSON, byte for byte as serde_json writes it. Strings that need no escapes, which are
//! most of an object, are checked and copied whole.

use serde_json::Value;

fn through_serde(json: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) {
    serde_json::to_writer(json, value).expect("JSON values serialise");
}

pub fn text(json: &mut Vec<u8>, text: &str) {
    // Without an early exit, the compiler checks many bytes at a time.
    let is_special = |found, byte: u8| found | (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if text.bytes().fold(false, is_special) {
        return through_serde(json, text);
    }
    json.reserve(text.len() + 2);
    json.push(b'"');
    json.extend_from_slice(text.as_bytes());
    json.push(b'"');
}

pub fn member(json: &mut Vec<u8>, name: &str, content: &Value) {
    text(json, name);
    json.push(b':');
    value(json, content);
}

fn value(json: &mut Vec<u8>, content: &Value) {
    match content {
        Value::String(string) => text(json, string),
        Value::Array(items) => joined(json, *b"[]", items, value),
        Value::Object(members) => {
            joined(json, *b"{}", members, |json, (name, it)| member(json, name, it))
        }
        scalar => through_serde(json, scalar),
    }
}

fn joined<T>(
    json: &mut Vec<u8>,
    [open, close]: [u8; 2],
    all: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T),
) {
    json.push(open);
    for (index, one) in all.into_iter().enumerate() {
        if index > 0 {
            json.push(b',');
        }
        write(json, one);
    }
    json.push(close);
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_serde_json() {
        let letters: Vec<_> = ('\0'..='\u{100}').map(|letter| format!("a{letter}")).collect();
        let sample =
            serde_json::json!({"": {}, "a\"": [[], null, true, -1, 1.5e300], "b": letters});
        let mut json = Vec::new();
        super::value(&mut json, &sample);
        assert_eq!(String::from_utf8(json).unwrap(), sample.to_string());
    }
}
