//! How a property name is spelled in an expression: `max-age` is `max__dash__age`.

use std::borrow::Cow;

const RESERVED: [&str; 21] = [
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];
const ESCAPES: [(&str, &str); 4] =
    [("__", "__underscores__"), (".", "__dot__"), ("-", "__dash__"), ("/", "__slash__")];

pub fn is_reserved(name: &str) -> bool {
    RESERVED.contains(&name)
}

pub fn escape(name: &str) -> String {
    if is_reserved(name) {
        return format!("__{name}__");
    }
    ESCAPES.iter().fold(name.to_owned(), |name, (plain, escaped)| name.replace(plain, escaped))
}

/// The property that `spelling` stands for.
pub fn unescape(spelling: &str) -> Cow<'_, str> {
    if !spelling.as_bytes().windows(2).any(|pair| pair == b"__") {
        return spelling.into();
    }
    let word = spelling.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
    if let Some(word) = word.filter(|word| is_reserved(word)) {
        return word.into();
    }
    let (mut name, mut rest) = (String::new(), spelling);
    while let Some(next) = rest.chars().next() {
        let letter = &rest[..next.len_utf8()];
        let known = ESCAPES.into_iter().find(|(_, escaped)| rest.starts_with(escaped));
        let (plain, escaped) = known.unwrap_or((letter, letter));
        name.push_str(plain);
        rest = &rest[escaped.len()..];
    }
    name.into()
}
