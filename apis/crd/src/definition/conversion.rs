//! `spec.conversion`.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use insula_apis::json::Json;
use insula_apis::url::Url;
use insula_apis::{Cursor, FieldErrors, Problem, name};
use serde_json::Value;

use super::spec::require_one_of;
use crate::naming::is_established;

pub fn default(conversion: &mut Value) {
    if conversion.is_null() {
        conversion.set("strategy", "None");
    }
    if conversion["webhook"].entries().all(|(_, value)| value.is_null()) {
        conversion.remove_at("webhook");
    }
    if let Some(service) = conversion.at_mut("webhook.clientConfig.service") {
        service.set_default("port", 443);
    }
}

pub fn validate(conversion: Cursor, old_crd: Option<&Value>, errors: &mut FieldErrors) {
    let (strategy, webhook) = (conversion.field("strategy"), &conversion.value["webhook"]);
    require_one_of(strategy, &["None", "Webhook"], errors);
    let client = Cursor::named("spec.conversion.webhookClientConfig", &webhook["clientConfig"]);
    let versions = &webhook["conversionReviewVersions"];
    let versions = Cursor::named("spec.conversion.conversionReviewVersions", versions);
    if strategy.text() != "Webhook" {
        for field in
            [client, versions].into_iter().filter(|it| it.value.is_object() || it.count() > 0)
        {
            errors.forbidden(field, "should not be set when strategy is not set to Webhook");
        }
        return;
    }
    match (client.field("url").set(), client.field("service").set()) {
        _ if !client.is_set() => {
            errors.required(client, "required when strategy is set to Webhook")
        }
        (Some(url), None) => validate_url(url, errors),
        (None, Some(service)) => validate_service(service, errors),
        _ => errors.required(client, "exactly one of url or service is required"),
    }
    // Installers create a definition with a placeholder, and inject the certificate later.
    let had_good_bundle = |old: &Value| {
        is_established(old)
            && is_good_bundle(old.at("spec.conversion.webhook.clientConfig.caBundle"))
    };
    let bundle = client.field("caBundle");
    if old_crd.is_some_and(had_good_bundle) && !is_good_bundle(bundle.value) {
        errors.invalid(
            bundle,
            "unable to load root certificates: unable to parse bytes as PEM block",
        );
    }
    validate_review_versions(versions, errors);
}

/// Whether a bundle is absent, or holds a PEM certificate.
fn is_good_bundle(bundle: &Value) -> bool {
    let pem = BASE64_STANDARD.decode(bundle.text()).unwrap_or_default();
    let holds_der = |block: &str| {
        let (body, _) = block.split_once("-----END CERTIFICATE-----")?;
        let der = BASE64_STANDARD.decode(body.split_whitespace().collect::<String>()).ok()?;
        der.starts_with(&[0x30]).then_some(())
    };
    let pem = String::from_utf8_lossy(&pem);
    pem.is_empty() || pem.split("-----BEGIN CERTIFICATE-----").skip(1).find_map(holds_der).is_some()
}

fn validate_review_versions(versions: Cursor, errors: &mut FieldErrors) {
    let mut seen = HashSet::new();
    for version in versions.items() {
        match seen.insert(version.text()) {
            true => errors.invalid_each(version, name::rfc1035_label(version.text())),
            false => errors.invalid(version, "duplicate version"),
        }
    }
    if seen.is_empty() {
        errors.required(versions, "");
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
