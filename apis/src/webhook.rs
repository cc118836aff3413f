//! Checks of what admission and conversion webhooks have in common.

use std::collections::HashSet;

use crate::url::Url;
use crate::{Cursor, FieldErrors, Problem, name};

/// Checks a `clientConfig`.
pub fn validate_client(client: Cursor, errors: &mut FieldErrors) {
    match (client.field("url").set(), client.field("service").set()) {
        (Some(url), None) => validate_url(url, errors),
        (None, Some(service)) => validate_service(service, errors),
        _ => errors.required(client, "exactly one of url or service is required"),
    }
}

/// `if_none` is the detail of the error for an empty list.
pub fn validate_review_versions(versions: Cursor, if_none: &str, errors: &mut FieldErrors) {
    let mut seen = HashSet::new();
    for version in versions.items() {
        match seen.insert(version.text()) {
            true => errors.invalid_each(version, name::rfc1035_label(version.text())),
            false => errors.invalid(version, "duplicate version"),
        }
    }
    if seen.is_empty() {
        errors.required(versions, if_none);
    } else if !seen.contains("v1") && !seen.contains("v1beta1") {
        errors.invalid(versions, "must include at least one of v1, v1beta1");
    }
}

fn validate_url(at: Cursor, errors: &mut FieldErrors) {
    const FORM: &str = "; desired format: https://host[/path]";
    let url = match Url::parse(at.text()) {
        Ok(url) => url,
        Err(why) => {
            let detail = format_args!("url must be a valid URL: parse {}: {why}{FORM}", at.value);
            return errors.required(at, detail);
        }
    };
    let mut refuse = |part: &str, detail: &str| errors.add_with(Problem::Invalid, at, part, detail);
    if !url.scheme.eq_ignore_ascii_case("https") {
        refuse(url.scheme, &format!("'https' is the only allowed URL scheme{FORM}"));
    }
    if url.host.is_empty() {
        refuse("", &format!("host must be specified{FORM}"));
    }
    if let Some(user) = url.user {
        refuse(user, "user information is not permitted in the URL");
    }
    for (part, name) in [(url.fragment, "fragments"), (url.query, "query parameters")] {
        if !part.is_empty() {
            refuse(part, &format!("{name} are not permitted in the URL"));
        }
    }
}

fn validate_service(service: Cursor, errors: &mut FieldErrors) {
    // Upstream blames each of these two for the absence of the other.
    for (field, blamed) in [("namespace", "name"), ("name", "namespace")] {
        if service.field(field).text().is_empty() {
            errors.required(service.field(blamed), "");
        }
    }
    let (port, path) = (service.field("port"), service.field("path"));
    if !(1..=65535).contains(&port.int()) {
        errors.invalid(port, "port is not valid: must be between 1 and 65535, inclusive");
    }
    if matches!(path.text(), "" | "/") {
        return;
    }
    if !path.text().starts_with('/') {
        errors.invalid(path, "must start with a '/'");
    }
    let segments = path.text().get(1..).unwrap_or_default();
    for (index, segment) in segments.strip_suffix('/').unwrap_or(segments).split('/').enumerate() {
        if segment.is_empty() {
            errors.invalid(path, format_args!("segment[{index}] may not be empty"));
        } else {
            for complaint in name::subdomain(segment) {
                errors.invalid(path, format_args!("segment[{index}]: {complaint}"));
            }
        }
    }
}
