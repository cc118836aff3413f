//! Rules for strings other than objects' names. Each returns its complaints.

use insula_apis::name::{self, Complaints};

/// The complaints whose conditions hold.
pub fn complaints<const N: usize>(faults: [(bool, &str); N]) -> Complaints {
    faults.into_iter().filter(|(found, _)| *found).map(|(_, complaint)| complaint.into()).collect()
}

/// Whether `text` is made of ASCII letters, digits and `others`, and is not empty.
pub fn is_made_of(text: &str, others: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || others.as_bytes().contains(&byte);
    !text.is_empty() && text.bytes().all(allowed)
}

pub fn port_name(text: &str) -> Complaints {
    let plain = is_made_of(text, "-") && !text.bytes().any(|byte| byte.is_ascii_uppercase());
    let has_letter = text.bytes().any(|byte| byte.is_ascii_lowercase());
    complaints([
        (text.len() > 15, "must be no more than 15 characters"),
        (!plain, "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)"),
        (!has_letter, "must contain at least one letter (a-z)"),
        (text.contains("--"), "must not contain consecutive hyphens"),
        (text.starts_with('-') || text.ends_with('-'), "must not begin or end with a hyphen"),
    ])
}

/// A key of a ConfigMap or Secret.
pub fn config_key(text: &str) -> Complaints {
    let mut found = complaints([(text.len() > 253, "must be no more than 253 characters")]);
    if !is_made_of(text, "-._") {
        let rule = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'";
        found.push(name::explain(rule, &["key.name", "KEY_NAME", "key-name"], "[-._a-zA-Z0-9]+"));
    }
    found.extend(directory_like(text));
    found
}

/// Refuses what could be taken for a step through directories.
fn directory_like(text: &str) -> Option<String> {
    match text {
        "." | ".." => Some(format!("must not be '{text}'")),
        _ => text.starts_with("..").then(|| "must not start with '..'".into()),
    }
}

pub fn condition_reason(text: &str) -> Complaints {
    let starts_well = text.starts_with(|first: char| first.is_ascii_alphabetic());
    if starts_well && is_made_of(text, "_,:") && !text.ends_with([',', ':']) {
        return Vec::new();
    }
    let rule = "a condition reason must start with alphabetic character, optionally followed by \
        a string of alphanumeric characters or '_,:', and must end with an alphanumeric character \
        or '_'";
    let examples = ["my_name", "MY_NAME", "MyName", "ReasonA,ReasonB", "ReasonA:ReasonB"];
    vec![name::explain(rule, &examples, "[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?")]
}

/// A subdomain, a slash and a path: `acme.io/foo`.
pub fn domain_prefixed_path(text: &str) -> Complaints {
    let parts = text.split_once('/').filter(|(host, path)| !host.is_empty() && !path.is_empty());
    let Some((host, path)) = parts else {
        return vec![r#"must be a domain-prefixed path (such as "acme.io/foo")"#.into()];
    };
    let mut found = name::subdomain(host);
    if !is_made_of(path, "/-._~%!$&'()*+,;=:") {
        let pattern = r"[A-Za-z0-9/\-._~%!$&'()*+,;=:]+";
        found.push(format!("Invalid path (regex used for validation is '{pattern}')"));
    }
    found
}

/// A domain of two labels or more, with or without the final dot.
pub fn full_domain(text: &str) -> Complaints {
    let text = text.strip_suffix('.').unwrap_or(text);
    let mut found = name::subdomain(text);
    if found.is_empty() && !text.contains('.') {
        found.push("should be a domain with at least two segments separated by dots".into());
    }
    if found.is_empty() {
        found.extend(text.split('.').flat_map(name::label));
    }
    found
}

/// The name of a CSI driver, apart from its length.
pub fn csi_driver(text: &str) -> Complaints {
    name::subdomain(&text.to_lowercase())
}
