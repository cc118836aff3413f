//! Block-style YAML that readers of YAML 1.1 and 1.2 understand alike.

use serde_json::Value;

use super::scalar::resolve;

/// A longer key needs the explicit form, `? key`.
const LONGEST_SIMPLE_KEY: usize = 128;

pub fn print(value: &Value) -> String {
    let mut out = String::new();
    node(&mut out, value, 0);
    out.push('\n');
    out
}

fn new_line(out: &mut String, indent: usize) {
    out.push('\n');
    out.extend(std::iter::repeat_n(' ', indent));
}

/// Continues the current line; any further lines start at column `indent`.
fn node(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    new_line(out, indent);
                }
                out.push_str("- ");
                node(out, item, indent + 2);
            }
        }
        Value::Object(entries) if !entries.is_empty() => {
            for (index, (key, value)) in entries.iter().enumerate() {
                if index > 0 {
                    new_line(out, indent);
                }
                entry(out, key, value, indent);
            }
        }
        Value::String(text) => string(out, text),
        // YAML 1.1 takes a number with an exponent but no point for a string.
        Value::Number(number) => match number.to_string() {
            text if text.contains('.') => out.push_str(&text),
            text => out.push_str(&text.replace('e', ".0e")),
        },
        other => out.push_str(&other.to_string()),
    }
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    if key.len() > LONGEST_SIMPLE_KEY {
        out.push_str("? ");
        string(out, key);
        new_line(out, indent);
    } else {
        string(out, key);
    }
    out.push(':');
    let inner = if value.is_array() { indent } else { indent + 2 };
    match value {
        Value::Array(items) if !items.is_empty() => new_line(out, inner),
        Value::Object(entries) if !entries.is_empty() => new_line(out, inner),
        _ => out.push(' '),
    }
    node(out, value, inner);
}

fn string(out: &mut String, text: &str) {
    let plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" -./:=_".contains(&byte))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && resolve(text) == Ok(None);
    if plain {
        return out.push_str(text);
    }
    out.push('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(letter.escape_default()),
            '\0'..' '
            | '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => out.push_str(&format!("\\u{:04X}", u32::from(letter))),
            _ => out.push(letter),
        }
    }
    out.push('"');
}
