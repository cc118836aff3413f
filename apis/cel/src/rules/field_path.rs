//! A rule's `fieldPath`, such as `.limits['cpu']`.

use serde_json::Value;

/// Follows `path` through `schema`, and returns it as errors show it.
pub fn resolve(mut path: &str, mut schema: &Value) -> Option<String> {
    let mut shown = String::new();
    while !path.is_empty() {
        let name;
        (name, path) = match path.strip_prefix('.') {
            Some(rest) => plain_name(rest)?,
            None => quoted_name(path.strip_prefix("['")?)?,
        };
        if let Some(properties) = schema.get("properties") {
            schema = properties.get(&name)?;
            shown.extend([if shown.is_empty() { "" } else { "." }, &name]);
        } else {
            schema = schema.get("additionalProperties")?;
            shown.extend(["[", &name, "]"]);
        }
    }
    Some(shown)
}

fn plain_name(path: &str) -> Option<(String, &str)> {
    let (name, rest) = path.split_at(path.find(['.', '[', ']']).unwrap_or(path.len()));
    (!name.is_empty()).then(|| (name.to_owned(), rest))
}

fn quoted_name(path: &str) -> Option<(String, &str)> {
    let (mut name, mut rest) = (String::new(), path.chars());
    loop {
        match rest.next()? {
            '\'' => return Some((name, rest.as_str().strip_prefix(']')?)),
            '\\' => {
                let index = "abfnrtv'\\".find(rest.next()?)?;
                name.push(b"\x07\x08\x0c\n\r\t\x0b'\\"[index].into());
            }
            letter => name.push(letter),
        }
    }
}
