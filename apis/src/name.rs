//! Kubernetes' rules for names. Each check returns its complaints, and none for a good name.

pub type Complaints = Vec<String>;

const LABEL_PATTERN: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const QUALIFIED_PATTERN: &str = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
const QUALIFIED_RULE: &str = "must consist of alphanumeric characters, '-', '_' or '.', \
    and must start and end with an alphanumeric character";
const QUALIFIED_EXAMPLES: &[&str] = &["MyName", "my.name", "123-abc"];

/// How a kind's objects may be named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NameRule {
    #[default]
    Subdomain,
    Label,
    /// A label that starts with a letter.
    Rfc1035Label,
    PathSegment,
}

impl NameRule {
    pub fn check(self, name: &str) -> Complaints {
        match self {
            Self::Subdomain => subdomain(name),
            Self::Label => label(name),
            Self::Rfc1035Label => rfc1035_label(name),
            Self::PathSegment => path_segment(name),
        }
    }

    /// Checks a `generateName`, which may end in a dash.
    pub fn check_prefix(self, prefix: &str) -> Complaints {
        match (self, prefix.strip_suffix('-')) {
            (Self::PathSegment, _) => path_segment(&format!("{prefix}a")),
            (_, Some(stem)) if !stem.is_empty() => self.check(&format!("{stem}a")),
            _ => self.check(prefix),
        }
    }
}

fn is_lower_alphanumeric(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

fn is_word(text: &str, edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

fn has_label_form(text: &str) -> bool {
    is_word(text, is_lower_alphanumeric, b"-")
}

fn has_qualified_form(text: &str) -> bool {
    is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

pub fn is_label(text: &str) -> bool {
    text.len() <= 63 && has_label_form(text)
}

fn at_most(text: &str, most: usize) -> Complaints {
    let complaint = || format!("must be no more than {most} characters");
    (text.len() > most).then(complaint).into_iter().collect()
}

/// Upstream's way of explaining a pattern.
pub fn explain(rule: &str, examples: &[&str], pattern: &str) -> String {
    let examples: Vec<_> = examples.iter().map(|example| format!("'{example}', ")).collect();
    format!("{rule} (e.g. {}regex used for validation is '{pattern}')", examples.join(" or "))
}

pub fn label(text: &str) -> Complaints {
    let mut complaints = at_most(text, 63);
    if has_label_form(text) {
        return complaints;
    }
    complaints.push(if text.split('.').all(has_label_form) {
        "must not contain dots".into()
    } else {
        let rule = "a lowercase RFC 1123 label must consist of lower case alphanumeric \
            characters or '-', and must start and end with an alphanumeric character";
        explain(rule, &["my-name", "123-abc"], LABEL_PATTERN)
    });
    complaints
}

pub fn subdomain(text: &str) -> Complaints {
    let mut complaints = at_most(text, 253);
    if !text.split('.').all(has_label_form) {
        let rule = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric \
            characters, '-' or '.', and must start and end with an alphanumeric character";
        let pattern = format!("{LABEL_PATTERN}(\\.{LABEL_PATTERN})*");
        complaints.push(explain(rule, &["example.com"], &pattern));
    }
    complaints
}

pub fn rfc1035_label(text: &str) -> Complaints {
    let mut complaints = at_most(text, 63);
    if !has_label_form(text) || text.starts_with(|first: char| first.is_ascii_digit()) {
        let rule = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', \
            start with an alphabetic character, and end with an alphanumeric character";
        complaints.push(explain(rule, &["my-name", "abc-123"], "[a-z]([-a-z0-9]*[a-z0-9])?"));
    }
    complaints
}

pub fn path_segment(text: &str) -> Complaints {
    if matches!(text, "." | "..") {
        return vec![format!("may not be '{text}'")];
    }
    let found = ['/', '%'].into_iter().filter(|illegal| text.contains(*illegal));
    found.map(|illegal| format!("may not contain '{illegal}'")).collect()
}

/// A label or annotation key, or a finalizer: a name with an optional subdomain prefix.
pub fn qualified(text: &str) -> Complaints {
    let form = || explain(QUALIFIED_RULE, QUALIFIED_EXAMPLES, QUALIFIED_PATTERN);
    let (mut complaints, name) = match text.split_once('/') {
        None => (Vec::new(), text),
        Some((_, name)) if name.contains('/') => {
            let prefix =
                "with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')";
            return vec![format!("a qualified name {} {prefix}", form())];
        }
        Some(("", name)) => (vec!["prefix part must be non-empty".into()], name),
        Some((prefix, name)) => {
            (subdomain(prefix).iter().map(|rule| format!("prefix part {rule}")).collect(), name)
        }
    };
    if name.is_empty() {
        complaints.push("name part must be non-empty".into());
    }
    complaints.extend(at_most(name, 63).iter().map(|rule| format!("name part {rule}")));
    if !has_qualified_form(name) {
        complaints.push(format!("name part {}", form()));
    }
    complaints
}

pub fn label_value(text: &str) -> Complaints {
    let mut complaints = at_most(text, 63);
    if !text.is_empty() && !has_qualified_form(text) {
        let rule = "a valid label must be an empty string or consist of alphanumeric characters, \
            '-', '_' or '.', and must start and end with an alphanumeric character";
        let pattern = format!("({QUALIFIED_PATTERN})?");
        complaints.push(explain(rule, &["MyValue", "my_value", "12345"], &pattern));
    }
    complaints
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_takes_its_own_names() {
        let accepted_by = |name| {
            use NameRule::*;
            [Rfc1035Label, Label, Subdomain, PathSegment].map(|rule| rule.check(name).is_empty())
        };
        assert_eq!(accepted_by("web-1"), [true; 4]);
        assert_eq!(accepted_by("1-web"), [false, true, true, true]);
        assert_eq!(accepted_by("a.b"), [false, false, true, true]);
        assert_eq!(accepted_by("system:Admin"), [false, false, false, true]);
        assert_eq!(accepted_by("a/b"), [false; 4]);
        assert!(NameRule::Label.check_prefix("web-").is_empty());
    }

    #[test]
    fn qualified_names_take_one_prefix() {
        assert!(qualified("example.com/My_Name").is_empty());
        for bad in ["", "a/b/c", "/a", "Example.com/a", "a/", "bad key"] {
            assert!(!qualified(bad).is_empty(), "{bad:?}");
        }
    }
}
